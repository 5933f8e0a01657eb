#pragma once

// The SIMD loops of EnclosedArray. They round, and leave the error bounds to their caller.

#include <tractate/algebra/dense/enclosed_array.hpp>

namespace tractate::dense {

/// Refers to doubles, or to double-doubles if `low` is not null.
template <class T>
struct Planes {
  T* high;
  T* low = nullptr;

  [[nodiscard]] Planes advance(std::size_t count) const {
    return {high + count, low == nullptr ? nullptr : low + count};
  }
};

/// The smallest and the largest of some numbers and zero.
struct Range {
  double min = 0;
  double max = 0;
};

// These add a product to `target`.
void accumulate(double* target, const double* x, const double* w, const ModeProduct& shape);
void accumulate(double* target, const double* a, const double* b, const RowProducts& shape);

// These compute a product in double-double. Before the call, `target.high` must hold the product of
// the absolute values, as `accumulate` computes it.
void compute_compensated(Planes<double> target, Planes<const double> x, Planes<const double> w,
                         const ModeProduct& shape);
void compute_compensated(Planes<double> target, Planes<const double> a, Planes<const double> b,
                         const RowProducts& shape);

/// Copies `source` to `target`, and returns the range of its values.
Range convert_floats(std::span<const float> source, double* target);
[[nodiscard]] Range find_range(std::span<const double> values);

/// Multiplies the planes of `array` by `scale`, a power of two. It sets the entries that fall below
/// `EnclosedArray::min_magnitude` to zero, and returns whether any of those was nonzero.
bool scale_planes(EnclosedArray& array, double scale);

/// Returns `magnitude_weight` |high| + `radius_weight` radius + `constant` for each entry.
[[nodiscard]] AlignedVector<double> combine_magnitudes(const EnclosedArray& array,
                                                       double magnitude_weight,
                                                       double radius_weight, double constant);

}  // namespace tractate::dense
