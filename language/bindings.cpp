// The methods of Workspace that bind the operands of a query and manage their symbolic parameters.

#include <fmt/format.h>

#include <tractate/circuits/operations/operations.hpp>
#include <tractate/dpp/kernel.hpp>
#include <tractate/language/workspace.hpp>
#include <tractate/pgc/generating_circuit.hpp>

namespace tractate {
namespace {

/// Returns a bound number, matrix or generating model with `value` for the parameter `name`.
Value substitute_in_value(const Value& operand, const std::string& name, const Number& value) {
  const Substitution values{{name, value}};
  if (const auto* number = std::get_if<Number>(&operand)) return substitute(*number, values);
  if (const auto* g = std::get_if<pgc::Process>(&operand)) {
    // Substituting turns a determinant into a circuit, so a model that it would not change stays.
    const bool changes = std::ranges::any_of(list_parameters(*g), [&](const Parameter& parameter) {
      return parameter.name == name && get_sorted_parameters({&value, 1}) != std::vector{parameter};
    });
    return changes ? pgc::substitute_parameters(**g, values, false) : *g;
  }
  const auto& matrix = std::get<MatrixPointer>(operand);
  if (!matrix->is_symbolic()) return matrix;
  NumberMatrix entries = matrix->exact();
  for (std::size_t i = 0; i < entries.row_count(); ++i) {
    for (std::size_t j = 0; j < entries.column_count(); ++j)
      entries(i, j) = substitute(entries(i, j), values);
  }
  return dpp::Kernel::make_derived(std::move(entries), {&matrix, 1});
}

bool is_subrange(const Parameter& inner, const Parameter& outer) {
  const bool is_lower_within =
      !outer.lower ||
      (inner.lower && (inner.open_below || !outer.open_below ? *inner.lower >= *outer.lower
                                                             : *inner.lower > *outer.lower));
  const bool is_upper_within =
      !outer.upper ||
      (inner.upper && (inner.open_above || !outer.open_above ? *inner.upper <= *outer.upper
                                                             : *inner.upper < *outer.upper));
  return is_lower_within && is_upper_within;
}

}  // namespace

void Workspace::bind(std::string_view name, const Object& object) {
  if (const auto* circuit = std::get_if<Circuit>(&object)) {
    define(name, Term{.formula = bound_circuits_.emplace_back(*circuit, std::string(name))});
  } else if (const auto* layered = std::get_if<LayeredPointer>(&object)) {
    define(name, Term{.formula = bound_circuits_.emplace_back(*layered, std::string(name))});
  } else if (const auto* g = std::get_if<pgc::Process>(&object)) {
    define(name, *g);
    register_generating(*g);
    other_bound_names_.emplace_back(name);
  } else {
    define(name, std::get<MatrixPointer>(object));
    other_bound_names_.emplace_back(name);
  }
  add_parameters(list_parameters(object));
}

void Workspace::bind(std::string_view name, const Number& number) {
  define(name, number);
  other_bound_names_.emplace_back(name);
  add_parameters(get_sorted_parameters({&number, 1}));
}

bool Workspace::is_bound(const Formula& formula) const {
  return std::ranges::contains(bound_circuits_, formula.identity(), &Formula::identity);
}

bool Workspace::mentions_bound(const Formula& formula) const {
  return is_bound(formula) || std::ranges::any_of(formula.operands(), [&](const Formula& operand) {
           return mentions_bound(operand);
         });
}

void Workspace::register_generating(const pgc::Process& g) {
  for (Variable v = 0; v < g->variable_count(); ++v)
    generating_variables_.intern(g->variables().name(v));
  g->set_validity_timeout(planner.options().timeout);
}

void Workspace::add_parameters(std::span<const Parameter> parameters) {
  bound_ranges_.append_range(parameters);
  for (const Parameter& parameter : parameters) {
    if (Parameter& entry = bound_parameters_[parameter.name]; !entry.has_range()) entry = parameter;
  }
}

void Workspace::declare_parameter(const Parameter& parameter) {
  if (is_fixed_parameter(parameter.name))
    return define(parameter.name, fixed_parameters_.at(parameter.name));
  for (const Parameter& bound : bound_ranges_) {
    if (bound.name == parameter.name && !is_subrange(parameter, bound))
      throw InputError(fmt::format(
          "the query declares {}, but an operand has {}; a query may only narrow a range",
          parameter.str(), bound.str()));
  }
  const Number value = Number::parameter(parameter);
  define(parameter.name, value);
  substitute_in_operands(parameter.name, value);
}

void Workspace::fix_parameter(const std::string& name, const Number& value) {
  fixed_parameters_.emplace(name, value);
  substitute_in_operands(name, value);
}

void Workspace::substitute_in_operands(const std::string& parameter_name, const Number& value) {
  const auto get_value = [&](const std::string& name) -> Value& {
    return other_values_[definitions_[names_.find(name)] & ~other_value_flag];
  };
  for (Formula& bound : bound_circuits_) {
    if (bound.compact() || !bound.circuit().has_parameters()) continue;
    bound = Formula(substitute(bound.circuit(), {{parameter_name, value}}), bound.str());
    get_value(bound.str()) = Term{.formula = bound};
  }
  for (const std::string& name : other_bound_names_)
    get_value(name) = substitute_in_value(get_value(name), parameter_name, value);
}

}  // namespace tractate
