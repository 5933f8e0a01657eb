#pragma once

#include <tractate/circuits/calculus/formula.hpp>

namespace tractate {

/// The value of a variable as the user wrote it. The state that it means depends on the variable.
struct StateText {
  /// The text of a single token, and otherwise empty.
  std::string text{};
  /// The numeric value, if there is one.
  std::optional<Rational> number{};

  /// Returns the index of the state that this means, or the value of a real variable.
  [[nodiscard]] Rational resolve(const Variables& variables, Variable v) const;
};

/// Variable names with their values, as in "x0=1, x3=yes".
using Assignments = std::vector<std::pair<std::string, StateText>>;

/// A condition on a variable or a function as the user wrote it, such as `x > 3` or `d in {a, b}`.
struct ConstraintText {
  /// The name of the variable. It is ignored if `function` is set.
  std::string variable;
  /// One of = != < <= > >=, which take one value, or "in" or "not in", which take any number.
  std::string relation;
  std::vector<StateText> values;
  /// The circuit, such as a predictor, that is compared with a number in place of a variable.
  std::optional<Formula> function{};
};

/// The conjunction of assignments and other constraints, as in "x0=1, 2 <= y < 5".
struct EventText {
  EventText() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): assignments are an event.
  EventText(Assignments values, std::vector<ConstraintText> others = {})
      : assignments(std::move(values)), constraints(std::move(others)) {}

  Assignments assignments;
  std::vector<ConstraintText> constraints;

  [[nodiscard]] bool empty() const { return assignments.empty() && constraints.empty(); }
};

/// Returns `assignments` with each value resolved. Throws an InputError for an unknown variable, a
/// value outside its domain, or two different values for one variable.
[[nodiscard]] NamedState resolve(const Assignments& assignments, const Variables& variables);

}  // namespace tractate
