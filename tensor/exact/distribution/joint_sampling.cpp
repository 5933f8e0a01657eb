// The samplers of a JointPass. With non-negative weights, a sample follows one entry of each joint
// tensor from the root down (ancestral sampling). With signed weights the entries are no
// probabilities, so it carries a whole adjoint instead, and draws by the chain rule.

#include <tractate/tensor/draws.hpp>
#include <tractate/tensor/exact/distribution/joint_pass.hpp>
#include <tractate/tensor/executor.hpp>

namespace tractate::tensor {

/// A step in the depth-first traversal of the chain rule.
struct JointPass::Frame {
  std::uint32_t id = 0;
  /// The derivative of the marginal of all values so far with respect to the step's tensor.
  JointTensor adjoint{};
  std::size_t visited_child_count = 0;
  /// The position of the child that a sum or mixing step has chosen.
  std::size_t position = 0;
  /// The tensor of a product's first child at the values that were drawn for it.
  JointTensor first_child{};
};

void JointPass::draw(std::span<Sample> samples) const {
  if (is_monotone(term_)) return draw_ancestrally(samples);
  for (Sample& sample : samples) draw_by_chain_rule(sample);
}

std::pair<std::uint32_t, std::size_t> JointPass::draw_weighted_input(const ContractionStep& step,
                                                                     const ModeShape& shape,
                                                                     std::size_t entry,
                                                                     Rng& rng) const {
  const Block& block = shape.units.get_block();
  const float* column =
      shape.units.mode->network->row(block) + entry / shape.inner_size % block.units;
  const auto get_weight = [column, stride = block.stride()](std::size_t row) {
    return double{column[row * stride]};
  };
  if (step.kind == ContractionStep::Kind::mixing) {
    std::vector<WideFloat> masses;
    for (std::size_t row = 0; row < block.rows; ++row)
      masses.push_back(WideFloat(get_weight(row)) *
                       values_[step.children[row]].get_real_part(entry));
    return {step.children[draw_term(masses, rng)], entry};
  }
  const std::size_t first_entry =
      entry / (shape.inner_size * block.units) * shape.inner_size * block.rows +
      entry % shape.inner_size;
  const double* inputs = &values_[step.children[0]].real[first_entry];
  const std::uint32_t row = draw_categorical(
      block.rows, [&](std::size_t i) { return get_weight(i) * inputs[i * shape.inner_size]; }, rng);
  if (row == block.rows) check_draw(failed_draw);
  return {step.children[0], first_entry + row * shape.inner_size};
}

/// All samples pass through a step together, so that its weights stay in the cache.
void JointPass::draw_ancestrally(std::span<Sample> samples) const {
  std::vector<std::vector<std::pair<Sample*, std::size_t>>> pending(steps_.size());
  for (Sample& sample : samples) pending.back().emplace_back(&sample, 0);
  for (auto id = static_cast<std::uint32_t>(steps_.size()); id-- > 0;) {
    check_interrupt();
    const auto visits = std::exchange(pending[id], {});
    if (visits.empty() || !has_free_variable_[id]) continue;
    const ContractionStep& step = steps_[id];
    if (step.kind == ContractionStep::Kind::input) {
      const InputStep& input = inputs_.at(id);
      const IndexedProduct product = split_copies(step, visible_copy);
      const JointTensor one{{1}};
      for (const auto& [sample, entry] : visits)
        sample->values[input.variable] = check_draw(
            input.visible.value().select_units(product.indices[0][entry]).draw(one, sample->rng));
    } else if (step.kind == ContractionStep::Kind::product) {
      const IndexedProduct product = split_product(step);
      for (const auto& [sample, entry] : visits) {
        for (std::size_t side = 0; side < 2; ++side)
          pending[step.children[side]].emplace_back(sample, product.indices[side][entry]);
      }
    } else {
      const ModeShape shape = get_mode_shape(step);
      for (const auto& [sample, entry] : visits) {
        const auto [child, child_entry] = draw_weighted_input(step, shape, entry, sample->rng);
        pending[child].emplace_back(sample, child_entry);
      }
    }
  }
}

/// The stack is explicit because a chain can be deep.
void JointPass::draw_by_chain_rule(Sample& sample) const {
  std::vector<Frame> stack;
  stack.push_back({static_cast<std::uint32_t>(steps_.size() - 1), {{1}}});
  JointTensor result;
  while (!stack.empty()) {
    check_interrupt();
    if (std::optional<Frame> child = resume_frame(stack.back(), result, sample)) {
      stack.push_back(std::move(*child));
    } else {
      stack.pop_back();
    }
  }
}

std::optional<JointPass::Frame> JointPass::resume_frame(Frame& frame, JointTensor& result,
                                                        Sample& sample) const {
  const ContractionStep& step = steps_[frame.id];
  const std::size_t visited_child_count = frame.visited_child_count++;
  if (!has_free_variable_[frame.id]) {
    result = values_[frame.id];
  } else if (step.kind == ContractionStep::Kind::input) {
    const InputStep& input = inputs_.at(frame.id);
    const JointInput& visible = input.visible.value();
    const double x = sample.values[input.variable] =
        check_draw(visible.draw(compute_visible_adjoint(frame.id, frame.adjoint), sample.rng));
    result = split_copies(step, visible_copy).multiply(visible.evaluate(x), input.hidden);
  } else if (step.kind == ContractionStep::Kind::product) {
    const IndexedProduct product = split_product(step);
    if (visited_child_count == 1) frame.first_child = std::exchange(result, {});
    if (const std::size_t side = visited_child_count; side < 2) {
      const JointTensor& other = side == 0 ? values_[step.children[1]] : frame.first_child;
      return Frame{step.children[side], product.compute_adjoint(side, frame.adjoint, other)};
    }
    result = product.multiply(frame.first_child, result);
  } else if (visited_child_count == 0) {
    // Only a monotone circuit has mixing layers, so the choice of a child is a latent variable.
    std::vector<WideFloat> masses;
    for (std::size_t i = 0; step.children.size() > 1 && i < step.children.size(); ++i)
      masses.push_back(
          sum_products(frame.adjoint, apply_weights(step, i, values_[step.children[i]], false)));
    if (!masses.empty()) frame.position = draw_term(masses, sample.rng);
    return Frame{step.children[frame.position],
                 apply_weights(step, frame.position, frame.adjoint, true)};
  } else {
    result = apply_weights(step, frame.position, result, false);
  }
  return std::nullopt;
}

}  // namespace tractate::tensor
