#pragma once

#include <tractate/circuits/model.hpp>
#include <tractate/tensor/exact/distribution/joint_pass.hpp>

namespace tractate::tensor {

/// The distribution of a product given one row of evidence, in floating point. It is a mixture of
/// the terms of the product.
class JointDistribution {
 public:
  /// `circuit` must be non-negative by construction, and have merged masks, no scale and no
  /// divisor. `contraction` is that of its factors. All arguments must outlive this object. Throws
  /// a Refusal if the tensors exceed a size limit, or if rounding changes the marginal of
  /// `evidence` by more than a millionth.
  JointDistribution(const LayeredCircuit& circuit, const Contraction& contraction,
                    const Evidence& evidence);

  /// Returns whether the evidence has probability zero, which is decided rigorously.
  [[nodiscard]] bool is_impossible() const { return is_impossible_; }

  /// Returns one row of `Model::conditionals`.
  [[nodiscard]] std::vector<double> compute_conditionals() const;

  /// Returns the samples with the indices from `first` to `first + count`, row by row. The evidence
  /// must be possible.
  [[nodiscard]] std::vector<double> draw_samples(std::uint64_t seed, std::size_t first,
                                                 std::size_t count) const;

 private:
  const Variables& variables_;
  const Evidence& evidence_;
  std::vector<JointPass> passes_;
  std::vector<WideFloat> term_marginals_;
  bool is_impossible_ = false;
};

}  // namespace tractate::tensor
