#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <tractate/algebra/ball.hpp>
#include <tractate/algebra/complex_rational.hpp>
#include <tractate/base/error.hpp>

namespace tractate {

struct Expression;
struct Parameter;
class RationalFunction;

/// The maximum number of operations in a closed form.
inline constexpr std::uint32_t max_closed_form_size = 4000;

/// Thrown when a closed form exceeds max_closed_form_size. Its value can still be enclosed.
class ClosedFormTooLong : public Refusal {
 public:
  ClosedFormTooLong() : Refusal("the closed form exceeds the limit of 4,000 operations") {}
};

/// The type of exact weights and query results. A Number is a rational, a complex rational, a
/// reduced rational function of parameters, a closed form built from those with pi, log, exp, erfc
/// and powers, or a value that a function encloses to any precision. Only a result may be infinite.
class Number {
 public:
  /// The number of extra bits after which a test for zero or accuracy stops raising the precision.
  static constexpr long max_precision = 4096;
  /// A computed value is first enclosed at this precision, which suffices for most later calls.
  static constexpr long min_computed_precision = 128;

  Number() = default;
  // NOLINTBEGIN(google-explicit-constructor): these are all numbers.
  template <std::integral Integer>
  Number(Integer value) : rational_(value) {}
  Number(Rational value) : rational_(std::move(value)) {}
  Number(ComplexRational value);
  // NOLINTEND(google-explicit-constructor)
  explicit Number(const RationalFunction& function);
  explicit Number(std::shared_ptr<const Expression> expression)
      : expression_(std::move(expression)) {}

  [[nodiscard]] static Number imaginary_unit() { return ComplexRational{0, 1}; }
  [[nodiscard]] static Number pi();
  [[nodiscard]] static Number infinity();
  [[nodiscard]] static Number parameter(const Parameter& parameter);
  /// Returns a value without a closed form. `enclose` must converge to it as `precision` grows,
  /// and is called with at least `min_precision`.
  [[nodiscard]] static Number from_enclosure(std::function<Ball(long precision)> enclose, bool real,
                                             long min_precision = min_computed_precision);
  /// Returns a real value of which nothing is known except that it is in [`lower`, `upper`].
  [[nodiscard]] static Number from_bounds(const Rational& lower, const Rational& upper);

  /// Returns the value if it is rational, and otherwise null.
  [[nodiscard]] const Rational* rational() const { return expression_ ? nullptr : &rational_; }
  /// Returns the value if both of its parts are rational, and otherwise nullopt.
  [[nodiscard]] std::optional<ComplexRational> complex_rational() const;
  /// Returns the expression tree, or null if the value is rational.
  [[nodiscard]] const Expression* expression() const { return expression_.get(); }

  // These tests are syntactic: is_zero is false for log(2) + log(3) - log(6).
  [[nodiscard]] bool is_zero() const { return !expression_ && rational_.is_zero(); }
  [[nodiscard]] bool is_one() const { return !expression_ && rational_.is_one(); }
  [[nodiscard]] bool is_real() const;
  [[nodiscard]] bool is_symbolic() const;
  [[nodiscard]] bool is_infinite() const;
  [[nodiscard]] bool has_closed_form() const;
  /// Returns whether its enclosures converge, which is false if it depends on `from_bounds`.
  [[nodiscard]] bool is_refinable() const;
  friend bool operator==(const Number& a, const Number& b);
  [[nodiscard]] std::uint64_t hash() const;

  /// Returns -1, 0 or 1, or nullopt if the value is symbolic, not known to be real, or cannot be
  /// distinguished from zero.
  [[nodiscard]] std::optional<int> sign() const;
  /// Returns whether the value is nonzero, or nullopt if it is symbolic or that is undecided.
  [[nodiscard]] std::optional<bool> differs_from_zero() const;

  /// Returns an enclosure computed at `precision` bits. Throws an InputError if the value is
  /// symbolic or infinite.
  [[nodiscard]] Ball enclose(long precision) const;
  /// Returns an enclosure with `bits` accurate bits, or the last one within max_precision.
  [[nodiscard]] Ball enclose_accurately(long bits) const;
  /// Returns the real part within a relative error of 2^-52, if it can be distinguished from zero.
  [[nodiscard]] WideFloat approximate() const;
  /// Formats the closed form in the query language. Throws a Refusal if there is none.
  [[nodiscard]] std::string str() const;

  Number& operator+=(const Number& other);
  Number& operator*=(const Number& other);
  friend Number operator+(Number a, const Number& b) { return std::move(a += b); }
  friend Number operator*(Number a, const Number& b) { return std::move(a *= b); }
  friend Number operator-(const Number& a) { return Number(-1) * a; }
  friend Number operator-(const Number& a, const Number& b) { return a + -b; }

 private:
  Rational rational_;
  std::shared_ptr<const Expression> expression_;
};

// These functions throw an InputError outside their domains, or a Refusal if that is undecided.
[[nodiscard]] Number operator/(const Number& a, const Number& b);
/// Unless `exponent` is an integer, `base` must be positive, or zero with a positive `exponent`.
[[nodiscard]] Number pow(const Number& base, const Number& exponent);
[[nodiscard]] Number sqrt(const Number& x);
[[nodiscard]] Number log(const Number& x);
[[nodiscard]] Number exp(const Number& z);
[[nodiscard]] Number erfc(const Number& x);
[[nodiscard]] Number conj(const Number& z);
[[nodiscard]] Number real_part(const Number& z);
[[nodiscard]] Number imaginary_part(const Number& z);

/// Returns whether `x` has at most max_closed_form_size / 4 operations, so that a query can still
/// divide and add it.
[[nodiscard]] bool is_within_size_limit(const Number& x);
/// Returns `x`, as a computed value if it fails is_within_size_limit and has no parameters.
[[nodiscard]] Number limit_closed_form(const Number& x);

}  // namespace tractate
