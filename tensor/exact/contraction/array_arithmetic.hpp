#pragma once

// The two arithmetics in which layers are contracted: doubles with a priori error bounds, and Arb's
// balls. They have the same interface, so the contraction is written once.

#include <tractate/algebra/dense/enclosed_array.hpp>
#include <tractate/algebra/number.hpp>

namespace tractate::tensor {

/// Converts to and from arrays of doubles or double-doubles.
struct DoubleArithmetic {
  using Array = dense::EnclosedArray;

  bool is_double_double = false;

  /// Returns the precision, in bits, at which the arguments of `from_balls` should be computed.
  [[nodiscard]] long precision() const { return is_double_double ? 160 : 96; }

  /// Returns the `rows` of `matrix`, taking every `step`-th column.
  [[nodiscard]] Array from_floats(dense::View<const float> matrix,
                                  std::span<const std::uint32_t> rows, std::size_t step) const {
    return Array::from_floats(matrix, rows, step, is_double_double);
  }
  /// Returns the real parts of `balls`. Throws a Refusal if one is not finite, or is beyond
  /// 2^±2^40.
  [[nodiscard]] Array from_balls(std::span<const Ball> balls) const;
  /// Returns `numbers`, which must be real and have no parameters.
  [[nodiscard]] Array from_numbers(std::span<const Number> numbers) const;
  [[nodiscard]] Ball to_ball(const Array& array, std::size_t index) const;
};

/// Real balls with a common denominator. At `BallArithmetic::exact_precision`, the denominator
/// keeps every ball a dyadic rational of radius zero, so that no fraction is reduced before the
/// end.
class BallArray {
 public:
  BallArray() = default;
  BallArray(std::size_t size, long bits, Rational common_denominator = 1);
  BallArray(const BallArray& other);
  BallArray(BallArray&& other) noexcept = default;
  BallArray& operator=(BallArray other) noexcept;
  ~BallArray();

  [[nodiscard]] std::size_t size() const { return values_.size(); }
  arb_struct* operator[](std::size_t index) { return &values_[index]; }
  const arb_struct* operator[](std::size_t index) const { return &values_[index]; }

  long precision = 0;
  Rational denominator = 1;

 private:
  std::vector<arb_struct> values_;
};

// These have the contracts of the functions on dense::EnclosedArray.
[[nodiscard]] BallArray multiply(const BallArray& x, const BallArray& w,
                                 const dense::ModeProduct& shape);
[[nodiscard]] BallArray multiply(const BallArray& a, const BallArray& b,
                                 const dense::RowProducts& shape);
[[nodiscard]] BallArray concatenate(std::vector<BallArray> arrays);
[[nodiscard]] BallArray select_columns(const BallArray& a, std::size_t width,
                                       std::span<const std::uint32_t> columns);

/// Converts to and from arrays of balls. Its methods have the contracts of DoubleArithmetic's.
struct BallArithmetic {
  using Array = BallArray;
  /// The precision at which nothing is rounded. All numbers must then be rational.
  static constexpr long exact_precision = 1L << 30;

  long bits = 0;

  [[nodiscard]] long precision() const { return bits; }
  [[nodiscard]] Array from_floats(dense::View<const float> matrix,
                                  std::span<const std::uint32_t> rows, std::size_t step) const;
  [[nodiscard]] Array from_balls(std::span<const Ball> balls) const;
  [[nodiscard]] Array from_numbers(std::span<const Number> numbers) const;
  /// Requires that `bits` is not `exact_precision`.
  [[nodiscard]] Ball to_ball(const Array& array, std::size_t index) const;
  /// Requires that `bits` is `exact_precision`. Throws a Refusal if the entry needed more bits.
  [[nodiscard]] static Rational to_rational(const Array& array, std::size_t index);
};

/// Returns `value` as a ball of radius zero, whose later operations round to `precision` bits.
[[nodiscard]] Ball make_exact_ball(double value, long precision);

}  // namespace tractate::tensor
