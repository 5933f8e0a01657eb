// The table of all functions, and the operations: the functions from circuits or numbers to the
// same kind.

#include <tractate/language/functions.hpp>

#include <fmt/format.h>

#include <tractate/algebra/decimal.hpp>
#include <tractate/circuits/calculus/conditional_queries.hpp>
#include <tractate/circuits/operations/operations.hpp>
#include <tractate/language/events.hpp>
#include <tractate/language/generating.hpp>

namespace tractate {
namespace {

/// Reads one argument. Returns `on_number` of a number, and otherwise the term for the formula that
/// `on_formula` returns.
template <class OnNumber, class OnFormula>
Value apply_pointwise(ArgumentReader& arguments, OnNumber on_number, OnFormula on_formula) {
  Value value = arguments.read_value();
  if (const Number* number = std::get_if<Number>(&value)) return on_number(*number);
  const Term p = arguments.workspace.to_term(std::move(value));
  return p.with_formula(on_formula(arguments.workspace.to_formula(p)));
}

/// Applies an `operation` that needs no structural property, as a step of the plan.
Formula apply_operation(QueryPlanner& planner, std::string_view name, const Formula& p,
                        const std::function<Circuit(const Circuit&)>& operation) {
  return planner.apply_operation(p, fmt::format("{}({})", name, p.str()), operation);
}

Value evaluate_log(ArgumentReader& arguments) {
  return apply_pointwise(
      arguments,
      [&](const Number& x) {
        arguments.workspace.conditions().assume_nonnegative(x);
        arguments.workspace.conditions().assume_nonzero(x);
        return log(x);
      },
      [&](const Formula& p) { return arguments.planner.record_assumptions(log(p)); });
}

Value evaluate_exp(ArgumentReader& arguments) {
  const auto apply = [](const auto& x) { return exp(x); };
  return apply_pointwise(arguments, apply, apply);
}

Value evaluate_sigmoid(ArgumentReader& arguments) {
  const auto apply = [](const auto& x) { return sigmoid(x); };
  return apply_pointwise(arguments, apply, apply);
}

Value evaluate_sqrt(ArgumentReader& arguments) {
  return apply_pointwise(
      arguments,
      [&](const Number& x) {
        arguments.workspace.conditions().assume_nonnegative(x);
        return sqrt(x);
      },
      [&](const Formula& p) {
        return arguments.planner.record_assumptions(pow(p, Rational(1, 2)));
      });
}

Value evaluate_erfc(ArgumentReader& arguments) {
  return erfc(arguments.read_number("the argument"));
}

Value evaluate_conjugate(ArgumentReader& arguments) {
  return apply_pointwise(
      arguments, [](const Number& z) { return conj(z); },
      [&](const Formula& p) {
        if (p.is_real()) return p;
        if (const CompactPointer compact = arguments.planner.find_compact_form(p))
          return Formula(compact->conjugate(), "conj(" + p.str() + ")");
        return apply_operation(arguments.planner, "conj", p, conjugate);
      });
}

Value evaluate_real_part(ArgumentReader& arguments) {
  const auto apply = [](const auto& z) { return real_part(z); };
  return apply_pointwise(arguments, apply, [&](const Formula& p) {
    return p.is_real() ? p : apply_operation(arguments.planner, "re", p, apply);
  });
}

Value evaluate_support(ArgumentReader& arguments) {
  const Term p = arguments.read_term();
  return p.with_formula(
      arguments.planner.record_assumptions(support(arguments.workspace.to_formula(p))));
}

Value evaluate_expand(ArgumentReader& arguments) {
  const Term p = arguments.read_term();
  return p.with_formula(arguments.planner.expand(arguments.workspace.to_formula(p)));
}

Value evaluate_smooth(ArgumentReader& arguments) {
  const Term p = arguments.read_term();
  return p.with_formula(apply_operation(arguments.planner, "smooth",
                                        arguments.workspace.to_formula(p),
                                        [](const Circuit& circuit) { return smooth(circuit); }));
}

/// Returns `p` divided by `mass`, which must be its partition function.
Term divide_by_mass(Workspace& workspace, Term p, const Number& mass) {
  const CompactPointer compact = p.formula && p.formula->has_compact_circuit()
                                     ? workspace.planner.find_compact_form(workspace.to_formula(p))
                                     : nullptr;
  if (compact)
    return p.with_formula(
        Formula(compact->normalize(), "normalize(" + p.formula.value().str() + ")"));
  p.factor = p.factor / mass;
  p.is_normalized = true;
  return p;
}

Value evaluate_normalize(ArgumentReader& arguments, Term p) {
  const Number mass = arguments.planner.positive_sum(
      arguments.planner.nonnegative(arguments.workspace.to_formula(p)));
  return divide_by_mass(arguments.workspace, std::move(p), mass);
}

Value evaluate_condition(ArgumentReader& arguments, Term p) {
  const EventText text = arguments.read_condition();
  include_event_variables(arguments.workspace, p, text);
  const Formula prior = arguments.workspace.to_formula(p);
  const Variables variables = prior.variables();
  const Event given = resolve_event(text, variables);
  const Evidence evidence = make_evidence(given.values, variables);
  if (evidence.has_real_value()) {
    throw InputError(
        "a circuit cannot hold a real variable at one point; ask prob(p, ... | x=1), or multiply "
        "by an interval");
  }
  CircuitBuilder builder(variables);
  std::vector<NodeId> indicators;
  for (const auto& [name, value] : given.values)
    indicators.push_back(
        builder.add_indicator(variables.at(name), static_cast<State>(value.to_long().value())));
  const Circuit mask = builder.build(builder.add_product(indicators), {.deterministic = true});
  Formula product = restrict_to_event(arguments.planner, prior, given);
  if (!indicators.empty())
    product =
        product * Formula(mask, "[" + to_string(evidence.to_named_values(variables), 3) + "]");
  return divide_by_mass(arguments.workspace, p.with_formula(product),
                        ConditionalQueries(arguments.planner, prior).compute_positive_mass(given));
}

Value evaluate_marginalize(ArgumentReader& arguments, Term p) {
  Workspace& workspace = arguments.workspace;
  const std::vector<std::string> names = arguments.read_names(true);
  Term::Scope scope;
  if (p.scope) scope.marginalized = p.scope->marginalized;
  if (workspace.is_file) {
    for (const std::string& name : names) {
      const Variable v = workspace.find_variable(name);
      if (v != no_id) workspace.include_variable(p, v);
      scope.marginalized.push_back(v);
    }
  }
  std::ranges::sort(scope.marginalized);
  return Term{.formula = workspace.planner.marginalize(workspace.to_formula(p), names),
              .scope = std::make_shared<const Term::Scope>(std::move(scope)),
              .is_normalized = p.is_normalized};
}

}  // namespace

long ArgumentReader::read_integer(std::string_view role, long min, long max) {
  const Rational value = read_rational(role);
  const std::optional<long> integer = value.to_long();
  if (!integer || *integer < min || *integer > max)
    throw InputError(fmt::format("{} must be an integer from {} to {}, not {}", role, min, max,
                                 format_short(value)));
  return *integer;
}

const FunctionTable& get_functions() {
  static const FunctionTable functions = [] {
    FunctionTable table{
        {"log", evaluate_log},
        {"exp", evaluate_exp},
        {"sigmoid", evaluate_sigmoid},
        {"sqrt", evaluate_sqrt},
        {"erfc", evaluate_erfc},
        {"conj", evaluate_conjugate},
        {"re", evaluate_real_part},
        {"support", evaluate_support},
        {"expand", evaluate_expand},
        {"smooth", evaluate_smooth},
        {"normalize", dispatch_on_kind<evaluate_normalize, on_generating::evaluate_normalize>},
        {"condition", dispatch_on_kind<evaluate_condition, on_generating::evaluate_condition>},
        {"marginalize",
         dispatch_on_kind<evaluate_marginalize, on_generating::evaluate_marginalize>},
    };
    table.merge(make_leaf_functions());
    table.merge(make_query_functions());
    table.merge(make_expectation_functions());
    table.merge(make_robustness_functions());
    table.merge(make_reduction_functions());
    table.merge(make_generating_functions());
    return table;
  }();
  return functions;
}

}  // namespace tractate
