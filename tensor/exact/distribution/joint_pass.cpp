#include <tractate/tensor/exact/distribution/joint_pass.hpp>

#include <tractate/algebra/dense/kernels.hpp>
#include <tractate/tensor/exact/distribution/mask_values.hpp>
#include <tractate/tensor/model/data.hpp>

namespace tractate::tensor {
namespace {

std::string_view get_step_variable(std::span<const Mode> term, const ContractionStep& step) {
  const Structure& structure = term[0].network->structure();
  return structure.signature().names[structure[step.layers[0]].variable];
}

void transpose_plane(std::vector<double>& plane, std::size_t column_count) {
  const std::vector<double> source = plane;
  const std::size_t row_count = source.size() / column_count;
  for (std::size_t i = 0; i < row_count; ++i) {
    for (std::size_t j = 0; j < column_count; ++j)
      plane[j * row_count + i] = source[i * column_count + j];
  }
}

}  // namespace

JointPass::JointPass(const LayeredCircuit& circuit, const Contraction& contraction,
                     std::span<const Mode> term, const Evidence& evidence)
    : circuit_(circuit),
      steps_(contraction.steps()),
      term_(term),
      evidence_(evidence),
      values_(steps_.size()),
      has_free_variable_(steps_.size()) {
  for (std::uint32_t id = 0; id < steps_.size(); ++id) {
    check_interrupt();
    const ContractionStep& step = steps_[id];
    has_free_variable_[id] = std::ranges::any_of(
        step.children, [&](std::uint32_t child) -> bool { return has_free_variable_[child]; });
    if (step.kind == ContractionStep::Kind::input) {
      const InputStep& input = inputs_[id] = make_input_step(step);
      has_free_variable_[id] = input.visible && !evidence.is_observed(input.variable);
      values_[id] = evaluate_input(id);
    } else if (step.kind == ContractionStep::Kind::product) {
      values_[id] =
          split_product(step).multiply(values_[step.children[0]], values_[step.children[1]]);
    } else {
      for (std::size_t i = 0; i < step.children.size(); ++i)
        add_tensor(values_[id], apply_weights(step, i, values_[step.children[i]], false));
    }
  }
}

IndexedProduct JointPass::split_copies(const ContractionStep& step, VariableCopy copy) const {
  const std::string_view variable = get_step_variable(term_, step);
  const std::vector<std::size_t> widths = get_mode_widths(term_, step);
  IndexedProduct product;
  for (std::size_t mode = 0; mode < term_.size(); ++mode) {
    const VariableCopy mode_copy =
        circuit_.product().factors[term_[mode].factor].get_copy(variable);
    if (mode_copy < copy) continue;
    const auto assign = [&](std::size_t value, std::size_t other) {
      return mode_copy == copy ? std::array{value, other} : std::array{other, value};
    };
    product.append_mode(widths[mode], assign(widths[mode], 1),
                        [&](std::size_t unit) { return assign(unit, 0); });
  }
  return product;
}

JointPass::InputStep JointPass::make_input_step(const ContractionStep& step) const {
  const Product& product = circuit_.product();
  const std::string_view variable = get_step_variable(term_, step);
  const std::vector<std::size_t> widths = get_mode_widths(term_, step);
  std::map<VariableCopy, std::vector<UnitRange>, std::greater<>> ranges_by_copy;
  for (std::size_t mode = 0; mode < term_.size(); ++mode) {
    ranges_by_copy[product.factors[term_[mode].factor].get_copy(variable)].push_back(
        {&term_[mode], step.layers[mode], 0, widths[mode]});
  }
  InputStep input{.variable = circuit_.variables().find(variable)};
  for (const auto& [copy, ranges] : ranges_by_copy) {
    const Mask* mask = find_merged_mask(product.masks, variable, copy);
    if (copy == visible_copy) {
      input.visible.emplace(ranges, mask);
      input.visible_mask = mask;
    } else {
      input.hidden =
          split_copies(step, copy).multiply(JointInput(ranges, mask).integrate(), input.hidden);
    }
  }
  return input;
}

JointTensor JointPass::evaluate_input(std::uint32_t id) const {
  const auto& [variable, visible, mask, hidden] = inputs_.at(id);
  if (!visible) return hidden;
  const IndexedProduct product = split_copies(steps_[id], visible_copy);
  if (!evidence_.is_observed(variable)) return product.multiply(visible->integrate(), hidden);
  const Rational x = evidence_.value(variable);
  JointTensor values = product.multiply(visible->evaluate(x.to_double()), hidden);
  if (mask == nullptr) return values;
  const WideFloat factor = approximate_mask(*mask, x);
  return apply_bilinear(values, JointTensor::from_wide_floats({&factor, 1}), values.size(),
                        [&](double* out, const double* entries, const double* scale) {
                          dense::add_scaled(out, *scale, entries, values.size());
                        });
}

JointTensor JointPass::compute_visible_adjoint(std::uint32_t id, const JointTensor& adjoint) const {
  return split_copies(steps_[id], visible_copy).compute_adjoint(0, adjoint, inputs_.at(id).hidden);
}

IndexedProduct JointPass::split_product(const ContractionStep& step) const {
  const std::vector<std::size_t> widths = get_mode_widths(term_, step);
  const std::vector<std::size_t> first = get_mode_widths(term_, steps_[step.children[0]]);
  const std::vector<std::size_t> second = get_mode_widths(term_, steps_[step.children[1]]);
  IndexedProduct product;
  for (std::size_t mode = 0; mode < term_.size(); ++mode) {
    const bool is_kronecker = step.is_kronecker[mode];
    const bool is_swapped = step.is_swapped[mode];
    product.append_mode(widths[mode], {first[mode], second[mode]}, [&](std::size_t unit) {
      if (!is_kronecker) return std::array{unit, unit};
      return is_swapped ? std::array{unit % first[mode], unit / first[mode]}
                        : std::array{unit / second[mode], unit % second[mode]};
    });
  }
  return product;
}

JointPass::ModeShape JointPass::get_mode_shape(const ContractionStep& step) const {
  const std::vector<std::size_t> widths = get_mode_widths(term_, step);
  ModeShape shape{.units = {&term_[step.mode], step.layers[step.mode], 0, widths[step.mode]}};
  for (std::size_t mode = 0; mode < widths.size(); ++mode) {
    if (mode != step.mode) (mode < step.mode ? shape.outer_size : shape.inner_size) *= widths[mode];
  }
  return shape;
}

JointTensor JointPass::apply_weights(const ContractionStep& step, std::size_t position,
                                     const JointTensor& operand, bool is_adjoint) const {
  const auto [outer_size, inner_size, units] = get_mode_shape(step);
  if (step.kind == ContractionStep::Kind::mixing) {
    return apply_bilinear(operand,
                          units.load_weights(std::array{static_cast<std::uint32_t>(position)}),
                          operand.size(), [&](double* out, const double* x, const double* w) {
                            for (std::size_t n = 0; n < operand.size(); ++n)
                              out[n] += x[n] * w[n / inner_size % units.count];
                          });
  }
  std::size_t height = units.get_block().rows;
  std::size_t width = units.count;
  JointTensor weights = units.load_weights(make_indices(height));
  if (is_adjoint) {
    transpose_plane(weights.real, width);
    transpose_plane(weights.imaginary, width);
    std::swap(height, width);
  }
  const auto add_mode_product = [&](double* out, const double* x, const double* w) {
    if (inner_size == 1)
      return dense::add_product(dense::View<double>{out, outer_size, width},
                                {x, outer_size, height}, {w, height, width});
    for (std::size_t i = 0; i < outer_size; ++i)
      dense::add_transposed_product(
          dense::View<double>{out + i * width * inner_size, width, inner_size}, {w, height, width},
          {x + i * height * inner_size, height, inner_size});
  };
  return apply_bilinear(operand, weights, outer_size * width * inner_size, add_mode_product);
}

void JointPass::add_state_masses(std::span<std::vector<WideFloat>> masses) const {
  std::vector<JointTensor> adjoints(steps_.size());
  adjoints.back().real = {1};
  for (auto id = static_cast<std::uint32_t>(steps_.size()); id-- > 0;) {
    check_interrupt();
    const ContractionStep& step = steps_[id];
    const JointTensor adjoint = std::exchange(adjoints[id], {});
    if (step.kind == ContractionStep::Kind::input) {
      const InputStep& input = inputs_.at(id);
      if (input.visible && !circuit_.variables().is_real(input.variable))
        input.visible->add_state_masses(compute_visible_adjoint(id, adjoint),
                                        masses[input.variable]);
    } else if (step.kind == ContractionStep::Kind::product) {
      const IndexedProduct product = split_product(step);
      for (std::size_t side = 0; side < 2; ++side)
        add_tensor(adjoints[step.children[side]],
                   product.compute_adjoint(side, adjoint, values_[step.children[1 - side]]));
    } else {
      for (std::size_t i = 0; i < step.children.size(); ++i)
        add_tensor(adjoints[step.children[i]], apply_weights(step, i, adjoint, true));
    }
  }
}

}  // namespace tractate::tensor
