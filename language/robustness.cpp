// The queries about the behavior of a function near a point.

#include <fmt/format.h>

#include <tractate/circuits/calculus/queries.hpp>
#include <tractate/circuits/operations/operations.hpp>
#include <tractate/circuits/robustness/robustness.hpp>
#include <tractate/language/functions.hpp>

namespace tractate {
namespace {

/// Reads a list of `variable_count` rational numbers.
std::vector<Rational> read_coordinates(ArgumentReader& arguments, std::size_t variable_count,
                                       std::string_view role) {
  std::vector<Rational> values;
  for (const Number& value : arguments.read_list(role)) values.push_back(as_rational(value, role));
  if (values.size() != variable_count)
    throw InputError(fmt::format("expected {} numbers, one for each variable, but found {}",
                                 variable_count, values.size()));
  return values;
}

/// Reads a point, as a list in the order of `variables` or as `{x0=1, x1=2}`.
NamedState read_center(ArgumentReader& arguments, const Variables& variables) {
  if (const auto assignments = arguments.read_point()) return resolve(*assignments, variables);
  NamedState point;
  for (const Rational& value : read_coordinates(arguments, variables.size(), "a coordinate")) {
    const auto v = static_cast<Variable>(point.size());
    point.emplace_back(variables.name(v), StateText{value.str(), value}.resolve(variables, v));
  }
  return point;
}

Value evaluate_expect_noisy(ArgumentReader& arguments) {
  const Formula f = arguments.read_formula();
  const NamedState point = read_center(arguments, arguments.planner.build(f).variables());
  const std::vector<Rational> variances =
      arguments.is_list_next() ? read_coordinates(arguments, point.size(), "a variance")
                               : std::vector(point.size(), arguments.read_rational("the variance"));
  return expect_under_noise(arguments.planner, f, point, variances);
}

/// Reads a length for each of `variables`, as one number for all, as a list, or as `{x0=1, x1=2}`,
/// which gives 0 to the other variables.
std::vector<Rational> read_lengths(ArgumentReader& arguments, const Variables& variables,
                                   std::string_view role) {
  if (arguments.is_list_next()) return read_coordinates(arguments, variables.size(), role);
  const std::optional<Assignments> assignments = arguments.read_point();
  if (!assignments) return std::vector(variables.size(), arguments.read_rational(role));
  std::vector<Rational> lengths(variables.size());
  std::vector<bool> is_given(variables.size());
  for (const auto& [name, value] : *assignments) {
    const Variable v = variables.at(name);
    if (!value.number)
      throw InputError(
          fmt::format("{} of {} must be a number, got {}", role, quote(name), quote(value.text)));
    if (is_given[v]) throw InputError(fmt::format("{} of {} is given twice", role, quote(name)));
    is_given[v] = true;
    lengths[v] = *value.number;
  }
  return lengths;
}

/// The first two arguments of a robustness query.
struct FunctionAtPoint {
  explicit FunctionAtPoint(ArgumentReader& arguments)
      : formula(arguments.read_formula()),
        circuit(arguments.planner.build(formula)),
        point(make_evidence(read_center(arguments, circuit.variables()), circuit.variables())) {}

  void record_search(QueryPlanner& planner, const Stopwatch& stopwatch) const {
    planner.record_step(formula,
                        {.operation = "look for a change of sign of " + formula.str(),
                         .cost = "branch and bound, or Z3"},
                        stopwatch);
  }

  Formula formula;
  Circuit circuit;
  Evidence point;
};

Value evaluate_robust(ArgumentReader& arguments) {
  QueryPlanner& planner = arguments.planner;
  const FunctionAtPoint f(arguments);
  const std::vector<Rational> radii = read_lengths(arguments, f.circuit.variables(), "the radius");
  const Deadline deadline = planner.deadline();
  Verdict verdict =
      check_robust(f.circuit, f.point, radii, deadline, &planner.plan.problems.emplace_back());
  f.record_search(planner, deadline);
  return verdict;
}

Value evaluate_flip_distances(ArgumentReader& arguments) {
  const FunctionAtPoint f(arguments);
  const Deadline deadline = arguments.planner.deadline();
  NamedNumbers distances;
  for (Number& distance : find_flip_distances(f.circuit, f.point, deadline)) {
    const auto v = static_cast<Variable>(distances.entries.size());
    distances.entries.emplace_back(f.circuit.variables().name(v), std::move(distance));
  }
  f.record_search(arguments.planner, deadline);
  return distances;
}

Value evaluate_min_perturbation(ArgumentReader& arguments) {
  const FunctionAtPoint f(arguments);
  const Variables& variables = f.circuit.variables();
  const std::vector<Rational> scales = arguments.has_next()
                                           ? read_lengths(arguments, variables, "the scale")
                                           : std::vector<Rational>(variables.size(), 1);
  const Deadline deadline = arguments.planner.deadline();
  auto result = std::make_shared<const Perturbation>(
      find_min_perturbation(f.circuit, f.point, scales, deadline));
  f.record_search(arguments.planner, deadline);
  return result;
}

/// Returns a function on its own variables, with the domains that a model gives to them.
Value evaluate_with_domains(ArgumentReader& arguments) {
  const Formula f = arguments.read_formula();
  const Formula model = arguments.read_formula();
  const Variables model_variables = model.variables();
  const auto rebind = [&](const Circuit& circuit) {
    Variables variables;
    variables.fix_order();
    for (Variable v = 0; v < circuit.variables().size(); ++v) {
      const std::string_view name = circuit.variables().name(v);
      const Variable match = model_variables.find(name);
      variables.declare(
          name, match == no_id ? circuit.variables().domain(v) : model_variables.domain(match));
    }
    return rebind_variables(circuit, variables);
  };
  return Term{.formula = arguments.planner.apply_operation(
                  f, fmt::format("with_domains({}, {})", f.str(), model.str()), rebind)};
}

}  // namespace

FunctionTable make_robustness_functions() {
  return {
      {"expect_noisy", evaluate_expect_noisy},     {"robust", evaluate_robust},
      {"flip_distances", evaluate_flip_distances}, {"min_perturbation", evaluate_min_perturbation},
      {"with_domains", evaluate_with_domains},
  };
}

}  // namespace tractate
