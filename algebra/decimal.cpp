#include <tractate/algebra/decimal.hpp>

#include <fmt/format.h>

#include <tractate/algebra/bounds.hpp>

namespace tractate {
namespace {

/// The decimal number ±d.ddd * 10^exponent.
struct Digits {
  bool negative = false;
  std::string digits = "0";
  long exponent = 0;

  friend bool operator==(const Digits&, const Digits&) = default;
};

/// Uses scientific notation if the exponent is below -5, or is `max_digits` or more.
std::string format_digits(const Digits& number, int max_digits) {
  const auto& [negative, digits, exponent] = number;
  const long count = std::ssize(digits);
  std::string text;
  if (exponent < -5 || exponent >= max_digits) {
    text = fmt::format("{}{}{}e{}", digits[0], count > 1 ? "." : "", digits.substr(1), exponent);
  } else if (exponent < 0) {
    text = "0." + std::string(-exponent - 1, '0') + digits;
  } else if (exponent + 1 >= count) {
    text = digits + std::string(exponent + 1 - count, '0');
  } else {
    text = digits.substr(0, exponent + 1) + "." + digits.substr(exponent + 1);
  }
  return negative ? "-" + text : text;
}

Digits strip_trailing_zeros(Digits number) {
  number.digits.erase(number.digits.find_last_not_of('0') + 1);
  if (number.digits.empty()) number.digits = "0";
  return number;
}

/// Holds the endpoints of a ball's real part in MPFR, which rounds to decimal in any direction.
class Endpoints {
 public:
  Endpoints(const Ball& ball, long precision) {
    mpfr_set_emin(mpfr_get_emin_min());
    mpfr_set_emax(mpfr_get_emax_max());
    if (!ball.is_finite()) throw Refusal("the number could not be enclosed");
    if (ball.approximate().has_underflowed())
      throw Refusal("a number's magnitude is below the limit of 2^(-2^59)");
    mpfr_init2(&lower_, precision);
    mpfr_init2(&upper_, precision);
    arb_get_interval_mpfr(&lower_, &upper_, acb_realref(ball.raw()));
  }
  Endpoints(const Endpoints&) = delete;
  Endpoints& operator=(const Endpoints&) = delete;
  ~Endpoints() {
    mpfr_clear(&lower_);
    mpfr_clear(&upper_);
  }

  [[nodiscard]] Digits lower(int digits) const { return round(&lower_, digits, MPFR_RNDD); }
  [[nodiscard]] Digits upper(int digits) const { return round(&upper_, digits, MPFR_RNDU); }
  /// Returns the decimal that both endpoints round to, or nullopt if they round differently.
  [[nodiscard]] std::optional<Digits> round_to_nearest(int digits) const {
    Digits low = round(&lower_, digits, MPFR_RNDN);
    if (low != round(&upper_, digits, MPFR_RNDN)) return std::nullopt;
    return low;
  }

 private:
  static Digits round(mpfr_srcptr x, int digits, mpfr_rnd_t direction) {
    if (mpfr_zero_p(x) != 0) return {};
    std::string text(digits + 8, '\0');
    mpfr_exp_t exponent = 0;
    mpfr_get_str(text.data(), &exponent, 10, digits, x, direction);
    const bool negative = text.starts_with('-');
    return {negative, text.substr(negative ? 1 : 0, digits), exponent - 1};
  }

  __mpfr_struct lower_{};
  __mpfr_struct upper_{};
};

long digits_to_bits(int digits) { return 10L * digits / 3 + 32; }

/// Returns the longest rounding to at most `digits` digits that `round` determines, or nullopt.
template <class Round>
std::optional<Digits> find_determined_digits(int digits, const Round& round) {
  for (; digits > 0; digits = digits > 32 ? digits / 2 : digits - 1) {
    if (std::optional<Digits> rounded = round(digits)) return rounded;
  }
  return std::nullopt;
}

/// Formats `bound` rounded away from the interval, whose upper end it is if `is_upper`.
std::string format_bound(const std::optional<Rational>& bound, bool is_upper, int digits) {
  if (!bound) return is_upper ? "inf" : "-inf";
  if (std::string text = to_decimal(*bound, digits); Rational::parse(text) == bound) return text;
  const long precision = digits_to_bits(digits);
  const Endpoints endpoints(Ball(*bound, precision), precision);
  return format_digits(is_upper ? endpoints.upper(digits) : endpoints.lower(digits), digits);
}

/// Describes a real number that is not refinable.
NumberText describe_bounded(const Number& number, int digits) {
  const long precision = digits_to_bits(digits);
  const auto [lower, upper] = compute_bounds(number, precision);
  NumberText text{.decimal = "nan",
                  .exact = std::nullopt,
                  .lower = format_bound(lower, false, digits),
                  .upper = format_bound(upper, true, digits)};
  if (!lower || !upper) return text;
  const Ball ball = hull(Ball(*lower, precision), Ball(*upper, precision));
  const Endpoints endpoints(ball, precision);
  const auto round = [&](int count) { return endpoints.round_to_nearest(count); };
  if (const std::optional<Digits> rounded = find_determined_digits(digits, round)) {
    // The zeros that pad 5.5e2 to 550 would be read as digits.
    text.decimal = format_digits(*rounded, static_cast<int>(rounded->digits.size()));
  } else if (ball.contains_zero() && ldexp(*upper - *lower, precision) < 1) {
    text.decimal = "0";
  }
  return text;
}

NumberText describe_real(const Number& number, int digits) {
  if (!number.is_refinable()) return describe_bounded(number, digits);
  NumberText text;
  if (const Rational* value = number.rational()) {
    text.decimal = to_decimal(*value, digits);
    return text;
  }
  const long initial_precision = digits_to_bits(digits);
  for (long precision = initial_precision;; precision *= 2) {
    const Ball ball = number.enclose(precision);
    const bool is_last_attempt = precision >= initial_precision + Number::max_precision;
    if (!is_last_attempt && ball.accurate_bits() < initial_precision - 32) continue;
    const Endpoints endpoints(ball, precision);
    const auto round = [&](int count) { return endpoints.round_to_nearest(count); };
    std::optional<Digits> rounded = round(digits);
    // Near a rounding boundary the next digit is a 5. Showing it saves a computed value another,
    // much slower pass over its circuit.
    if (!rounded && !number.has_closed_form()) rounded = round(digits + 1);
    if (!rounded && !is_last_attempt) continue;
    // At a rounding boundary or at zero, fewer digits may still be determined.
    if (!rounded) rounded = find_determined_digits(digits - 1, round);
    if (!rounded && !ball.contains_zero()) rounded = round(digits + 1);
    text.decimal = format_digits(rounded.value_or(Digits{}), digits);
    text.lower = format_digits(endpoints.lower(digits + 3), digits + 3);
    text.upper = format_digits(endpoints.upper(digits + 3), digits + 3);
    return text;
  }
}

}  // namespace

std::string to_decimal(const Rational& value, int digits) {
  if (value.is_zero()) return "0";
  const long precision = digits_to_bits(digits);
  std::optional<Digits> rounded =
      Endpoints(Ball(value, precision), precision).round_to_nearest(digits + 3);
  // Exact arithmetic is needed only if the expansion may terminate or tie within `digits` digits.
  if (rounded && !rounded->digits.ends_with("00")) {
    return format_digits(
        Endpoints(Ball(value, precision), precision).round_to_nearest(digits).value(), digits);
  }
  const Rational magnitude = abs(value);
  long exponent = Endpoints(Ball(magnitude, precision), precision).lower(digits).exponent;
  if (magnitude >= pow(Rational(10), exponent + 1)) ++exponent;
  const Rational scaled = magnitude * pow(Rational(10), digits - 1 - exponent);
  Digits result{value.sign() < 0, (scaled + Rational(1, 2)).floor().str(), exponent};
  if (std::ssize(result.digits) > digits) {
    result.digits.pop_back();
    ++result.exponent;
  }
  return format_digits(scaled.is_integer() ? strip_trailing_zeros(result) : result, digits);
}

NumberText describe(const Number& number, int digits) {
  NumberText text;
  if (number.is_symbolic()) {
  } else if (number.is_infinite()) {
    text.decimal = number.str();
  } else if (number.is_real()) {
    text = describe_real(number, digits);
  } else {
    // Complex numbers are printed without bounds, so a component printed as 0 must be tiny.
    const auto format_component = [&](const Number& component) {
      std::string decimal = describe_real(component, digits).decimal.value();
      if (decimal != "0" || component.is_zero()) return decimal;
      const Ball ball = component.enclose(digits_to_bits(digits) + Number::max_precision);
      if (ldexp(ball.upper() - ball.lower(), digits_to_bits(digits)) > 1)
        throw Refusal("the number could not be enclosed");
      return decimal;
    };
    const std::string imaginary = format_component(imaginary_part(number));
    text.decimal = fmt::format("{}{}{}*I", format_component(real_part(number)),
                               imaginary.starts_with('-') ? "" : "+", imaginary);
  }
  if (number.has_closed_form()) text.exact = number.str();
  return text;
}

std::string format_short(const Number& number) {
  constexpr std::size_t max_length = 32;
  const Rational* value = number.rational();
  if (value != nullptr && value->bits() > 128) return to_decimal(*value);
  if (!number.is_refinable() && number.is_real() && !number.is_symbolic()) {
    const NumberText bounds = describe_bounded(number, 9);
    return fmt::format("[{}, {}]", bounds.lower.value(), bounds.upper.value());
  }
  const NumberText text = describe(number);
  return text.exact && (text.exact->size() <= max_length || !text.decimal) ? *text.exact
                                                                           : text.decimal.value();
}

}  // namespace tractate
