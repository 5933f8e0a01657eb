#pragma once

#include <tractate/tensor/exact/distribution/joint_input.hpp>

namespace tractate::tensor {

/// Returns whether no mode of `term` may have a negative or complex weight.
[[nodiscard]] inline bool is_monotone(std::span<const Mode> term) {
  return std::ranges::all_of(
      term, [](const Mode& mode) { return mode.component->field == Field::nonnegative; });
}

/// The joint tensors of one term of a product under one row of evidence, in floating point. Its
/// methods are thread-safe, and require that the term is a non-negative function.
class JointPass {
 public:
  /// Runs the upward pass. `term` is one of `contraction`, which is that of the factors of
  /// `circuit`, and `evidence` is on the variables of `circuit`. All four must outlive the pass.
  /// The masks of `circuit` must be a result of `merge_masks`.
  JointPass(const LayeredCircuit& circuit, const Contraction& contraction,
            std::span<const Mode> term, const Evidence& evidence);

  /// Returns the marginal of the evidence, without the scale and the divisors of the product.
  [[nodiscard]] WideFloat get_marginal() const { return values_.back().get_real_part(0); }

  /// Adds to `masses[v][s]` the marginal of the evidence with the discrete variable v set to s. It
  /// takes one downward pass.
  void add_state_masses(std::span<std::vector<WideFloat>> masses) const;

  /// A sample, which has a value for each variable, and its random stream.
  struct Sample {
    std::span<double> values;
    Rng rng;
  };
  /// Draws the unobserved variables of each of `samples`. Throws a Refusal if rounding leaves no
  /// value with a positive mass.
  void draw(std::span<Sample> samples) const;

 private:
  /// The tensor of an input step is the product of a tensor of the modes in which its variable is
  /// visible, and one of the other modes.
  struct InputStep {
    Variable variable = no_id;
    std::optional<JointInput> visible{};
    const Mask* visible_mask = nullptr;
    JointTensor hidden{{1}};
  };
  /// The shape of a tensor around the mode that a sum or mixing step transforms.
  struct ModeShape {
    std::size_t outer_size = 1;
    std::size_t inner_size = 1;
    UnitRange units{};
  };
  struct Frame;

  /// Returns the product whose first operand has the modes of the input `step` in which its
  /// variable is `copy`, and whose second has those with a higher copy. It has no other modes.
  [[nodiscard]] IndexedProduct split_copies(const ContractionStep& step, VariableCopy copy) const;
  [[nodiscard]] InputStep make_input_step(const ContractionStep& step) const;
  [[nodiscard]] JointTensor evaluate_input(std::uint32_t id) const;
  /// Returns the adjoint of the visible modes of the input step `id`.
  [[nodiscard]] JointTensor compute_visible_adjoint(std::uint32_t id,
                                                    const JointTensor& adjoint) const;
  [[nodiscard]] IndexedProduct split_product(const ContractionStep& step) const;
  [[nodiscard]] ModeShape get_mode_shape(const ContractionStep& step) const;
  /// Returns the contribution to a sum or mixing step of its child at `position`, whose tensor is
  /// `operand`. If `is_adjoint`, maps the adjoint of the step to that of the child instead.
  [[nodiscard]] JointTensor apply_weights(const ContractionStep& step, std::size_t position,
                                          const JointTensor& operand, bool is_adjoint) const;

  void draw_ancestrally(std::span<Sample> samples) const;
  /// Returns a child of a sum or mixing step and an entry of its tensor, with a probability that is
  /// proportional to their contribution to `entry`.
  [[nodiscard]] std::pair<std::uint32_t, std::size_t> draw_weighted_input(
      const ContractionStep& step, const ModeShape& shape, std::size_t entry, Rng& rng) const;
  void draw_by_chain_rule(Sample& sample) const;
  /// Continues `frame`. Returns the child to visit next, or nullopt once `result`, which holds the
  /// tensor of the last visited child, is replaced by that of the frame's step.
  [[nodiscard]] std::optional<Frame> resume_frame(Frame& frame, JointTensor& result,
                                                  Sample& sample) const;

  const LayeredCircuit& circuit_;
  std::span<const ContractionStep> steps_;
  std::span<const Mode> term_;
  const Evidence& evidence_;
  std::vector<JointTensor> values_;
  std::map<std::uint32_t, InputStep> inputs_;
  /// Whether each step has a visible variable that the evidence does not observe.
  std::vector<bool> has_free_variable_;
};

}  // namespace tractate::tensor
