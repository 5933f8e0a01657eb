#pragma once

// The logarithm and the exponential in doubles, with proved error bounds. The C library guarantees
// none, and Arb is a hundred times slower. These use only correctly rounded operations, whose
// relative error is at most u = 2^-53.

#include <array>
#include <bit>
#include <cassert>
#include <cmath>
#include <cstdint>
#include <numbers>

#include <tractate/base/wide_float.hpp>

namespace tractate {

/// The unit of the error bounds of `compute_log` and `compute_exp`, which is 8u.
inline constexpr double elementary_error = 0x1p-50;

/// Returns y = log(`x`) with an absolute error of at most `elementary_error` * (1 + |y|). `x` must
/// be positive.
[[nodiscard]] inline double compute_log(WideFloat x) {
  assert(x.mantissa() > 0);
  // log(m) = 2 artanh(s), where |s| < 0.172. The series has a relative error below 6u, and its
  // value is below 0.35. The two operations with the exponent add 3u |y| + u.
  const bool is_halved = x.mantissa() > std::numbers::sqrt2;
  const double m = x.mantissa() * (is_halved ? 0.5 : 1);
  const double s = (m - 1) / (m + 1);
  const double square = s * s;
  double series = 0;
#pragma GCC unroll 11
  for (int degree = 21; degree > 0; degree -= 2) series = series * square + 2.0 / degree;
  return static_cast<double>(x.exponent() + (is_halved ? 1 : 0)) * std::numbers::ln2 + s * series;
}

/// Returns exp(`x`) with a relative error of at most `elementary_error`. |`x`| must be at most 700.
[[nodiscard]] inline double compute_exp(double x) {
  assert(std::abs(x) <= 700);
  constexpr double ln2_high = 0x1.62e42fee00000p-1;  // Its products with `power` are exact.
  constexpr double ln2_low = 0x1.a39ef35793c76p-33;
  constexpr double rounding_shift = 0x1.8p52;
  static constexpr auto coefficients = [] {
    std::array<double, 14> inverse_factorials{1};
    double factorial = 1;
    for (int degree = 1; degree < 14; ++degree)
      inverse_factorials[degree] = 1 / (factorial *= degree);
    return inverse_factorials;
  }();
  // exp(x) = 2^power exp(r), where |r| < 0.35 has an absolute error below u. Horner's rule adds a
  // relative error below 4u, and the truncation one below u / 10.
  const double power = (x * std::numbers::log2e + rounding_shift) - rounding_shift;
  const double r = (x - power * ln2_high) - power * ln2_low;
  double series = 0;
#pragma GCC unroll 14
  for (int degree = 13; degree >= 0; --degree) series = series * r + coefficients[degree];
  return series * std::bit_cast<double>((static_cast<std::int64_t>(power) + 1023) << 52);
}

}  // namespace tractate
