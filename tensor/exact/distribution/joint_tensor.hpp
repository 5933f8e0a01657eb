#pragma once

// The floating-point tensors from which products of layered circuits are sampled. They have no
// error bounds, so a caller compares their result with an enclosure.

#include <tractate/base/wide_float.hpp>
#include <tractate/tensor/exact/contraction/contraction.hpp>

namespace tractate::tensor {

/// An array of real or complex doubles with one shared binary exponent.
struct JointTensor {
  std::vector<double> real{};
  /// It is empty if every entry is real.
  std::vector<double> imaginary{};
  std::int64_t exponent = 0;

  /// Returns the tensor whose entries have the natural logarithms `logs`.
  [[nodiscard]] static JointTensor from_logs(std::vector<double> logs);
  [[nodiscard]] static JointTensor from_wide_floats(std::span<const WideFloat> values);

  [[nodiscard]] std::size_t size() const { return real.size(); }
  [[nodiscard]] WideFloat get_real_part(std::size_t index) const {
    return WideFloat(real[index], exponent);
  }
  /// Moves the magnitude of the largest entry into `exponent`, if it is far from 1.
  void rescale();
};

/// Adds `term` to `total`, which has the same size or is empty.
void add_tensor(JointTensor& total, JointTensor term);

/// Returns the `size` entries of a bilinear function of `a` and `b`. `add_product(out, x, y)` must
/// add its value at the real arrays x and y to `out`.
template <class AddProduct>
[[nodiscard]] JointTensor apply_bilinear(const JointTensor& a, const JointTensor& b,
                                         std::size_t size, AddProduct add_product) {
  JointTensor out{std::vector<double>(size), {}, a.exponent + b.exponent};
  if (!a.imaginary.empty() || !b.imaginary.empty()) out.imaginary.resize(size);
  if (!a.imaginary.empty() && !b.imaginary.empty()) {
    add_product(out.real.data(), a.imaginary.data(), b.imaginary.data());
    for (double& entry : out.real) entry = -entry;
  }
  add_product(out.real.data(), a.real.data(), b.real.data());
  if (!a.imaginary.empty()) add_product(out.imaginary.data(), a.imaginary.data(), b.real.data());
  if (!b.imaginary.empty()) add_product(out.imaginary.data(), a.real.data(), b.imaginary.data());
  out.rescale();
  return out;
}

/// Returns the real part of the sum of the elementwise products of `a` and `b`.
[[nodiscard]] WideFloat sum_products(const JointTensor& a, const JointTensor& b);

/// A product of two tensors whose entry n is `first[indices[0][n]] * second[indices[1][n]]`, which
/// covers Hadamard and Kronecker products along any mix of modes.
struct IndexedProduct {
  std::array<std::vector<std::uint32_t>, 2> indices{{{0}, {0}}};
  std::array<std::size_t, 2> operand_sizes{1, 1};

  /// Appends a mode of `width` units. `split_unit(k)` returns the units of the two operands that
  /// unit k multiplies, which are below `operand_widths`.
  template <class SplitUnit>
  void append_mode(std::size_t width, std::array<std::size_t, 2> operand_widths,
                   SplitUnit split_unit) {
    for (std::size_t side = 0; side < 2; ++side) {
      std::vector<std::uint32_t> extended;
      extended.reserve(indices[side].size() * width);
      for (const std::size_t prefix : indices[side]) {
        for (std::size_t unit = 0; unit < width; ++unit)
          extended.push_back(
              static_cast<std::uint32_t>(prefix * operand_widths[side] + split_unit(unit)[side]));
      }
      indices[side] = std::move(extended);
      operand_sizes[side] *= operand_widths[side];
    }
  }

  [[nodiscard]] JointTensor multiply(const JointTensor& first, const JointTensor& second) const;
  /// Returns the adjoint of operand `side`, given that of the product and the `other` operand.
  [[nodiscard]] JointTensor compute_adjoint(std::size_t side, const JointTensor& adjoint,
                                            const JointTensor& other) const;
};

/// Consecutive units of one layer of a mode.
struct UnitRange {
  const Mode* mode = nullptr;
  LayerId layer = 0;
  std::size_t first = 0;
  std::size_t count = 0;

  [[nodiscard]] const Block& get_block() const { return mode->component->blocks[layer]; }
  /// Returns the row-major matrix of the weights of these units in `rows`, conjugated as the mode
  /// is.
  [[nodiscard]] JointTensor load_weights(std::span<const std::uint32_t> rows) const;
};

}  // namespace tractate::tensor
