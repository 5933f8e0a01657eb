#pragma once

// Interval arithmetic with exact and possibly infinite endpoints, for numbers that are not
// refinable. A Ball can represent neither a half-line nor an endpoint that is exactly zero.

#include <tractate/algebra/number.hpp>

namespace tractate {

/// A closed interval. An absent endpoint is infinite.
struct NumberBounds {
  std::optional<Rational> lower{};
  std::optional<Rational> upper{};
};

/// Like `Number::from_bounds`, but an endpoint may be absent. The value may then be infinite, and
/// its enclosures are not finite.
[[nodiscard]] Number make_bounded_number(const NumberBounds& bounds);

/// Returns bounds on `number`, which must be real, and neither symbolic nor `is_infinite`. Its
/// refinable parts are enclosed at `precision` bits.
[[nodiscard]] NumberBounds compute_bounds(const Number& number, long precision = 128);
/// Returns bounds on the real part of `ball`. They are its endpoints, unless those have a binary
/// exponent beyond ±2^20.
[[nodiscard]] NumberBounds compute_bounds(const Ball& ball);

/// Returns `number` with each bounded value in it replaced by the midpoint of its bounds, at least
/// one of which must be finite.
[[nodiscard]] Number substitute_midpoints(const Number& number);

}  // namespace tractate
