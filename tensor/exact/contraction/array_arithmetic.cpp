#include <tractate/tensor/exact/contraction/array_arithmetic.hpp>

#include <cmath>

#include <tractate/base/interrupt.hpp>

namespace tractate::tensor {
namespace {

using dense::EnclosedArray;

/// Exponents are added across layers, so this limit keeps 2^22 layers within 64 bits.
constexpr long max_array_exponent = 1L << 40;

/// Returns an upper bound on the absolute value of the real part of `ball`, of at least 2^-1000
/// unless it is zero.
double bound_magnitude(const Ball& ball) {
  mag_struct bound;
  mag_init(&bound);
  arb_get_mag(&bound, acb_realref(ball.raw()));
  const double result = mag_get_d(&bound);
  mag_clear(&bound);
  return result;
}

/// Returns the smallest e such that the real parts of `balls` are at most 2^e in magnitude, or
/// nullopt if all are zero. A lower e is raised to -`max_array_exponent`.
std::optional<long> find_common_exponent(std::span<const Ball> balls) {
  std::optional<long> exponent;
  for (const Ball& ball : balls) {
    const arb_struct* x = acb_realref(ball.raw());
    if (arb_is_zero(x) != 0) continue;
    arf_struct radius;
    arf_init_set_mag_shallow(&radius, arb_radref(x));
    const long bound =
        std::max(arf_abs_bound_lt_2exp_si(arb_midref(x)), arf_abs_bound_lt_2exp_si(&radius));
    if (arb_is_finite(x) == 0 || bound > max_array_exponent)
      throw Refusal("the value of an input layer exceeds the limit of 2^(2^40)");
    exponent = std::max(exponent.value_or(-max_array_exponent), bound + 1);
  }
  return exponent;
}

/// Rounds the real part of `x` to a double, and subtracts that from `x` exactly.
double extract_double(Ball& x) {
  arb_struct* real = acb_realref(x.raw());
  if (arf_cmpabs_2exp_si(arb_midref(real), -900) < 0) return 0;
  const double rounded = arf_get_d(arb_midref(real), ARF_RND_NEAR);
  arf_struct head;
  arf_init(&head);
  arf_set_d(&head, rounded);
  arf_sub(arb_midref(real), arb_midref(real), &head, ARF_PREC_EXACT, ARF_RND_NEAR);
  arf_clear(&head);
  return rounded;
}

}  // namespace

Ball make_exact_ball(double value, long precision) {
  Ball ball;
  ball.set_precision(precision);
  acb_set_d(ball.raw(), value);
  return ball;
}

EnclosedArray DoubleArithmetic::from_balls(std::span<const Ball> balls) const {
  const std::optional<long> exponent = find_common_exponent(balls);
  EnclosedArray array{.high = AlignedVector<double>(balls.size()),
                      .low = AlignedVector<double>(is_double_double ? balls.size() : 0),
                      .exponent = exponent.value_or(0),
                      .max_magnitude = exponent ? 1.0 : 0.0,
                      .is_double_double = is_double_double};
  // The error of a wider ball becomes its radius, so that it does not widen the other entries.
  const double max_relative_error = is_double_double ? 0x1p-100 : 0x1p-50;
  Ball remainder;
  for (std::size_t i = 0; i < balls.size(); ++i) {
    acb_mul_2exp_si(remainder.raw(), balls[i].raw(), -array.exponent);
    if (arf_cmpabs_d(arb_midref(acb_realref(remainder.raw())), EnclosedArray::min_magnitude) >= 0) {
      array.high[i] = extract_double(remainder);
      if (is_double_double) array.low[i] = extract_double(remainder);
    }
    array.is_nonnegative = array.is_nonnegative && array.high[i] >= 0;
    const double error = bound_magnitude(remainder);
    if (error == 0) continue;
    if (error <= max_relative_error * std::abs(array.high[i])) {
      const double ratio = std::nextafter(error / std::abs(array.high[i]), 1.0);
      array.relative_error =
          std::max({array.relative_error, ratio, EnclosedArray::min_relative_error});
    } else if (error <= 2 * EnclosedArray::min_magnitude) {
      array.absolute_error = 2 * EnclosedArray::min_magnitude;
    } else {
      array.radius.resize(balls.size());
      array.radius[i] = error;
    }
  }
  return array;
}

EnclosedArray DoubleArithmetic::from_numbers(std::span<const Number> numbers) const {
  constexpr long max_float_integer = 1 << 24;
  std::vector<float> integers;
  for (const Number& number : numbers) {
    const std::optional<long> value =
        number.rational() ? number.rational()->to_long() : std::nullopt;
    if (!value || *value > max_float_integer || *value < -max_float_integer) break;
    integers.push_back(static_cast<float>(*value));
  }
  if (integers.size() == numbers.size())
    return from_floats({integers.data(), 1, integers.size()}, std::array{0U}, 1);
  std::vector<Ball> balls;
  for (const Number& number : numbers) balls.push_back(number.enclose(precision()));
  return from_balls(balls);
}

Ball DoubleArithmetic::to_ball(const EnclosedArray& array, std::size_t index) const {
  const auto convert = [&](double x) { return make_exact_ball(x, precision()); };
  const Ball error = convert(array.relative_error) * convert(std::abs(array.high[index])) +
                     convert(array.absolute_error) +
                     convert(array.radius.empty() ? 0 : array.radius[index]);
  Ball ball = convert(array.high[index]) + convert(array.low.empty() ? 0 : array.low[index]);
  arb_add_error(acb_realref(ball.raw()), acb_realref(error.raw()));
  acb_mul_2exp_si(ball.raw(), ball.raw(), array.exponent);
  return ball;
}

BallArray::BallArray(std::size_t size, long bits, Rational common_denominator)
    : precision(bits), denominator(std::move(common_denominator)), values_(size) {
  for (arb_struct& value : values_) arb_init(&value);
}

BallArray::BallArray(const BallArray& other)
    : BallArray(other.size(), other.precision, other.denominator) {
  for (std::size_t i = 0; i < size(); ++i) arb_set(&values_[i], other[i]);
}

BallArray& BallArray::operator=(BallArray other) noexcept {
  precision = other.precision;
  denominator = std::move(other.denominator);
  values_.swap(other.values_);
  return *this;
}

BallArray::~BallArray() {
  for (arb_struct& value : values_) arb_clear(&value);
}

BallArray multiply(const BallArray& x, const BallArray& w, const dense::ModeProduct& shape) {
  const auto [outer, depth, width, inner] = shape;
  BallArray result(outer * width * inner, x.precision, x.denominator * w.denominator);
  for (std::size_t index = 0; index < result.size(); ++index) {
    check_interrupt();
    const std::size_t start = index / (width * inner) * depth * inner + index % inner;
    arb_dot(result[index], nullptr, 0, x[start], static_cast<long>(inner), w[index / inner % width],
            static_cast<long>(width), static_cast<long>(depth), result.precision);
  }
  return result;
}

BallArray multiply(const BallArray& a, const BallArray& b, const dense::RowProducts& shape) {
  const std::size_t width = shape.width;
  BallArray result(shape.row_count * width, a.precision, a.denominator * b.denominator);
  for (const auto [target, left, right] : shape.terms) {
    check_interrupt();
    for (std::size_t j = 0; j < width; ++j) {
      arb_addmul(result[target * width + j], a[left * width + j],
                 b[shape.is_scalar ? right : right * width + j], result.precision);
    }
  }
  return result;
}

BallArray concatenate(std::vector<BallArray> arrays) {
  std::size_t size = 0;
  Rational denominator = 1;
  for (const BallArray& array : arrays) {
    size += array.size();
    denominator = lcm(denominator, array.denominator);
  }
  BallArray result(size, arrays[0].precision, denominator);
  for (std::size_t end = 0; const BallArray& array : arrays) {
    const Rational factor = denominator / array.denominator;
    for (std::size_t i = 0; i < array.size(); ++i)
      arb_mul_fmpz(result[end++], array[i], fmpq_numref(factor.raw()), result.precision);
  }
  return result;
}

BallArray select_columns(const BallArray& a, std::size_t width,
                         std::span<const std::uint32_t> columns) {
  BallArray result(a.size() / width * columns.size(), a.precision, a.denominator);
  for (std::size_t start = 0, i = 0; start < a.size(); start += width) {
    for (const std::uint32_t column : columns) arb_set(result[i++], a[start + column]);
  }
  return result;
}

BallArray BallArithmetic::from_floats(dense::View<const float> matrix,
                                      std::span<const std::uint32_t> rows, std::size_t step) const {
  BallArray array(rows.size() * ((matrix.column_count + step - 1) / step), bits);
  for (std::size_t i = 0; const std::uint32_t row : rows) {
    for (std::size_t j = 0; j < matrix.column_count; j += step)
      arb_set_d(array[i++], matrix(row, j));
  }
  return array;
}

BallArray BallArithmetic::from_balls(std::span<const Ball> balls) const {
  BallArray array(balls.size(), bits);
  for (std::size_t i = 0; i < balls.size(); ++i) arb_set(array[i], acb_realref(balls[i].raw()));
  return array;
}

BallArray BallArithmetic::from_numbers(std::span<const Number> numbers) const {
  BallArray array(numbers.size(), bits);
  for (std::size_t i = 0; i < numbers.size() && bits == exact_precision; ++i)
    array.denominator = lcm(array.denominator, numbers[i].rational()->denominator());
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const Number scaled = array.denominator * numbers[i];
    if (scaled.rational() != nullptr && scaled.rational()->is_integer()) {
      arb_set_fmpz(array[i], fmpq_numref(scaled.rational()->raw()));
    } else {
      arb_set(array[i], acb_realref(scaled.enclose(bits).raw()));
    }
  }
  return array;
}

Ball BallArithmetic::to_ball(const BallArray& array, std::size_t index) const {
  assert(array.denominator.is_one());
  Ball ball;
  ball.set_precision(bits);
  acb_set_arb(ball.raw(), array[index]);
  return ball;
}

Rational BallArithmetic::to_rational(const BallArray& array, std::size_t index) {
  if (arb_is_exact(array[index]) == 0)
    throw Refusal("an exact value exceeds the limit of 2^30 bits");
  Rational value;
  arf_get_fmpq(value.raw(), arb_midref(array[index]));
  return value / array.denominator;
}

}  // namespace tractate::tensor
