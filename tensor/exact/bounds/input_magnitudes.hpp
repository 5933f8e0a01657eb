#pragma once

// The absolute values of input layers and masks, in floating point with an unbounded exponent.

#include <tractate/algebra/dense/matrix.hpp>
#include <tractate/tensor/exact/layered_circuit.hpp>
#include <tractate/tensor/model/network.hpp>

namespace tractate::tensor {

/// Returns the absolute value of one weight, with a relative error of at most 2^-52.
[[nodiscard]] inline double get_weight_magnitude(const Network& network, const Block& block,
                                                 std::size_t row, std::size_t unit) {
  const float* weights = network.row(block, row);
  if (!block.complex) return std::abs(weights[unit]);
  const double real = weights[2 * unit];
  const double imaginary = weights[2 * unit + 1];
  return std::sqrt(real * real + imaginary * imaginary);
}

/// Returns the absolute value of each unit (column) of the discrete input `layer` at each state
/// (row), with a relative error of at most `bound_magnitude_error`.
[[nodiscard]] dense::Matrix<WideFloat> compute_input_magnitudes(const Network& network,
                                                                const Component& component,
                                                                LayerId layer);
/// Returns a bound on the relative error of an input magnitude times a mask value.
[[nodiscard]] inline double bound_magnitude_error(const Input& input) {
  return 0x1p-50 * (input.family == Family::binomial ? input.size + 1 : 1);
}

/// Returns the product of the masks on one `copy` of the variable `name` at each of its
/// `state_count` states, with a relative error of at most 2^-52. For a real variable, `state_count`
/// is 0, and the one entry is an upper bound. The result is empty if there is no mask.
[[nodiscard]] std::vector<WideFloat> multiply_mask_values(const Product& product,
                                                          std::string_view name, VariableCopy copy,
                                                          std::size_t state_count);

}  // namespace tractate::tensor
