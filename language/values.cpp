#include <tractate/language/values.hpp>

#include <fmt/format.h>

#include <tractate/algebra/decimal.hpp>

namespace tractate {
namespace {

std::vector<Variable> compute_union(const std::vector<Variable>& a,
                                    const std::vector<Variable>& b) {
  std::vector<Variable> result;
  std::ranges::set_union(a, b, std::back_inserter(result));
  return result;
}

}  // namespace

void Term::merge_scope(const Term& operand) {
  if (!operand.scope || operand.scope == scope) return;
  scope = !scope ? operand.scope
                 : std::make_shared<const Scope>(
                       Scope{compute_union(scope->included, operand.scope->included),
                             compute_union(scope->marginalized, operand.scope->marginalized)});
}

std::string_view describe_kind(const Value& value) {
  constexpr std::array names{"a number",
                             "a circuit",
                             "a verdict",
                             "a MAP state",
                             "a generating model",
                             "a matrix",
                             "a number for each variable",
                             "a perturbation",
                             "a number for each row"};
  static_assert(names.size() == std::variant_size_v<Value>);
  return names.at(value.index());
}

Number as_number(const Value& value, std::string_view role) {
  if (const Number* number = std::get_if<Number>(&value)) return *number;
  throw InputError(fmt::format("{} must be a number, not {}", role, describe_kind(value)));
}

Rational as_rational(const Value& value, std::string_view role) {
  const Number number = as_number(value, role);
  if (number.rational() == nullptr)
    throw InputError(fmt::format("{} must be rational, not {}", role, format_short(number)));
  return *number.rational();
}

MatrixPointer as_matrix(const Value& value) {
  if (const auto* matrix = std::get_if<MatrixPointer>(&value)) return *matrix;
  throw InputError(fmt::format(
      "expected a matrix, such as [[1, 0], [0, 2]] or a name for a .csv or .npy file, not {}",
      describe_kind(value)));
}

}  // namespace tractate
