#pragma once

#include <tractate/base/random.hpp>
#include <tractate/tensor/exact/distribution/joint_tensor.hpp>

namespace tractate::tensor {

/// The products f1(x) f2(x) ... of one input unit from each of several modes, which share the
/// variable x, times a mask. Its tensors have an entry for each tuple of units.
class JointInput {
 public:
  /// `ranges` must not be empty, and `mask` may be null. Throws a Refusal if Gaussians and splines
  /// share the variable.
  JointInput(std::vector<UnitRange> ranges, const Mask* mask);

  /// Returns the same input with only the tuple of units at `index`.
  [[nodiscard]] JointInput select_units(std::size_t index) const;

  /// Returns the products at `x`, without the mask.
  [[nodiscard]] JointTensor evaluate(double x) const;
  /// Returns the sums or integrals of the masked products.
  [[nodiscard]] JointTensor integrate() const;

  // These take a linear combination of the masked products, whose coefficients are `adjoint`.

  /// Adds its value at each state of a discrete variable to `masses`.
  void add_state_masses(const JointTensor& adjoint, std::span<WideFloat> masses) const;
  /// Returns a draw from it, or `failed_draw` if it has no positive mass.
  [[nodiscard]] double draw(const JointTensor& adjoint, Rng& rng) const;

 private:
  /// A state, or an interval on which the mask is constant and every spline is one polynomial.
  struct Segment {
    double lower = 0;
    double upper = 0;
  };
  /// The segments on which the mask is positive, and its values there.
  struct Support {
    std::vector<Segment> segments;
    std::vector<double> lower_endpoints;
    JointTensor mask_values;
  };

  JointInput(std::vector<UnitRange> ranges, std::shared_ptr<const Support> support)
      : ranges_(std::move(ranges)), support_(std::move(support)) {}

  [[nodiscard]] const Input& get_input() const;
  [[nodiscard]] std::vector<Segment> split_at_knots(Segment segment) const;
  /// Returns a matrix with a row for each of `points`, which holds its weight times the products of
  /// the units of all modes but the last.
  [[nodiscard]] JointTensor multiply_leading_modes(std::span<const double> points,
                                                   JointTensor weights) const;
  [[nodiscard]] JointTensor sum_points(std::span<const double> points, JointTensor weights) const;
  /// Returns the integrals of the products over `segment`, without the mask.
  [[nodiscard]] JointTensor integrate_segment(Segment segment) const;
  [[nodiscard]] JointTensor compute_segment_masses(const JointTensor& adjoint) const;

  std::vector<UnitRange> ranges_;
  std::shared_ptr<const Support> support_;
};

}  // namespace tractate::tensor
