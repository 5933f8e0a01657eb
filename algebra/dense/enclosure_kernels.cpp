// Highway compiles the first half of this file once for each instruction set.

#include <tractate/algebra/dense/enclosure_kernels.hpp>

#include <array>
#include <cmath>
#include <ranges>

#include <tractate/algebra/dense/kernels.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tractate/algebra/dense/enclosure_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tractate::dense::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Calls `body(d, i)` for whole vectors of the indices below `count`, and then for single lanes.
template <class Body>
HWY_INLINE void for_each_vector(std::size_t count, Body body) {
  constexpr hn::ScalableTag<double> d;
  constexpr std::size_t lanes = hn::MaxLanes(d);
  std::size_t i = 0;
  for (; i + lanes <= count; i += lanes) body(d, i);
  for (; i < count; ++i) body(hn::CappedTag<double, 1>(), i);
}

/// Returns a b + c with one rounding.
template <class D, class V = hn::Vec<D>>
HWY_INLINE V fuse_multiply_add([[maybe_unused]] D d, V a, V b, V c) {
#if HWY_NATIVE_FMA
  return hn::MulAdd(a, b, c);
#else
  // On this instruction set, MulAdd rounds the product.
  std::array<std::array<double, hn::MaxLanes(D())>, 3> lanes{};
  hn::StoreU(a, d, lanes[0].data());
  hn::StoreU(b, d, lanes[1].data());
  hn::StoreU(c, d, lanes[2].data());
  for (std::size_t i = 0; i < lanes[0].size(); ++i)
    lanes[0][i] = std::fma(lanes[0][i], lanes[1][i], lanes[2][i]);
  return hn::LoadU(d, lanes[0].data());
#endif
}

/// A vector of double-doubles. Its low part is zero unless `HasLow`.
template <class D, bool HasLow>
struct Operand {
  hn::Vec<D> high;
  hn::Vec<D> low;

  HWY_INLINE static Operand load(Planes<const double> source, std::size_t i) {
    return {hn::LoadU(D(), source.high + i),
            HasLow ? hn::LoadU(D(), source.low + i) : hn::Zero(D())};
  }
  HWY_INLINE static Operand broadcast(Planes<const double> source, std::size_t i) {
    return {hn::Set(D(), source.high[i]), hn::Set(D(), HasLow ? source.low[i] : 0)};
  }
};

/// A vector of sums of products in double-double. `biased` starts at an offset that exceeds every
/// partial sum several times, so the difference of two successive values is exact.
template <class D>
struct BiasedSum {
  hn::Vec<D> biased;
  hn::Vec<D> correction;

  template <bool AHasLow, bool BHasLow>
  HWY_INLINE void add_product(const Operand<D, AHasLow>& a, const Operand<D, BHasLow>& b) {
    const auto next = fuse_multiply_add(D(), a.high, b.high, biased);
    auto error = fuse_multiply_add(D(), a.high, b.high, biased - next);
    if constexpr (AHasLow) error = hn::MulAdd(a.low, b.high, error);
    if constexpr (BHasLow) error = hn::MulAdd(a.high, b.low, error);
    biased = next;
    correction = correction + error;
  }

  /// Removes `offset`, and stores the sum as its rounded value and exact error (Knuth's TwoSum).
  HWY_INLINE void store(hn::Vec<D> offset, Planes<double> target, std::size_t i) const {
    const auto head = biased - offset;
    const auto sum = head + correction;
    const auto rounded_correction = sum - head;
    hn::StoreU(sum, D(), target.high + i);
    hn::StoreU((head - (sum - rounded_correction)) + (correction - rounded_correction), D(),
               target.low + i);
  }
};

/// Returns the offset of a BiasedSum, given Σ |a| |b| at `magnitude`.
template <class D>
HWY_INLINE hn::Vec<D> load_offset(D d, const double* magnitude) {
  return hn::LoadU(d, magnitude) * hn::Set(d, 4);
}

/// The product A B in double-double. Entry (i, k) of A is at i `row_stride` + k `depth_stride`, and
/// `target` and B have rows of `width` entries.
struct CompensatedProduct {
  Planes<double> target;
  Planes<const double> a;
  Planes<const double> b;
  std::size_t row_count;
  std::size_t depth;
  std::size_t width;
  std::size_t row_stride;
  std::size_t depth_stride;

  /// Keeps `Rows` vectors of sums in registers, from row `i` and column `j`.
  template <std::size_t Rows, bool AHasLow, bool BHasLow, class D>
  HWY_INLINE void compute_tile(D d, std::size_t i, std::size_t j) const {
    std::array<BiasedSum<D>, Rows> sums;
#pragma GCC unroll 4
    for (std::size_t r = 0; r < Rows; ++r)
      sums[r] = {load_offset(d, target.high + (i + r) * width + j), hn::Zero(d)};
    for (std::size_t k = 0; k < depth; ++k) {
      const auto right = Operand<D, BHasLow>::load(b, k * width + j);
#pragma GCC unroll 4
      for (std::size_t r = 0; r < Rows; ++r)
        sums[r].add_product(
            Operand<D, AHasLow>::broadcast(a, (i + r) * row_stride + k * depth_stride), right);
    }
#pragma GCC unroll 4
    for (std::size_t r = 0; r < Rows; ++r) {
      const std::size_t index = (i + r) * width + j;
      sums[r].store(load_offset(d, target.high + index), target, index);
    }
  }

  template <bool AHasLow, bool BHasLow>
  HWY_NOINLINE void compute() const {
    const CompensatedProduct copy = *this;  // Stores to `target` cannot alias a local copy.
    for_each_vector(width, [&copy](auto d, std::size_t j) HWY_ATTR {
      std::size_t i = 0;
      for (; i + 4 <= copy.row_count; i += 4) copy.compute_tile<4, AHasLow, BHasLow>(d, i, j);
      for (; i < copy.row_count; ++i) copy.compute_tile<1, AHasLow, BHasLow>(d, i, j);
    });
  }

  void run() const {
    if (a.low == nullptr)
      return b.low == nullptr ? compute<false, false>() : compute<false, true>();
    b.low == nullptr ? compute<true, false>() : compute<true, true>();
  }
};

void compensate_mode_product(Planes<double> target, Planes<const double> x, Planes<const double> w,
                             const ModeProduct& shape) {
  const auto [outer, depth, width, inner] = shape;
  if (inner == 1) return CompensatedProduct{target, x, w, outer, depth, width, depth, 1}.run();
  for (std::size_t o = 0; o < outer; ++o) {
    CompensatedProduct{target.advance(o * width * inner),
                       w,
                       x.advance(o * depth * inner),
                       width,
                       depth,
                       inner,
                       1,
                       width}
        .run();
  }
}

void compensate_row_products(Planes<double> target, Planes<const double> a, Planes<const double> b,
                             const RowProducts& shape) {
  const std::size_t width = shape.width;
  const bool is_scalar = shape.is_scalar;
  const auto has_same_target = [](const auto& x, const auto& y) { return x.target == y.target; };
  for (const auto terms : shape.terms | std::views::chunk_by(has_same_target)) {
    for_each_vector(width, [&]<class D>(D d, std::size_t j) HWY_ATTR {
      const auto load = [d](const double* plane, std::size_t i, bool is_broadcast) HWY_ATTR {
        return plane == nullptr ? hn::Zero(d)
               : is_broadcast   ? hn::Set(d, plane[i])
                                : hn::LoadU(d, plane + i);
      };
      const std::size_t index = terms[0].target * width + j;
      const auto offset = load_offset(d, target.high + index);
      BiasedSum<D> sum{offset, hn::Zero(d)};
      for (const RowProducts::Term& term : terms) {
        const std::size_t left = term.left * width + j;
        const std::size_t right = is_scalar ? term.right : term.right * width + j;
        sum.add_product(
            Operand<D, true>{load(a.high, left, false), load(a.low, left, false)},
            Operand<D, true>{load(b.high, right, is_scalar), load(b.low, right, is_scalar)});
      }
      sum.store(offset, target, index);
    });
  }
}

void accumulate_rows(double* target, const double* a, const double* b, const RowProducts& shape) {
  const std::size_t width = shape.width;
  const bool is_scalar = shape.is_scalar;
  for (const RowProducts::Term& term : shape.terms) {
    double* const sum = target + term.target * width;
    const double* const left = a + term.left * width;
    const double* const right = b + (is_scalar ? term.right : term.right * width);
    for_each_vector(width, [=](auto d, std::size_t j) HWY_ATTR {
      const auto factor = is_scalar ? hn::Set(d, *right) : hn::LoadU(d, right + j);
      hn::StoreU(hn::MulAdd(hn::LoadU(d, left + j), factor, hn::LoadU(d, sum + j)), d, sum + j);
    });
  }
}

/// Returns the range of the `count` values whose vectors `load(d, i)` returns.
template <class Load>
HWY_INLINE Range reduce_range(std::size_t count, Load load) {
  constexpr hn::ScalableTag<double> d;
  constexpr std::size_t lanes = hn::MaxLanes(d);
  auto min = hn::Zero(d);
  auto max = hn::Zero(d);
  std::size_t i = 0;
  for (; i + 2 * lanes <= count; i += 2 * lanes) {
    const auto first = load(d, i);
    const auto second = load(d, i + lanes);
    min = hn::Min(min, hn::Min(first, second));
    max = hn::Max(max, hn::Max(first, second));
  }
  Range range{hn::GetLane(hn::MinOfLanes(d, min)), hn::GetLane(hn::MaxOfLanes(d, max))};
  for (; i < count; ++i) {
    const double x = hn::GetLane(load(hn::CappedTag<double, 1>(), i));
    range = {std::min(range.min, x), std::max(range.max, x)};
  }
  return range;
}

Range convert_floats(std::span<const float> source, double* target) {
  return reduce_range(source.size(), [=]<class D>(D d, std::size_t i) HWY_ATTR {
    const auto x = hn::PromoteTo(d, hn::LoadU(hn::Rebind<float, D>(), source.data() + i));
    hn::StoreU(x, d, target + i);
    return x;
  });
}

Range find_range(std::span<const double> values) {
  return reduce_range(values.size(), [=](auto d, std::size_t i)
                                         HWY_ATTR { return hn::LoadU(d, values.data() + i); });
}

bool scale_planes(EnclosedArray& array, double scale) {
  const Planes<double> values{array.high.data(), array.low.empty() ? nullptr : array.low.data()};
  double* const radius = array.radius.data();
  for_each_vector(array.radius.size(), [=](auto d, std::size_t i) HWY_ATTR {
    const auto r = hn::LoadU(d, radius + i);
    const auto scaled = hn::Max(r * hn::Set(d, scale), hn::Set(d, EnclosedArray::min_error));
    hn::StoreU(hn::IfThenElseZero(r > hn::Zero(d), scaled), d, radius + i);
  });
  const Range flushed = reduce_range(array.size(), [=](auto d, std::size_t i) HWY_ATTR {
    const auto high = hn::LoadU(d, values.high + i);
    const auto scaled = high * hn::Set(d, scale);
    const auto is_tiny = hn::Abs(scaled) < hn::Set(d, EnclosedArray::min_magnitude);
    hn::StoreU(hn::IfThenZeroElse(is_tiny, scaled), d, values.high + i);
    if (values.low != nullptr) {
      const auto low = hn::LoadU(d, values.low + i) * hn::Set(d, scale);
      hn::StoreU(hn::IfThenZeroElse(is_tiny, low), d, values.low + i);
    }
    return hn::IfThenElseZero(is_tiny, high);
  });
  return flushed.min != flushed.max;
}

void combine_magnitudes(double* target, const EnclosedArray& array, double magnitude_weight,
                        double radius_weight, double constant) {
  const double* const high = array.high.data();
  const double* const radius = array.radius.empty() ? nullptr : array.radius.data();
  for_each_vector(array.size(), [=](auto d, std::size_t i) HWY_ATTR {
    auto sum = hn::MulAdd(hn::Abs(hn::LoadU(d, high + i)), hn::Set(d, magnitude_weight),
                          hn::Set(d, constant));
    if (radius != nullptr)
      sum = hn::MulAdd(hn::LoadU(d, radius + i), hn::Set(d, radius_weight), sum);
    hn::StoreU(sum, d, target + i);
  });
}

}  // namespace
}  // namespace tractate::dense::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tractate::dense {

HWY_EXPORT(compensate_mode_product);
HWY_EXPORT(compensate_row_products);
HWY_EXPORT(accumulate_rows);
HWY_EXPORT(convert_floats);
HWY_EXPORT(find_range);
HWY_EXPORT(scale_planes);
HWY_EXPORT(combine_magnitudes);

void accumulate(double* target, const double* x, const double* w, const ModeProduct& shape) {
  const auto [outer, depth, width, inner] = shape;
  const View<const double> matrix{w, depth, width};
  if (inner == 1) return add_product({target, outer, width}, {x, outer, depth}, matrix);
  for (std::size_t o = 0; o < outer; ++o) {
    add_transposed_product({target + o * width * inner, width, inner}, matrix,
                           {x + o * depth * inner, depth, inner});
  }
}

void accumulate(double* target, const double* a, const double* b, const RowProducts& shape) {
  HWY_DYNAMIC_DISPATCH(accumulate_rows)(target, a, b, shape);
}

void compute_compensated(Planes<double> target, Planes<const double> x, Planes<const double> w,
                         const ModeProduct& shape) {
  HWY_DYNAMIC_DISPATCH(compensate_mode_product)(target, x, w, shape);
}

void compute_compensated(Planes<double> target, Planes<const double> a, Planes<const double> b,
                         const RowProducts& shape) {
  assert(std::ranges::is_sorted(shape.terms, {}, &RowProducts::Term::target));
  HWY_DYNAMIC_DISPATCH(compensate_row_products)(target, a, b, shape);
}

Range convert_floats(std::span<const float> source, double* target) {
  return HWY_DYNAMIC_DISPATCH(convert_floats)(source, target);
}

Range find_range(std::span<const double> values) {
  return HWY_DYNAMIC_DISPATCH(find_range)(values);
}

bool scale_planes(EnclosedArray& array, double scale) {
  return HWY_DYNAMIC_DISPATCH(scale_planes)(array, scale);
}

AlignedVector<double> combine_magnitudes(const EnclosedArray& array, double magnitude_weight,
                                         double radius_weight, double constant) {
  AlignedVector<double> result(array.size());
  HWY_DYNAMIC_DISPATCH(combine_magnitudes)
  (result.data(), array, magnitude_weight, radius_weight, constant);
  return result;
}

}  // namespace tractate::dense
#endif
