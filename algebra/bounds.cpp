#include <tractate/algebra/bounds.hpp>

#include <algorithm>

#include <tractate/algebra/expression.hpp>

namespace tractate {
namespace {

using Endpoint = std::optional<Rational>;

Endpoint get_finite_endpoint(const Number& endpoint) {
  return endpoint.rational() ? Endpoint(*endpoint.rational()) : std::nullopt;
}

Endpoint add_endpoints(const Endpoint& a, const Endpoint& b) {
  return a && b ? Endpoint(*a + *b) : std::nullopt;
}

NumberBounds negate_bounds(const NumberBounds& x) {
  const auto negate = [](const Rational& endpoint) { return -endpoint; };
  return {x.upper.transform(negate), x.lower.transform(negate)};
}

/// Returns the product of `x` and `factor`, or nullopt unless `factor` is finite and has one sign.
std::optional<NumberBounds> multiply_bounds(const NumberBounds& x, const NumberBounds& factor) {
  if (!factor.lower || !factor.upper) return std::nullopt;
  const Rational& low = *factor.lower;
  const Rational& high = *factor.upper;
  if (high.sign() < 0) return multiply_bounds(negate_bounds(x), negate_bounds(factor));
  if (low.sign() < 0) return std::nullopt;
  return NumberBounds{
      x.lower.transform([&](const Rational& a) { return std::min(a * low, a * high); }),
      x.upper.transform([&](const Rational& a) { return std::max(a * low, a * high); })};
}

/// Returns the bounds of the increasing `function` on `x`.
NumberBounds apply_increasing(Number (*function)(const Number&), const NumberBounds& x,
                              long precision) {
  const auto enclose = [&](const Rational& a) { return compute_bounds(function(a), precision); };
  return {x.lower ? enclose(*x.lower).lower : std::nullopt,
          x.upper ? enclose(*x.upper).upper : std::nullopt};
}

/// Returns the bounds of a `node` that is not refinable, or nullopt if only a Ball encloses it.
std::optional<NumberBounds> propagate_bounds(const Expression& node, long precision) {
  using Op = Expression::Op;
  if (node.op == Op::computed)
    return NumberBounds{get_finite_endpoint(node.a), get_finite_endpoint(node.b)};
  if (!node.a.is_real() || !node.b.is_real()) return std::nullopt;
  const NumberBounds a = compute_bounds(node.a, precision);
  const NumberBounds b = compute_bounds(node.b, precision);
  switch (node.op) {
    case Op::add:
      return NumberBounds{add_endpoints(a.lower, b.lower), add_endpoints(a.upper, b.upper)};
    case Op::multiply:
      return multiply_bounds(a, b).or_else([&] { return multiply_bounds(b, a); });
    case Op::exp:
      return apply_increasing(exp, a, precision);
    case Op::log:
      if (a.lower && a.lower->sign() > 0) return apply_increasing(log, a, precision);
      return std::nullopt;
    default:
      return std::nullopt;
  }
}

}  // namespace

Number make_bounded_number(const NumberBounds& bounds) {
  if (bounds.lower && bounds.lower == bounds.upper) return *bounds.lower;
  const auto enclose = [bounds](long precision) {
    if (bounds.lower && bounds.upper)
      return hull(Ball(*bounds.lower, precision), Ball(*bounds.upper, precision));
    Ball real_line;
    arb_zero_pm_inf(acb_realref(real_line.raw()));
    return real_line;
  };
  Expression node = *Number::from_enclosure(enclose, true).expression();
  node.a = bounds.lower ? Number(*bounds.lower) : -Number::infinity();
  node.b = bounds.upper ? Number(*bounds.upper) : Number::infinity();
  node.refinable = false;
  return Number(std::make_shared<const Expression>(std::move(node)));
}

NumberBounds compute_bounds(const Number& number, long precision) {
  if (const Rational* value = number.rational()) return {*value, *value};
  if (!number.is_refinable()) {
    if (auto bounds = propagate_bounds(*number.expression(), precision)) return std::move(*bounds);
  }
  return compute_bounds(number.enclose(precision));
}

NumberBounds compute_bounds(const Ball& ball) {
  if (!ball.is_finite()) return {};
  // An endpoint with a larger exponent would take too much memory as a fraction.
  constexpr long max_exponent = 1 << 20;
  const arb_struct* x = acb_realref(ball.raw());
  const auto is_below = [&](long exponent) {
    return arf_cmpabs_2exp_si(arb_midref(x), exponent) < 0 &&
           mag_cmp_2exp_si(arb_radref(x), exponent) < 0;
  };
  const std::optional<int> sign = ball.sign();
  if (sign != 0 && is_below(-max_exponent)) {
    const Rational tiny = ldexp(Rational(2), -max_exponent);
    return {sign == 1 ? 0 : -tiny, sign == -1 ? 0 : tiny};
  }
  if (is_below(max_exponent)) return {ball.lower(), ball.upper()};
  if (!sign) return {};
  const Rational large = ldexp(Rational(*sign), max_exponent / 2);
  const bool is_beyond = (ball - Ball(large, ball.precision())).sign() == sign;
  return sign == 1 ? NumberBounds{is_beyond ? large : 0}
                   : NumberBounds{std::nullopt, is_beyond ? large : 0};
}

Number substitute_midpoints(const Number& number) {
  if (number.is_refinable()) return number;
  const Expression& node = *number.expression();
  if (node.op == Expression::Op::computed) return (node.a + node.b) / 2;
  return apply_operation(node, substitute_midpoints(node.a), substitute_midpoints(node.b));
}

}  // namespace tractate
