#pragma once

// The values and integrals of input units in floating point.

#include <tractate/tensor/exact/distribution/joint_tensor.hpp>

namespace tractate::tensor {

/// Returns the description of the variable of `range`, which must be in an input layer.
[[nodiscard]] inline const Input& get_range_input(const UnitRange& range) {
  return range.mode->network->structure().input(range.layer);
}

/// Returns a matrix with a row for each of `points` and a column for each unit of `range`.
[[nodiscard]] JointTensor evaluate_unit_range(const UnitRange& range,
                                              std::span<const double> points);

/// Returns the integral over [`lower`, `upper`] of the product of each tuple of Gaussian units.
[[nodiscard]] JointTensor integrate_gaussian_products(std::span<const UnitRange> ranges,
                                                      double lower, double upper);

/// Returns the part of [`lower`, `upper`] that has all but a negligible fraction of each of those
/// integrals. Its endpoints are finite.
[[nodiscard]] std::pair<double, double> bracket_gaussian_products(std::span<const UnitRange> ranges,
                                                                  double lower, double upper);

/// The nodes in [0, 1] and the weights of a Gauss-Legendre rule.
struct GaussLegendreRule {
  std::vector<double> nodes;
  std::vector<double> weights;
};

/// Returns a rule that is exact for polynomials of `degree`, if that is below 64.
[[nodiscard]] const GaussLegendreRule& get_gauss_legendre_rule(std::size_t degree);

}  // namespace tractate::tensor
