#pragma once

// Complex tensors as pairs of real arrays, in either arithmetic of array_arithmetic.hpp.

#include <numeric>

#include <tractate/tensor/exact/contraction/array_arithmetic.hpp>
#include <tractate/tensor/model/data.hpp>
#include <tractate/tensor/model/network.hpp>

namespace tractate::tensor {

/// One mode of a tensor that is indexed from another: index k reads (k / `divisor`) %
/// `source_width`. A `source_width` of 1 broadcasts.
struct Axis {
  std::size_t width;
  std::size_t source_width;
  std::size_t divisor = 1;
};

[[nodiscard]] inline std::size_t multiply_widths(std::span<const std::size_t> widths) {
  return std::accumulate(widths.begin(), widths.end(), std::size_t{1}, std::multiplies());
}

template <class Arithmetic>
class ComplexArrays {
 public:
  using Array = Arithmetic::Array;
  /// The value `re` + `sign` `im` i.
  struct Tensor {
    Array re{};
    std::optional<Array> im{};
    int sign = 1;

    [[nodiscard]] std::size_t size() const { return re.size(); }
  };

  explicit ComplexArrays(Arithmetic real_arithmetic) : arithmetic(real_arithmetic) {}

  Arithmetic arithmetic;

  /// Returns the `rows` of the weights of `block`.
  [[nodiscard]] Tensor load_weights(const Network& network, const Block& block,
                                    std::span<const std::uint32_t> rows, bool is_conjugate) const {
    const auto load_part = [&](std::size_t first) {
      return arithmetic.from_floats(
          {network.row(block) + first, block.rows, block.columns() - first, block.stride()}, rows,
          block.complex ? 2 : 1);
    };
    if (!block.complex) return {load_part(0)};
    return {load_part(0), load_part(1), is_conjugate ? -1 : 1};
  }

  /// Returns the product of `a` and `b` that `shape` describes.
  template <class Shape>
  [[nodiscard]] Tensor multiply_tensors(const Tensor& a, const Tensor& b,
                                        const Shape& shape) const {
    Tensor product{multiply(a.re, b.re, shape)};
    if (a.im && b.im) {
      product.re =
          add_scaled(std::move(product.re), 1, multiply(*a.im, *b.im, shape), -a.sign * b.sign);
      product.im =
          add_scaled(multiply(*a.im, b.re, shape), a.sign, multiply(a.re, *b.im, shape), b.sign);
    } else if (a.im || b.im) {
      product.im = multiply(a.im ? *a.im : a.re, b.im ? *b.im : b.re, shape);
      product.sign = a.im ? a.sign : b.sign;
    }
    return product;
  }

  /// Returns the product of `x` with `matrix` along `mode`. The rows of `x` have the `widths`, and
  /// `matrix` has `widths[mode]` rows.
  [[nodiscard]] Tensor multiply_mode(const Tensor& x, const Tensor& matrix,
                                     std::span<const std::size_t> widths, std::size_t mode) const {
    const std::size_t depth = widths[mode];
    const std::size_t inner = multiply_widths(widths.subspan(mode + 1));
    return multiply_tensors(
        x, matrix,
        dense::ModeProduct{x.size() / (depth * inner), depth, matrix.size() / depth, inner});
  }

  /// Returns the Hadamard product of the rows of `a` and `b`, which have `width` entries. `b` may
  /// have only one row, which is then repeated.
  [[nodiscard]] Tensor multiply_entries(const Tensor& a, const Tensor& b, std::size_t width) const {
    std::vector<dense::RowProducts::Term> terms;
    for (std::uint32_t row = 0; row < a.size() / width; ++row)
      terms.push_back({row, row, b.size() == width ? 0 : row});
    return multiply_tensors(a, b, dense::RowProducts{terms, terms.size(), width});
  }

  /// Returns `a` + `b`.
  [[nodiscard]] Tensor add(Tensor a, Tensor b) const {
    a.re = add_scaled(std::move(a.re), 1, std::move(b.re), 1);
    if (a.im && b.im)
      return {std::move(a.re), add_scaled(std::move(*a.im), a.sign, std::move(*b.im), b.sign)};
    if (b.im) return {std::move(a.re), std::move(b.im), b.sign};
    return a;
  }

  /// Returns the entries of `parts` in order. All must have the same `sign`, and all or none `im`.
  [[nodiscard]] static Tensor stack(std::vector<Tensor> parts) {
    if (parts.size() == 1) return std::move(parts[0]);
    std::vector<Array> real_parts;
    std::vector<Array> imaginary_parts;
    for (Tensor& part : parts) {
      real_parts.push_back(std::move(part.re));
      if (part.im) imaginary_parts.push_back(std::move(*part.im));
    }
    Tensor result{concatenate(std::move(real_parts)), std::nullopt, parts[0].sign};
    if (!imaginary_parts.empty()) result.im = concatenate(std::move(imaginary_parts));
    return result;
  }

  /// Returns `x` with each row indexed by `axes`.
  [[nodiscard]] static Tensor expand(const Tensor& x, std::span<const Axis> axes) {
    std::vector<std::uint32_t> columns{0};
    std::size_t source_width = 1;
    for (const Axis& axis : axes) {
      source_width *= axis.source_width;
      std::vector<std::uint32_t> offsets;
      for (std::size_t k = 0; k < axis.width; ++k)
        offsets.push_back(static_cast<std::uint32_t>(k / axis.divisor % axis.source_width));
      for (const std::size_t prefix : std::exchange(columns, {})) {
        for (const std::uint32_t offset : offsets)
          columns.push_back(static_cast<std::uint32_t>(prefix * axis.source_width + offset));
      }
    }
    Tensor result{select_columns(x.re, source_width, columns), std::nullopt, x.sign};
    if (x.im) result.im = select_columns(*x.im, source_width, columns);
    return result;
  }

 private:
  [[nodiscard]] Array add_scaled(Array a, int a_weight, Array b, int b_weight) const {
    const dense::ModeProduct shape{.depth = 2, .inner = a.size()};
    std::vector<Array> operands;
    operands.push_back(std::move(a));
    operands.push_back(std::move(b));
    return multiply(concatenate(std::move(operands)),
                    arithmetic.from_numbers(std::array<Number, 2>{a_weight, b_weight}), shape);
  }
};

}  // namespace tractate::tensor
