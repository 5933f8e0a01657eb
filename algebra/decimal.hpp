#pragma once

// Formats exact and enclosed numbers as correctly rounded decimals.

#include <optional>
#include <string>

#include <tractate/algebra/number.hpp>

namespace tractate {

/// The default number of significant digits, which identifies any double.
inline constexpr int default_digits = 17;

/// The textual representations of a Number.
struct NumberText {
  /// The correctly rounded value. It is absent if the number is symbolic, and "0" if the number
  /// cannot be distinguished from zero. A number that is not refinable has only the digits that
  /// its bounds determine, or "nan" if they determine none.
  std::optional<std::string> decimal;
  /// The fraction or closed form, if there is one.
  std::optional<std::string> exact;
  /// Rigorous bounds, unless the number is rational, complex or symbolic. One may be infinite.
  std::optional<std::string> lower;
  std::optional<std::string> upper;
};

/// Formats `number` with `digits` significant digits, or with one more if it has no closed form and
/// is near a rounding boundary. Throws a Refusal if it cannot be enclosed.
[[nodiscard]] NumberText describe(const Number& number, int digits = default_digits);

/// Returns `value` rounded to `digits` significant digits, without trailing zeros if it is exact.
[[nodiscard]] std::string to_decimal(const Rational& value, int digits = default_digits);

/// Formats `number` for a message: exactly if that is short, as "[lower, upper]" if it is not
/// refinable, and otherwise as a decimal.
[[nodiscard]] std::string format_short(const Number& number);

}  // namespace tractate
