#include <tractate/algebra/bounds.hpp>
#include <tractate/algebra/decimal.hpp>

#include "support/catch.hpp"

namespace tractate {
namespace {

Number make_between(std::string_view lower, std::string_view upper) {
  return make_bounded_number({Rational::parse(lower), Rational::parse(upper)});
}

TEST_CASE("a bounded number shows only the digits that its bounds determine") {
  CHECK(describe(make_between("1.23412", "1.23449")).decimal == "1.234");
  CHECK(describe(make_between("551", "553")).decimal == "5.5e2");
  CHECK(describe(make_between("1", "3")).decimal == "nan");
  CHECK(describe(make_between("-1", "1")).decimal == "nan");
  CHECK(describe(make_between("-1e-60", "1e-60")).decimal == "0");
}

TEST_CASE("printed bounds are exact or rounded outwards") {
  const NumberText exact = describe(make_between("0", "0.3"));
  CHECK(exact.lower == "0");
  CHECK(exact.upper == "0.3");
  const NumberText rounded = describe(make_between("-2/3", "1/3"), 3);
  CHECK(rounded.lower == "-0.667");
  CHECK(rounded.upper == "0.334");
}

TEST_CASE("a value that may be infinite is not subtracted from infinity") {
  const Number half_line = make_bounded_number({.lower = 1});
  CHECK_FAILS(Refusal, half_line - Number::infinity(), "may be infinite");
  CHECK(half_line + Number::infinity() == Number::infinity());
  CHECK(make_between("1", "2") - Number::infinity() == -Number::infinity());
}

TEST_CASE("bounds with huge exponents are widened instead of refused") {
  const Number x = make_between("1e10", "1e11");
  const NumberBounds tiny = compute_bounds(exp(-x));
  CHECK(tiny.lower == 0);
  CHECK(tiny.upper > 0);
  CHECK(tiny.upper < ldexp(Rational(1), -1000));
  const NumberBounds huge = compute_bounds(exp(x));
  CHECK(huge.lower > ldexp(Rational(1), 1000));
  CHECK_FALSE(huge.upper.has_value());
}

TEST_CASE("midpoints are substituted before a nonlinear function") {
  CHECK(substitute_midpoints(exp(2 * make_between("1", "3"))) == exp(Number(4)));
}

TEST_CASE("a one-sided bound survives arithmetic") {
  const Number at_least_two = make_bounded_number({.lower = 2});
  CHECK(format_short(at_least_two) == "[2, inf]");
  CHECK(format_short(1 - 3 * at_least_two) == "[-inf, -5]");
  CHECK(format_short(at_least_two + make_between("-1", "1")) == "[1, inf]");
  CHECK(format_short(at_least_two * make_between("-1", "1")) == "[-inf, inf]");
  // 2 / log(2) = 2.885390081..., and exp(2) = 7.389056098...
  CHECK(format_short(at_least_two / log(Number(2))) == "[2.88539008, inf]");
  CHECK(format_short(exp(at_least_two)) == "[7.38905609, inf]");
}

TEST_CASE("the bounds of a product are the extreme products of the endpoints") {
  const NumberBounds bounds = compute_bounds(make_between("-2", "3") * make_between("-5", "-4"));
  CHECK(bounds.lower == Rational(-15));
  CHECK(bounds.upper == Rational(10));
}

TEST_CASE("a computed value near a rounding boundary is not enclosed again") {
  long max_precision = 0;
  const Number value = Number::from_enclosure(
      [&](long precision) {
        max_precision = std::max(max_precision, precision);
        const Rational center(1'234'567'895, 10'000'000'000);
        const Rational radius = ldexp(Rational(1), 20 - precision);
        return hull(Ball(center - radius, precision), Ball(center + radius, precision));
      },
      true, 64);
  CHECK(describe(value, 9).decimal == "0.1234567895");
  CHECK(max_precision == 64);
}

}  // namespace
}  // namespace tractate
