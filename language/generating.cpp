// The functions of the language on generating circuits, DPPs and matrices.

#include <tractate/language/generating.hpp>

#include <fmt/format.h>

#include <tractate/algebra/decimal.hpp>
#include <tractate/dpp/dpp.hpp>
#include <tractate/language/events.hpp>
#include <tractate/pgc/generating_circuit.hpp>
#include <tractate/pgc/operations.hpp>
#include <tractate/pgc/validity.hpp>

namespace tractate {
namespace {

using dpp::Kernel;
using pgc::Generating;
using pgc::Process;

constexpr long max_identity_order = 2000;

Evidence resolve_evidence(const Process& g, const EventText& text) {
  const Event event = resolve_event(text, g->variables());
  if (!event.indicators.empty())
    throw InputError(fmt::format(
        "an event on a generating model can only give variables their values, but got {}; "
        "circuit(p) converts the model",
        event.description));
  return make_evidence(event.values, g->variables());
}

/// Checks that `g` is valid, and returns `query` of it. The plan records it as one step.
template <class Query>
auto run_generating_query(Workspace& workspace, const Process& g, std::string_view operation,
                          const Evidence& given, Query query) {
  QueryPlan& plan = workspace.planner.plan;
  const Deadline stopwatch;
  const bool is_mass = operation == "mass";
  const Process model = workspace.require_model(g, !is_mass);
  if (g->has_parameters() && (!is_mass || g->is_normalized()))
    plan.conditions.assume_nonzero(g->sum(pgc::Weights(given.states())));
  auto result = query(*model);
  const std::string& function = g->constructor_call().function;
  plan.steps.push_back({.operation = fmt::format("{} of {}", operation,
                                                 function == "+"   ? "a sum"
                                                 : function == "*" ? "a product"
                                                                   : function + "(...)"),
                        .requirements = is_mass ? "multilinear" : "valid",
                        .cost = "polynomial for each marginal",
                        .size = g->variable_count(),
                        .unit = "variables",
                        .seconds = stopwatch.elapsed_seconds()});
  return result;
}

/// Adds `formula` to `builder` as a formal polynomial, in which x^2 is not reduced to x. `nodes`
/// caches the result for each subformula.
NodeId add_formal_polynomial(CircuitBuilder& builder, const Formula& formula,
                             std::map<const void*, NodeId>& nodes) {
  if (const auto entry = nodes.find(formula.identity()); entry != nodes.end()) return entry->second;
  using Kind = Formula::Kind;
  if (!formula.is_polynomial())
    throw InputError("a polynomial has only sums, products and natural powers, but got " +
                     formula.str());
  std::vector<NodeId> children;
  std::vector<WeightedInput> inputs;
  for (const Formula& operand : formula.operands())
    inputs.push_back({children.emplace_back(add_formal_polynomial(builder, operand, nodes))});
  const Kind kind = formula.kind();
  return nodes[formula.identity()] =
             kind == Kind::circuit    ? builder.add_circuit(formula.circuit())
             : kind == Kind::constant ? builder.add_constant(formula.number())
             : kind == Kind::sum      ? builder.add_sum(inputs)
             : kind == Kind::product
                 ? builder.add_product(children)
                 : builder.add_power(children[0], formula.number().rational()->to_long().value());
}

/// Converts a generating model, or unfolds a layered circuit.
Value evaluate_circuit(ArgumentReader& arguments) {
  Term term = arguments.read_term();
  if (!term.formula || !term.formula->has_compact_circuit()) return term;
  return term.with_formula(Formula(arguments.workspace.to_circuit(term), "circuit(...)"));
}

Value evaluate_generating(ArgumentReader& arguments) {
  Workspace& workspace = arguments.workspace;
  Value value = arguments.read_value();
  if (const Process* g = std::get_if<Process>(&value)) return pgc::generating(**g);
  const Term term = workspace.to_term(std::move(value));
  if (!term.formula) return pgc::generating(workspace.to_circuit(term));
  if (workspace.is_bound(*term.formula)) return workspace.to_generating(term);
  if (workspace.mentions_bound(*term.formula))
    throw InputError("a circuit from a file is no polynomial; generating(p) alone converts it");
  CircuitBuilder builder;
  std::map<const void*, NodeId> nodes;
  const NodeId root = add_formal_polynomial(builder, *term.formula, nodes);
  return pgc::generating(builder.finish(builder.add_scaled(root, term.factor)));
}

Value evaluate_network_polynomial(ArgumentReader& arguments) {
  const Process g = arguments.workspace.require_model(arguments.read_generating(), false);
  return Term{.formula = Formula(pgc::network_polynomial(*g), "network_polynomial")};
}

std::size_t read_set_size(ArgumentReader& arguments) {
  const Rational value = arguments.read_rational("the size");
  const long size = value.to_long().value_or(-1);
  if (size < 0) throw InputError("the size must be a natural number, not " + format_short(value));
  return size;
}

/// Reads one or more keyword arguments that name variables of `g`, with `read` for each value.
template <class Read>
auto read_variable_keywords(ArgumentReader& arguments, const Process& g, Read read) {
  std::vector<std::pair<Variable, decltype(read())>> values;
  do {
    const Variable v = g->variables().at(arguments.read_keyword());
    values.emplace_back(v, read());
  } while (arguments.has_next());
  return values;
}

/// Returns the distribution of the set size, as a table on a new variable.
Value evaluate_size(ArgumentReader& arguments) {
  const Process g = arguments.read_generating();
  const std::string name =
      arguments.has_next() ? arguments.read_name("a name for the size") : "size";
  const Evidence given = resolve_evidence(g, arguments.read_evidence());
  const std::vector<Number> probabilities = run_generating_query(
      arguments.workspace, g, "size", given,
      [&](const Generating& model) { return pgc::size_distribution(model, given); });
  const Domain domain = Domain::discrete(std::ssize(probabilities));
  CircuitBuilder& builder = arguments.workspace.builder;
  arguments.workspace.find_or_declare_variable(name, domain);
  return Term{builder.add_table(builder.declare(name, domain), probabilities)};
}

Value evaluate_identity(ArgumentReader& arguments) {
  const long order = arguments.read_integer("the order", 1, max_identity_order);
  NumberMatrix entries(order, order);
  for (long i = 0; i < order; ++i) entries(i, i) = 1;
  return Kernel::of(std::move(entries));
}

Value evaluate_k_dpp(ArgumentReader& arguments) {
  const MatrixPointer kernel = arguments.read_matrix();
  return dpp::k_dpp(kernel, read_set_size(arguments));
}

Value evaluate_compose(ArgumentReader& arguments) {
  const Process g = arguments.read_generating();
  return pgc::compose(
      g, read_variable_keywords(arguments, g, [&] { return arguments.read_generating(); }));
}

Value evaluate_tilt(ArgumentReader& arguments) {
  const Process g = arguments.read_generating();
  return pgc::tilt(
      g, read_variable_keywords(arguments, g, [&] { return arguments.read_number("a factor"); }));
}

Value evaluate_fix_size(ArgumentReader& arguments) {
  const Process g = arguments.read_generating();
  return pgc::fix_size(g, read_set_size(arguments));
}

Value evaluate_rename(ArgumentReader& arguments) {
  const Process g = arguments.read_generating();
  return pgc::rename(g, arguments.read_names(true));
}

Value evaluate_over(ArgumentReader& arguments) {
  const Process g = arguments.read_generating();
  const std::vector<std::string> names = arguments.read_names(true);
  Process result = pgc::over(g, names);
  if (pgc::list_variable_names(result->variables()) != names)
    throw InputError(
        "names may not repeat, and those like x7 stay in the order of their numbers; "
        "rename(p, {x1, x0}) swaps two");
  return result;
}

}  // namespace

namespace on_generating {

Value evaluate_mass(ArgumentReader& arguments, const Process& g) {
  const Evidence event = resolve_evidence(g, arguments.read_event());
  return run_generating_query(
      arguments.workspace, g, "mass", Evidence(g->variables()),
      [&](const Generating& model) { return model.mass(pgc::Weights(event.states())); });
}

Value evaluate_probability(ArgumentReader& arguments, const Process& g) {
  const Evidence event = resolve_evidence(g, arguments.read_event());
  const Evidence given = resolve_evidence(g, arguments.read_evidence());
  return run_generating_query(arguments.workspace, g, "prob", given, [&](const Generating& model) {
    return pgc::probability(model, event, given);
  });
}

Value evaluate_normalize(ArgumentReader&, const Process& g) { return pgc::normalize(g); }

Value evaluate_condition(ArgumentReader& arguments, const Process& g) {
  const Evidence given = resolve_evidence(g, arguments.read_condition());
  pgc::reject_powers(*g);
  if (!g->has_parameters() && g->approximate_sum(pgc::FloatWeights(given.states())).is_zero())
    throw InputError(fmt::format("the evidence {} is impossible: its probability is 0",
                                 to_string(given.to_named_values(g->variables()))));
  return pgc::condition(g, given);
}

Value evaluate_marginalize(ArgumentReader& arguments, const Process& g) {
  pgc::Items items;
  for (const std::string& name : arguments.read_names(true))
    items.push_back(g->variables().at(name));
  return pgc::marginalize(g, items);
}

Value evaluate_map(ArgumentReader& arguments, const Process& g, bool is_greedy) {
  const Evidence given = resolve_evidence(g, arguments.read_evidence());
  pgc::MapSetResult best =
      run_generating_query(arguments.workspace, g, "map", given, [&](const Generating& model) {
        return pgc::find_most_probable_set(model, given, {is_greedy, arguments.planner.deadline()});
      });
  return std::make_shared<const NamedMap>(
      NamedMap{std::move(best.result), g->variables(), is_greedy, best.unnormalized});
}

Number compute_expectation(Workspace& workspace, const Process& g, std::span<const Formula> factors,
                           const EventText& given) {
  std::vector<Circuit> circuits;
  for (const Formula& factor : factors) circuits.push_back(workspace.planner.build(factor));
  const Evidence evidence = resolve_evidence(g, given);
  return run_generating_query(workspace, g, "expect", evidence, [&](const Generating& model) {
    return pgc::expect(model, circuits, evidence, workspace.planner.deadline());
  });
}

}  // namespace on_generating

FunctionTable make_generating_functions() {
  return {
      {"generating", evaluate_generating},
      {"to_generating", [](ArgumentReader& in) -> Value { return in.read_generating(); }},
      {"circuit", evaluate_circuit},
      {"network_polynomial", evaluate_network_polynomial},
      {"dpp", [](ArgumentReader& in) -> Value { return dpp::ensemble(in.read_matrix()); }},
      {"dpp_marginal",
       [](ArgumentReader& in) -> Value { return dpp::with_marginal_kernel(in.read_matrix()); }},
      {"kdpp", evaluate_k_dpp},
      {"spanning_trees",
       [](ArgumentReader& in) -> Value { return dpp::spanning_trees(*in.read_matrix()); }},
      {"identity", evaluate_identity},
      {"rounded",
       [](ArgumentReader& in) -> Value { return Kernel::of(in.read_matrix()->exact(), true); }},
      {"gram", [](ArgumentReader& in) -> Value { return Kernel::gram(in.read_matrix()); }},
      {"size", evaluate_size},
      {"greedy_map",
       [](ArgumentReader& in) {
         return on_generating::evaluate_map(in, in.read_generating(), true);
       }},
      {"compose", evaluate_compose},
      {"tilt", evaluate_tilt},
      {"fix_size", evaluate_fix_size},
      {"rename", evaluate_rename},
      {"over", evaluate_over},
  };
}

}  // namespace tractate
