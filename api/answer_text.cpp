#include <tractate/api/answer_text.hpp>

#include <fmt/format.h>

#include <tractate/algebra/bounds.hpp>
#include <tractate/algebra/decimal.hpp>

namespace tractate::api {
namespace {

/// Returns the three cells of `number` in a table of bounds or estimates.
std::string format_interval_cells(const Answer& answer, const Number& number, int digits) {
  if (const std::optional<Estimate> estimate = find_estimate(answer, number))
    return fmt::format("{},{},{}", estimate->value, estimate->lower, estimate->upper);
  const NumberText text = describe(number, digits);
  const std::string exact = text.exact.value_or("nan");
  return fmt::format("{},{},{}", text.decimal.value_or(exact), text.lower.value_or(exact),
                     text.upper.value_or(exact));
}

}  // namespace

std::optional<Estimate> find_estimate(const Answer& answer, const Number& number) {
  if (answer.sample_count == 0 || number.is_infinite()) return std::nullopt;
  if (!number.is_real() || number.is_symbolic())
    throw InputError("with `estimate`, the result must be real and have no parameters");
  const NumberBounds bounds = compute_bounds(number, 64);
  const auto to_double = [](const Rational& x) { return Number(x).approximate().to_double(); };
  const double lower = bounds.lower.transform(to_double).value_or(-HUGE_VAL);
  const double upper = bounds.upper.transform(to_double).value_or(HUGE_VAL);
  // A sample mean is the midpoint of its interval, but a nonlinear function of it is not.
  const Number value = substitute_midpoints(number);
  return Estimate{
      value.is_infinite() ? value.sign().value() * HUGE_VAL : value.approximate().to_double(),
      lower, upper};
}

std::string format_decimal(const Number& number, int digits) {
  if (const Rational* value = number.rational()) return to_decimal(*value, digits);
  const NumberText text = describe(number, digits);
  return text.decimal ? *text.decimal : text.exact.value_or("nan");
}

std::size_t count_impossible_rows(const RowNumbers& table) {
  return std::ranges::count(table.rows, false, &std::optional<Number>::has_value);
}

std::string format_rows_as_csv(const Answer& answer, int digits) {
  const bool has_intervals = !answer.approximation.empty();
  std::string text = answer.sample_count > 0 ? "estimate,interval_lower,interval_upper\n"
                     : has_intervals         ? "value,lower,upper\n"
                                             : "value\n";
  for (const std::optional<Number>& row : std::get<RowNumbers>(answer.value).rows) {
    if (has_intervals) {
      text += row ? format_interval_cells(answer, *row, digits) : "nan,nan,nan";
    } else {
      text += row ? format_decimal(*row, digits) : "nan";
    }
    text += '\n';
  }
  return text;
}

}  // namespace tractate::api
