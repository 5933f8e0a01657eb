// Arithmetic on Numbers. Each operation folds constants and otherwise builds an Expression node.

#include <mutex>

#include <tractate/algebra/bounds.hpp>
#include <tractate/algebra/decimal.hpp>
#include <tractate/algebra/expression.hpp>
#include <tractate/algebra/symbolic.hpp>
#include <tractate/base/hash.hpp>

namespace tractate {
namespace {

using Op = Expression::Op;

std::uint32_t count_operations(const Number& x) {
  return x.expression() ? x.expression()->size : 0;
}

Number make_expression(Op op, Number a, Number b = {}) {
  Expression node{.op = op};
  node.size = 1 + count_operations(a) + count_operations(b);
  if (node.size > max_closed_form_size) throw ClosedFormTooLong();
  node.hash = hash_mix(hash_mix(static_cast<std::uint64_t>(op), a.hash()), b.hash());
  node.real = op == Op::real_part || (op != Op::complex && a.is_real() && b.is_real());
  node.symbolic = a.is_symbolic() || b.is_symbolic();
  node.closed = a.has_closed_form() && b.has_closed_form();
  node.refinable = a.is_refinable() && b.is_refinable();
  node.a = std::move(a);
  node.b = std::move(b);
  return Number(std::make_shared<const Expression>(std::move(node)));
}

/// Returns the base and exponent of `x`, which are `x` and 1 unless it is a power.
std::pair<Number, Number> split_power(const Number& x) {
  if (const Expression* power = match(x, Op::power)) return {power->a, power->b};
  return {x, 1};
}

bool is_quotient(const Number& x) {
  return x.rational() != nullptr || match(x, Op::ratio) != nullptr;
}

RationalFunction as_quotient(const Number& x) {
  return x.rational() ? RationalFunction(*x.rational()) : x.expression()->ratio.value();
}

/// Returns the sum or product of `a` and `b`, at least one of which is infinite.
Number combine_infinite(const Number& a, const Number& b, bool is_product) {
  const Number& other = a.is_infinite() ? b : a;
  const int sign = (a.is_infinite() ? a : b).sign().value();
  const int factor = is_product                                    ? other.sign().value_or(0)
                     : other.is_infinite() && other.sign() != sign ? 0
                                                                   : 1;
  if (factor == 0 || !other.is_real())
    throw InputError(is_product ? "infinity times a number that may be zero is not defined"
                                : "a difference of infinities is not defined");
  if (!is_product && !other.is_refinable()) {
    if (const auto [lower, upper] = compute_bounds(other); !(sign > 0 ? lower : upper))
      throw Refusal(
          "a value that is bounded on only one side may be infinite, so it cannot be compared with "
          "infinity or subtracted from it");
  }
  return make_expression(Op::infinity, sign * factor);
}

Number scale(const Rational& factor, const Number& x) {
  if (factor.is_zero() || x.is_one()) return factor;
  if (factor.is_one()) return x;
  if (match(x, Op::ratio)) return factor * x;
  if (const auto z = x.complex_rational()) return ComplexRational{factor * z->re, factor * z->im};
  const auto [inner_factor, cofactor] = split_factor(x);
  return inner_factor.is_one() ? make_expression(Op::multiply, factor, x)
                               : scale(factor * inner_factor, cofactor);
}

/// Returns the product of two numbers that have no rational factor.
Number multiply_cofactors(const Number& x, const Number& y) {
  if (x.is_one() || y.is_one()) return x.is_one() ? y : x;
  const Expression* exp_x = match(x, Op::exp);
  const Expression* exp_y = match(y, Op::exp);
  if (exp_x != nullptr && exp_y != nullptr) return exp(exp_x->a + exp_y->a);
  const auto [base_x, exponent_x] = split_power(x);
  const auto [base_y, exponent_y] = split_power(y);
  if (base_x == base_y) return pow(base_x, exponent_x + exponent_y);
  return make_expression(Op::multiply, x, y);
}

ComplexRational complex_power(const ComplexRational& base, long exponent) {
  static_cast<void>(pow(norm(base), exponent));  // Throws if the result would be too large.
  ComplexRational result{1, 0};
  ComplexRational square = exponent < 0 ? result / base : base;
  for (auto remaining_bits = static_cast<unsigned long>(std::abs(exponent)); remaining_bits != 0;
       remaining_bits /= 2) {
    if (remaining_bits % 2 == 1) result = result * square;
    if (remaining_bits > 1) square = square * square;
  }
  return result;
}

Number integer_power(const Number& base, long exponent) {
  if (exponent == 0 || exponent == 1) return exponent == 0 ? Number(1) : base;
  if (const Rational* value = base.rational()) return pow(*value, exponent);
  if (base.is_infinite()) return exponent < 0 ? 0 : exponent % 2 == 0 ? Number::infinity() : base;
  if (is_quotient(base)) return Number(pow(as_quotient(base), exponent));
  if (const auto z = base.complex_rational()) return complex_power(*z, exponent);
  if (exponent < 0 && !base.is_symbolic() && base.differs_from_zero() != true) {
    throw Refusal("a divisor cannot be distinguished from zero");
  }
  if (const auto [factor, cofactor] = split_factor(base); !factor.is_one()) {
    return Number(pow(factor, exponent)) * integer_power(cofactor, exponent);
  }
  if (const Expression* power = match(base, Op::power)) return pow(power->a, power->b * exponent);
  if (const Expression* power = match(base, Op::exp)) return exp(power->a * exponent);
  return make_expression(Op::power, base, exponent);
}

void require_positive(const Number& x, const std::string& description) {
  if (x.is_symbolic()) return;
  const auto sign = x.sign();
  if (!sign && x.is_real()) throw Refusal(description + " cannot be distinguished from zero");
  if (sign != 1)
    throw InputError(description + " must be positive, got " +
                     (x.is_real() ? format_short(x) : "a complex number"));
}

}  // namespace

std::pair<Rational, Number> split_factor(const Number& x) {
  if (const Rational* value = x.rational()) return {*value, 1};
  const Expression* product = match(x, Op::multiply);
  if (product != nullptr && product->a.rational()) return {*product->a.rational(), product->b};
  return {1, x};
}

Number apply_operation(const Expression& node, const Number& a, const Number& b) {
  switch (node.op) {
    case Op::add:
      return a + b;
    case Op::multiply:
      return a * b;
    case Op::power:
      return pow(a, b);
    case Op::log:
      return log(a);
    case Op::exp:
      return exp(a);
    case Op::erfc:
      return erfc(a);
    default:
      return real_part(a);
  }
}

Number::Number(ComplexRational value) {
  *this = value.im.is_zero()
              ? Number(std::move(value.re))
              : make_expression(Op::complex, std::move(value.re), std::move(value.im));
}

Number Number::pi() { return make_expression(Op::pi, 0); }

Number Number::infinity() { return make_expression(Op::infinity, 1); }

Number::Number(const RationalFunction& function) {
  if (auto constant = function.constant()) {
    rational_ = std::move(*constant);
    return;
  }
  expression_ = std::make_shared<const Expression>(
      Expression{.op = Op::ratio, .ratio = function, .hash = function.hash(), .symbolic = true});
}

Number Number::parameter(const Parameter& parameter) { return Number(RationalFunction(parameter)); }

Number Number::from_enclosure(std::function<Ball(long)> enclose, bool real, long min_precision) {
  struct Cache {
    std::mutex mutex;
    long precision = 0;
    Ball ball;
  };
  const auto cache = std::make_shared<Cache>();
  // `enclose` may be a pass over a large circuit, so its most precise result is cached.
  auto cached = [cache, real, min_precision, enclose = std::move(enclose)](long precision) {
    const std::scoped_lock lock(cache->mutex);
    if (precision > cache->precision) {
      precision = std::max(precision, min_precision);
      cache->ball = real ? enclose(precision).real() : enclose(precision);
      cache->precision = precision;
    }
    return cache->ball;
  };
  return Number(
      std::make_shared<const Expression>(Expression{.op = Op::computed,
                                                    .enclose = std::move(cached),
                                                    .hash = std::hash<Cache*>{}(cache.get()),
                                                    .real = real,
                                                    .closed = false}));
}

Number Number::from_bounds(const Rational& lower, const Rational& upper) {
  return make_bounded_number({lower, upper});
}

bool is_within_size_limit(const Number& x) {
  return count_operations(x) <= max_closed_form_size / 4;
}

Number limit_closed_form(const Number& x) {
  if (is_within_size_limit(x) || x.is_symbolic()) return x;
  return Number::from_enclosure([x](long precision) { return x.enclose(precision); }, x.is_real());
}

Number& Number::operator+=(const Number& other) {
  if (!expression_ && !other.expression_) {
    rational_ += other.rational_;
    return *this;
  }
  if (other.is_zero()) return *this;
  if (is_zero()) return *this = other;
  if (is_infinite() || other.is_infinite()) return *this = combine_infinite(*this, other, false);
  if (is_quotient(*this) && is_quotient(other))
    return *this = Number(as_quotient(*this) + as_quotient(other));
  if (const auto a = complex_rational()) {
    if (const auto b = other.complex_rational()) return *this = *a + *b;
  }
  const auto [factor, cofactor] = split_factor(*this);
  const auto [other_factor, other_cofactor] = split_factor(other);
  if (cofactor == other_cofactor) return *this = scale(factor + other_factor, cofactor);
  return *this = make_expression(Op::add, *this, other);
}

Number& Number::operator*=(const Number& other) {
  if (!expression_ && !other.expression_) {
    rational_ *= other.rational_;
    return *this;
  }
  if (is_infinite() || other.is_infinite()) return *this = combine_infinite(*this, other, true);
  if (other.is_one() || is_one()) return is_one() ? *this = other : *this;
  if (is_quotient(*this) && is_quotient(other))
    return *this = Number(as_quotient(*this) * as_quotient(other));
  if (const auto a = complex_rational()) {
    if (const auto b = other.complex_rational()) return *this = *a * *b;
  }
  const auto [factor, cofactor] = split_factor(*this);
  const auto [other_factor, other_cofactor] = split_factor(other);
  return *this = scale(factor * other_factor, multiply_cofactors(cofactor, other_cofactor));
}

Number operator/(const Number& a, const Number& b) {
  if (a.rational() && b.rational()) return *a.rational() / *b.rational();
  const Number inverse = integer_power(b, -1);
  return a == b && !a.is_infinite() ? Number(1) : a * inverse;
}

Number pow(const Number& base, const Number& exponent) {
  const Rational* fraction = exponent.rational();
  if (fraction != nullptr && fraction->is_integer()) {
    if (fraction->bits() > 62)
      throw Refusal("the exponent " + format_short(exponent) + " exceeds the limit of 2^62");
    return integer_power(base, fraction->to_long().value());
  }
  if (base.is_one() || (base.is_zero() && exponent.sign() == 1)) return base;
  require_positive(base, "the base of a power that is not an integer");
  if (exponent.is_infinite()) throw InputError("an exponent must be finite");
  if (base.is_infinite()) return pow(base, exponent.sign().value_or(0));
  if (fraction != nullptr && base.rational()) {
    const auto degree = fraction->denominator().to_long();
    if (const auto root = degree ? exact_root(*base.rational(), *degree) : std::nullopt) {
      return pow(Number(*root), fraction->numerator());
    }
  }
  return make_expression(Op::power, base, exponent);
}

Number sqrt(const Number& x) { return pow(x, Rational(1, 2)); }

Number log(const Number& x) {
  require_positive(x, "the argument of log");
  if (x.is_one()) return 0;
  if (x.is_infinite()) return x;
  const Expression* power = match(x, Op::exp);
  return power != nullptr && power->a.is_real() ? power->a : make_expression(Op::log, x);
}

Number exp(const Number& z) {
  if (z.is_zero()) return 1;
  if (z.is_infinite()) return z.sign() == 1 ? z : 0;
  const auto [factor, cofactor] = split_factor(z);
  if (const Expression* logarithm = match(cofactor, Op::log)) return pow(logarithm->a, factor);
  if (const Expression* sum = match(cofactor, Op::add)) {
    // The exponentials of terms such as log(2) and I * pi are complex rationals.
    const Number first = exp(factor * sum->a);
    const Number second = exp(factor * sum->b);
    if (first.complex_rational() || second.complex_rational()) return first * second;
  }
  if (!z.is_real() && !z.is_symbolic() && z.has_closed_form()) {
    const Number quarter_turns = normal_form(z / (Number::imaginary_unit() * Number::pi() / 2));
    if (quarter_turns.rational() && quarter_turns.rational()->is_integer())
      return pow(Number::imaginary_unit(),
                 *quarter_turns.rational() - 4 * (*quarter_turns.rational() / 4).floor());
  }
  return make_expression(Op::exp, z);
}

Number erfc(const Number& x) {
  if (!x.is_real()) throw InputError("the argument of erfc must be real");
  if (x.is_infinite()) return 1 - x.sign().value();
  return x.is_zero() ? Number(1) : make_expression(Op::erfc, x);
}

Number conj(const Number& z) {
  if (z.is_real()) return z;
  const Expression& node = *z.expression();
  if (node.op == Op::complex) return conj(z.complex_rational().value());
  if (node.op == Op::computed) {
    return Number::from_enclosure([z](long precision) { return conj(z.enclose(precision)); },
                                  false);
  }
  return make_expression(node.op, conj(node.a), conj(node.b));
}

Number real_part(const Number& z) {
  if (z.is_real()) return z;
  const Expression& node = *z.expression();
  if (node.op == Op::complex) return node.a;
  if (node.op == Op::add) return real_part(node.a) + real_part(node.b);
  if (node.op == Op::multiply && node.a.is_real()) return node.a * real_part(node.b);
  if (node.op == Op::multiply && node.b.is_real()) return real_part(node.a) * node.b;
  return make_expression(Op::real_part, z);
}

Number imaginary_part(const Number& z) {
  if (z.is_real()) return 0;
  const Expression& node = *z.expression();
  if (node.op == Op::add) return imaginary_part(node.a) + imaginary_part(node.b);
  if (node.op == Op::multiply && node.a.is_real()) return node.a * imaginary_part(node.b);
  if (node.op == Op::multiply && node.b.is_real()) return imaginary_part(node.a) * node.b;
  return real_part(-Number::imaginary_unit() * z);
}

}  // namespace tractate
