// The a priori error bounds of products. The bounds are themselves computed in doubles, and
// `safety_factor` covers their rounding.

#include <tractate/algebra/dense/enclosed_array.hpp>

#include <cmath>

#include <tractate/algebra/dense/enclosure_kernels.hpp>

namespace tractate::dense {
namespace {

constexpr double unit_roundoff = 0x1p-53;
/// It exceeds the relative error of a sum of 2 `max_term_count` non-negative products many times.
constexpr double safety_factor = 1 + 0x1p-19;

Planes<const double> get_planes(const EnclosedArray& array) {
  return {array.high.data(), array.low.empty() ? nullptr : array.low.data()};
}

/// Returns γ such that a computed sum of `term_count` products errs by at most γ Σ |a| |b|.
double bound_summation_error(std::size_t term_count, bool is_double_double) {
  assert(term_count <= EnclosedArray::max_term_count);
  const auto n = static_cast<double>(term_count);
  return is_double_double ? 5 * (n + 2) * (n + 2) * unit_roundoff * unit_roundoff
                          : n * unit_roundoff;
}

/// Returns the smallest exponent at which every magnitude of the nonzero `array` is below 1.
std::int64_t get_normal_exponent(const EnclosedArray& array) {
  return array.exponent + std::ilogb(array.max_magnitude) + 1;
}

/// Expresses the nonzero `array` with `exponent`, which must be at least its normal exponent.
void set_exponent(EnclosedArray& array, std::int64_t exponent) {
  // A smaller scale would be subnormal. This one also flushes every entry, so the bounds hold.
  constexpr std::int64_t min_shift = -1000;
  const double scale =
      std::ldexp(1.0, static_cast<int>(std::max(array.exponent - exponent, min_shift)));
  if (array.absolute_error > 0)
    array.absolute_error = std::max(array.absolute_error * scale, EnclosedArray::min_error);
  if (scale_planes(array, scale)) {
    array.absolute_error = safety_factor * (array.absolute_error + EnclosedArray::min_magnitude *
                                                                       (1 + array.relative_error));
  }
  array.exponent = exponent;
  array.max_magnitude = std::max(1.0, array.absolute_error);
}

/// Sets the range of a new `array`, and scales its largest magnitude into [1/2, 1).
void normalize(EnclosedArray& array) {
  const Range range = find_range(array.high);
  array.is_nonnegative = range.min == 0;
  array.max_magnitude =
      std::max({range.max, -range.min, find_range(array.radius).max, array.absolute_error});
  if (array.max_magnitude > 0) set_exponent(array, get_normal_exponent(array));
}

/// Returns an upper bound on `weight` |high| plus the error, for each entry of `array`.
AlignedVector<double> bound_error_plus_magnitude(const EnclosedArray& array, double weight) {
  return combine_magnitudes(array, safety_factor * (weight + array.relative_error), safety_factor,
                            safety_factor * array.absolute_error);
}

/// Returns the bilinear map `shape` of `a` and `b`. It has `size` entries, each of which is a sum
/// of at most `term_count` products.
template <class Shape>
EnclosedArray apply_bilinear(const EnclosedArray& a, const EnclosedArray& b, const Shape& shape,
                             std::size_t size, std::size_t term_count) {
  assert(a.is_double_double == b.is_double_double);
  const bool is_double_double = a.is_double_double;
  EnclosedArray result{.high = AlignedVector<double>(size),
                       .low = AlignedVector<double>(is_double_double ? size : 0),
                       .exponent = a.exponent + b.exponent,
                       .is_double_double = is_double_double};
  if (is_double_double && !(a.is_nonnegative && b.is_nonnegative)) {
    accumulate(result.high.data(), combine_magnitudes(a, 1, 0, 0).data(),
               combine_magnitudes(b, 1, 0, 0).data(), shape);
  } else {
    accumulate(result.high.data(), a.high.data(), b.high.data(), shape);
  }
  if (is_double_double)
    compute_compensated({result.high.data(), result.low.data()}, get_planes(a), get_planes(b),
                        shape);

  const double rounding = bound_summation_error(term_count, is_double_double);
  const bool can_cancel = term_count > 1 && !(a.is_nonnegative && b.is_nonnegative);
  if (!can_cancel && a.radius.empty() && b.radius.empty()) {
    result.relative_error = safety_factor * (rounding + a.relative_error + b.relative_error +
                                             a.relative_error * b.relative_error);
    result.absolute_error = safety_factor * static_cast<double>(term_count) *
                            (a.absolute_error * b.max_magnitude * (1 + b.relative_error) +
                             b.absolute_error * a.max_magnitude * (1 + a.relative_error) +
                             a.absolute_error * b.absolute_error);
  } else {
    // The radius is (γ |a| + error(a)) (|b| + error(b)) + |a| error(b).
    result.radius.resize(size);
    const auto add_to_radius = [&](const AlignedVector<double>& x, const AlignedVector<double>& y) {
      accumulate(result.radius.data(), x.data(), y.data(), shape);
    };
    if (!a.is_exact() || b.is_exact())
      add_to_radius(bound_error_plus_magnitude(a, rounding), bound_error_plus_magnitude(b, 1));
    if (!b.is_exact())
      add_to_radius(combine_magnitudes(a, 1, 0, 0),
                    bound_error_plus_magnitude(b, a.is_exact() ? rounding : 0));
  }
  normalize(result);
  return result;
}

}  // namespace

EnclosedArray EnclosedArray::from_floats(View<const float> matrix,
                                         std::span<const std::uint32_t> rows, std::size_t step,
                                         bool is_double_double) {
  const std::size_t width = (matrix.column_count + step - 1) / step;
  EnclosedArray result{.high = AlignedVector<double>(rows.size() * width),
                       .is_double_double = is_double_double};
  std::vector<float> packed(step == 1 ? 0 : width);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (std::size_t j = 0; j < packed.size(); ++j) packed[j] = matrix(rows[i], j * step);
    const Range range =
        convert_floats(step == 1 ? matrix[rows[i]] : packed, &result.high[i * width]);
    result.is_nonnegative = result.is_nonnegative && range.min == 0;
    result.max_magnitude = std::max({result.max_magnitude, range.max, -range.min});
  }
  return result;
}

EnclosedArray multiply(const EnclosedArray& x, const EnclosedArray& w, const ModeProduct& shape) {
  assert(x.size() == shape.outer * shape.depth * shape.inner);
  assert(w.size() == shape.depth * shape.width);
  return apply_bilinear(x, w, shape, shape.outer * shape.width * shape.inner, shape.depth);
}

EnclosedArray multiply(const EnclosedArray& a, const EnclosedArray& b, const RowProducts& shape) {
  std::vector<std::size_t> term_counts(shape.row_count);
  for (const RowProducts::Term& term : shape.terms) ++term_counts[term.target];
  return apply_bilinear(a, b, shape, shape.row_count * shape.width, std::ranges::max(term_counts));
}

EnclosedArray concatenate(std::vector<EnclosedArray> arrays) {
  EnclosedArray result{.is_double_double = arrays[0].is_double_double};
  bool has_radius = false;
  for (const EnclosedArray& array : arrays) {
    has_radius = has_radius || !array.radius.empty();
    if (array.max_magnitude == 0) continue;
    const std::int64_t exponent = get_normal_exponent(array);
    result.exponent = result.max_magnitude > 0 ? std::max(result.exponent, exponent) : exponent;
    result.max_magnitude = 1;
  }
  for (EnclosedArray& array : arrays) {
    if (array.max_magnitude > 0) set_exponent(array, result.exponent);
    if (result.is_double_double) array.low.resize(array.size());
    if (has_radius) array.radius.resize(array.size());
    result.high.append_range(array.high);
    result.low.append_range(array.low);
    result.radius.append_range(array.radius);
    result.relative_error = std::max(result.relative_error, array.relative_error);
    result.absolute_error = std::max(result.absolute_error, array.absolute_error);
    result.max_magnitude = std::max(result.max_magnitude, array.max_magnitude);
    result.is_nonnegative = result.is_nonnegative && array.is_nonnegative;
  }
  // Scaling may have rounded a subnormal low part.
  result.relative_error =
      safety_factor * std::max(result.relative_error, EnclosedArray::min_relative_error);
  return result;
}

EnclosedArray select_columns(const EnclosedArray& a, std::size_t width,
                             std::span<const std::uint32_t> columns) {
  const auto select = [&](const AlignedVector<double>& plane) {
    AlignedVector<double> selected(plane.size() / width * columns.size());
    for (std::size_t start = 0, i = 0; start < plane.size(); start += width) {
      for (const std::uint32_t column : columns) selected[i++] = plane[start + column];
    }
    return selected;
  };
  return {select(a.high),   select(a.low),   select(a.radius), a.exponent,        a.relative_error,
          a.absolute_error, a.max_magnitude, a.is_nonnegative, a.is_double_double};
}

}  // namespace tractate::dense
