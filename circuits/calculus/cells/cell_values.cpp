#include <tractate/circuits/calculus/cells/cell_values.hpp>

#include <algorithm>

#include <tractate/base/interrupt.hpp>

namespace tractate::cells {

Ball enclose_sigmoid(const Rational& x, long precision) {
  Ball denominator = exp(Ball(-x, precision));
  denominator += Ball(1);
  return Ball(1, precision) / denominator;
}

Number CellEvaluator::compute_sigmoid(const Number& x) {
  if (keeps_closed_forms_ || x.is_zero() || x.rational() == nullptr) return sigmoid(x);
  const auto [entry, is_new] = sigmoids_.try_emplace(*x.rational());
  if (is_new)
    entry->second = Number::from_enclosure(
        [argument = entry->first](long precision) { return enclose_sigmoid(argument, precision); },
        true);
  return entry->second;
}

std::vector<Number> CellEvaluator::evaluate(const Formula& f, std::size_t cell_count,
                                            const CircuitValues& get_values) {
  using Kind = Formula::Kind;
  check_interrupt();
  if (f.kind() == Kind::circuit) return get_values(f);
  if (f.kind() == Kind::constant)
    return {std::from_range, std::views::repeat(f.number(), cell_count)};
  std::vector<Number> values = evaluate(f.operands().front(), cell_count, get_values);
  for (const Formula& operand : f.operands().subspan(1)) {
    const std::vector<Number> others = evaluate(operand, cell_count, get_values);
    for (auto&& [value, other] : std::views::zip(values, others))
      f.kind() == Kind::sum ? value += other : value *= other;
  }
  for (Number& value : values) {
    if (f.kind() == Kind::power) value = pow(value, f.number());
    if (f.kind() == Kind::sigmoid) value = compute_sigmoid(value);
    if (f.kind() == Kind::step) value = apply_activation(f, value);
  }
  return values;
}

std::optional<Number> sum_exactly(std::span<const Number> masses, std::span<const Number> values) {
  const auto is_exact = [&](const Number& x) {
    return x.rational() || (masses.size() <= max_closed_form_term_count && x.has_closed_form());
  };
  if (!std::ranges::all_of(masses, is_exact) || !std::ranges::all_of(values, is_exact))
    return std::nullopt;
  Number total;
  for (const auto& [mass, value] : std::views::zip(masses, values))
    total = limit_closed_form(total + mass * value);
  return total;
}

Ball enclose_sum(std::span<const Number> masses, std::span<const Number> values, long precision) {
  const long value_precision = std::max(precision, Number::min_computed_precision);
  Ball total(0, value_precision);
  for (const auto& [mass, value] : std::views::zip(masses, values)) {
    if (!value.is_zero())
      add_product(total, mass.enclose(precision), value.enclose(value_precision));
  }
  return total;
}

}  // namespace tractate::cells
