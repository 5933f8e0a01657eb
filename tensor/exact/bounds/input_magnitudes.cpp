#include <tractate/tensor/exact/bounds/input_magnitudes.hpp>

namespace tractate::tensor {

dense::Matrix<WideFloat> compute_input_magnitudes(const Network& network,
                                                  const Component& component, LayerId layer) {
  const Input& input = network.structure().input(layer);
  const Block& block = component.blocks[layer];
  assert(!input.is_real());
  dense::Matrix<WideFloat> magnitudes(input.size, block.units);
  if (input.is_table()) {
    for (std::size_t state = 0; state < input.size; ++state) {
      for (std::size_t unit = 0; unit < block.units; ++unit)
        magnitudes(state, unit) = WideFloat(get_weight_magnitude(network, block, state, unit));
    }
    return magnitudes;
  }
  // A binomial takes one rounding for each trial, and then four for each success.
  for (std::size_t unit = 0; unit < block.units; ++unit) {
    const double failure = network.row(block, 0)[unit];
    const double odds = network.row(block, 1)[unit] / failure;
    WideFloat value(1);
    for (std::size_t trial = 1; trial < input.size; ++trial) value *= WideFloat(failure);
    for (std::uint32_t state = 0; state < input.size; ++state) {
      magnitudes(state, unit) = value;
      value *= WideFloat(odds * (input.size - 1 - state) / (state + 1));
    }
  }
  return magnitudes;
}

std::vector<WideFloat> multiply_mask_values(const Product& product, std::string_view name,
                                            VariableCopy copy, std::size_t state_count) {
  std::vector<Rational> values;
  for (const Mask& mask : product.masks) {
    if (mask.copy != copy || mask.variable != name) continue;
    values.resize(std::max<std::size_t>(1, state_count), 1);
    if (state_count == 0) values[0] *= mask.values.empty() ? 0 : std::ranges::max(mask.values);
    for (std::size_t state = 0; state < state_count; ++state) values[state] *= mask.values[state];
  }
  std::vector<WideFloat> rounded;
  for (const Rational& value : values) rounded.push_back(Ball(value, 64).approximate());
  return rounded;
}

}  // namespace tractate::tensor
