// Inspects, encloses and formats Numbers.

#include <tractate/algebra/number.hpp>

#include <algorithm>

#include <fmt/format.h>

#include <tractate/algebra/expression.hpp>
#include <tractate/algebra/symbolic.hpp>

namespace tractate {
namespace {

using Op = Expression::Op;

/// The precedence of the outermost operator of a formatted expression, from lowest to highest.
enum class Precedence : std::uint8_t { sum, product, power, atom };

struct Formatted {
  std::string text;
  Precedence precedence;
};

Formatted format_number(const Number& number);

/// Formats `number`, in parentheses if its precedence is below `min_precedence`.
std::string format_operand(const Number& number, Precedence min_precedence) {
  const Formatted formatted = format_number(number);
  const bool signed_atom = formatted.text.starts_with('-') && min_precedence > Precedence::product;
  return formatted.precedence < min_precedence || signed_atom ? "(" + formatted.text + ")"
                                                              : formatted.text;
}

Formatted format_sum(const std::string& first, const std::string& second) {
  return {second.starts_with('-') ? first + " - " + second.substr(1) : first + " + " + second,
          Precedence::sum};
}

Formatted format_product(const Number& factor, const std::string& cofactor) {
  if (factor.is_one()) return {cofactor, Precedence::product};
  if (factor == Number(-1)) return {"-" + cofactor, Precedence::product};
  return {format_operand(factor, Precedence::product) + "*" + cofactor, Precedence::product};
}

Formatted format_polynomial(std::vector<RationalFunction::Term> terms, const Rational& factor) {
  // Prefer 1 - t to -t + 1.
  if ((factor * terms[0].coefficient).sign() < 0 && (factor * terms.back().coefficient).sign() > 0)
    std::ranges::reverse(terms);
  Formatted sum;
  for (const auto& [coefficient, powers] : terms) {
    std::string monomial;
    for (const auto& [parameter, power] : powers)
      monomial += (monomial.empty() ? "" : "*") + parameter->name +
                  (power == 1 ? "" : fmt::format("^{}", power));
    Formatted term = monomial.empty() ? format_number(factor * coefficient)
                                      : format_product(factor * coefficient, monomial);
    if (term.text == monomial && powers.size() == 1)
      term.precedence = powers[0].second == 1 ? Precedence::atom : Precedence::power;
    if (sum.text.empty()) {
      sum = std::move(term);
      continue;
    }
    sum.text += format_sum("", term.text).text;
    sum.precedence = Precedence::sum;
  }
  return sum;
}

Formatted format_ratio(const RationalFunction& function) {
  const std::vector<RationalFunction::Term> numerator = function.numerator();
  const std::vector<RationalFunction::Term> denominator = function.denominator();
  if (denominator[0].powers.empty()) return format_polynomial(numerator, 1);
  Rational factor = 1;
  for (const auto& term : numerator) factor = lcm(factor, term.coefficient.denominator());
  if (numerator[0].coefficient.sign() < 0 && denominator.back().coefficient.sign() < 0)
    factor = -factor;
  const auto format_side = [&](const auto& terms, Precedence min_precedence) {
    const Formatted formatted_terms = format_polynomial(terms, factor);
    return formatted_terms.precedence < min_precedence ? "(" + formatted_terms.text + ")"
                                                       : formatted_terms.text;
  };
  return {format_side(numerator, Precedence::product) + "/" +
              format_side(denominator, Precedence::power),
          Precedence::product};
}

Formatted format_number(const Number& number) {
  if (const Rational* value = number.rational()) {
    return {value->str(), value->is_integer() ? Precedence::atom : Precedence::product};
  }
  const Expression& node = *number.expression();
  const auto format_call = [&](std::string_view name) {
    return Formatted{fmt::format("{}({})", name, node.a.str()), Precedence::atom};
  };
  switch (node.op) {
    case Op::complex: {
      const Formatted imaginary = format_product(node.b, "I");
      return node.a.is_zero() ? imaginary : format_sum(node.a.str(), imaginary.text);
    }
    case Op::pi:
      return {"pi", Precedence::atom};
    case Op::ratio:
      return format_ratio(node.ratio.value());
    case Op::infinity:
      return {node.a.is_one() ? "inf" : "-inf", Precedence::atom};
    case Op::add:
      return format_sum(node.a.str(), node.b.str());
    case Op::multiply: {
      const std::string cofactor = format_operand(node.b, Precedence::product);
      return format_product(node.a, cofactor.starts_with('-') ? "(" + cofactor + ")" : cofactor);
    }
    case Op::power:
      return {
          format_operand(node.a, Precedence::atom) + "^" + format_operand(node.b, Precedence::atom),
          Precedence::power};
    case Op::log:
      return format_call("log");
    case Op::exp:
      return format_call("exp");
    case Op::erfc:
      return format_call("erfc");
    case Op::real_part:
      return format_call("re");
    case Op::computed:
      break;
  }
  throw Refusal("a number is known only by enclosures, and cannot be written exactly");
}

/// Doubles the precision until `is_sufficient` accepts the enclosure or the limit is reached.
template <class Predicate>
Ball enclose_until(const Number& number, long initial_precision, Predicate is_sufficient) {
  for (long precision = initial_precision;; precision *= 2) {
    Ball ball = number.enclose(precision);
    if (is_sufficient(ball) || !number.is_refinable() ||
        precision >= initial_precision + Number::max_precision)
      return ball;
  }
}

bool decides_zero(const Ball& ball) { return ball.is_zero() || !ball.contains_zero(); }

/// Returns an enclosure that is zero or excludes zero, if it finds one. No precision proves that a
/// nontrivial expression is zero, but its normal form may.
Ball enclose_to_decide_zero(const Number& number) {
  Ball ball = number.enclose(64);
  return decides_zero(ball) ? ball : enclose_until(normal_form(number), 64, decides_zero);
}

}  // namespace

std::optional<ComplexRational> Number::complex_rational() const {
  if (!expression_) return ComplexRational{rational_, 0};
  if (expression_->op != Op::complex) return std::nullopt;
  return ComplexRational{expression_->a.rational_, expression_->b.rational_};
}

bool Number::is_real() const { return !expression_ || expression_->real; }
bool Number::is_symbolic() const { return expression_ && expression_->symbolic; }
bool Number::is_infinite() const { return match(*this, Op::infinity) != nullptr; }
bool Number::has_closed_form() const { return !expression_ || expression_->closed; }
bool Number::is_refinable() const { return !expression_ || expression_->refinable; }
std::uint64_t Number::hash() const { return expression_ ? expression_->hash : rational_.hash(); }

bool operator==(const Number& a, const Number& b) {
  const Expression* x = a.expression();
  const Expression* y = b.expression();
  if (x == nullptr || y == nullptr) return x == y && a.rational_ == b.rational_;
  return x == y || (x->hash == y->hash && x->op == y->op && x->op != Op::computed &&
                    x->ratio == y->ratio && x->a == y->a && x->b == y->b);
}

std::optional<int> Number::sign() const {
  if (!expression_) return rational_.sign();
  if (!is_real() || is_symbolic()) return std::nullopt;
  return is_infinite() ? expression_->a.sign() : enclose_to_decide_zero(*this).sign();
}

std::optional<bool> Number::differs_from_zero() const {
  if (!expression_) return !rational_.is_zero();
  if (is_symbolic()) return std::nullopt;
  if (is_infinite()) return true;
  const Ball ball = enclose_to_decide_zero(*this);
  return decides_zero(ball) ? std::optional(!ball.is_zero()) : std::nullopt;
}

Ball Number::enclose(long precision) const {
  if (!expression_) return {rational_, precision};
  const Expression& node = *expression_;
  const auto a = [&] { return node.a.enclose(precision); };
  const auto b = [&] { return node.b.enclose(precision); };
  // An imprecise operand can give a real result a spurious imaginary part.
  const auto project_if_real = [&](const Ball& ball) { return node.real ? ball.real() : ball; };
  switch (node.op) {
    case Op::complex:
      return Ball::complex(a(), b());
    case Op::pi:
      return Ball::pi(precision);
    case Op::computed:
      return node.enclose(precision);
    case Op::add:
      return a() + b();
    case Op::multiply:
      return a() * b();
    case Op::power:
      return project_if_real(pow(a(), b()));
    case Op::log:
      return project_if_real(log(a()));
    case Op::exp:
      return exp(a());
    case Op::erfc:
      return erfc(a());
    case Op::real_part:
      return a().real();
    case Op::infinity:
      throw InputError("the number is infinite");
    case Op::ratio:
      break;
  }
  throw InputError(
      fmt::format("the parameter {} has no value", node.ratio.value().parameters()[0].name));
}

Ball Number::enclose_accurately(long bits) const {
  return enclose_until(*this, bits + 32,
                       [&](const Ball& ball) { return ball.accurate_bits() >= bits; });
}

WideFloat Number::approximate() const {
  if (expression_) return real_part(*this).enclose_accurately(64).approximate();
  const fmpq* value = rational_.raw();
  if (!COEFF_IS_MPZ(value->num) && !COEFF_IS_MPZ(value->den) && std::abs(value->num) < (1L << 53)) {
    return WideFloat(static_cast<double>(value->num) / static_cast<double>(value->den));
  }
  return Ball(rational_, 64).approximate();
}

std::string Number::str() const { return format_number(*this).text; }

}  // namespace tractate
