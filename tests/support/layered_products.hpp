#pragma once

// Random derived layered circuits, and their values by enumeration.

#include <tractate/tensor/exact/layered_circuit.hpp>

#include "support/networks.hpp"

namespace tractate::test {

using SharedLayeredCircuit = std::shared_ptr<const tensor::LayeredCircuit>;

/// Returns a mask on the variable `v` of `signature` that is zero somewhere, but not everywhere.
inline tensor::Mask make_random_mask(Rng& rng, const tensor::Signature& signature, Variable v) {
  tensor::Mask mask{std::string(signature.names[v])};
  if (signature.inputs[v].is_real()) {
    mask.values = {1, 3};
    mask.intervals = {{Rational(-1), Rational(-3, 4)}, {Rational(-2, 3), std::nullopt}};
    return mask;
  }
  const bool is_indicator = rng.below(2) == 0;
  for (std::uint32_t state = 0; state < signature.inputs[v].size; ++state)
    mask.values.push_back(state == 0 ? 0 : is_indicator ? Rational(1) : Rational(state, 3));
  return mask;
}

/// Returns a product of one or two networks of `NetworkRecipe::from_seed(seed)`, with random masks
/// and hidden variables. The variable x0 is always visible.
inline SharedLayeredCircuit make_random_product(int seed) {
  const auto make_factor = [&](const NetworkRecipe& recipe) {
    Rng structure_rng(seed);
    return tensor::Factor{
        std::make_shared<const tensor::Network>(make_random_network(structure_rng, recipe))};
  };
  Rng rng(seed, 1);
  NetworkRecipe recipe = NetworkRecipe::from_seed(seed);
  tensor::Product product{{make_factor(recipe)}};
  if (rng.below(3) > 0) {
    // The same seed gives the same region graph, unless only one of the two must be a tree.
    const bool is_monotone = recipe.kind == tensor::Kind::monotone;
    recipe.kind = recipe.kind == tensor::Kind::squared && rng.below(2) == 0
                      ? tensor::Kind::squared
                      : tensor::Kind::monotone;
    recipe.sum_product_layer = static_cast<tensor::SumProductLayer>(rng.below(4));
    recipe.unit_count = is_monotone ? 3 : 2;
    product.factors.push_back(make_factor(recipe));
    try {
      static_cast<void>(tensor::LayeredCircuit(product));
    } catch (const Refusal&) {
      product.factors.pop_back();
    }
  }
  const tensor::Signature& signature = product.factors[0].network->signature();
  for (Variable v = 0; v < signature.size(); ++v) {
    const std::string name(signature.names[v]);
    for (tensor::Factor& factor : product.factors) {
      if (v > 0 && rng.below(4) == 0) factor.hidden[name] = 1 + rng.below(2);
    }
    while (rng.below(4) == 0) {
      product.masks.push_back(make_random_mask(rng, signature, v));
      product.masks.back().copy = product.factors[0].get_copy(name);
    }
  }
  product.scale = Rational(1 + rng.below(3), 2);
  return std::make_shared<const tensor::LayeredCircuit>(std::move(product));
}

/// Returns the unscaled value of `circuit` at each joint state of its variables, by evaluating its
/// networks unit by unit at every state of every copy. All variables must be discrete.
inline std::map<Row, double> enumerate_product(const tensor::LayeredCircuit& circuit) {
  using Copy = std::pair<std::string, tensor::VariableCopy>;
  const tensor::Product& product = circuit.product();
  const tensor::Signature& signature = product.factors[0].network->signature();
  const auto get_copy = [&](const tensor::Factor& factor, Variable v) {
    return Copy(signature.names[v], factor.get_copy(signature.names[v]));
  };
  std::map<Copy, std::uint32_t> states;
  for (const tensor::Factor& factor : product.factors) {
    for (Variable v = 0; v < signature.size(); ++v) states[get_copy(factor, v)] = 0;
  }
  const auto advance_states = [&] {
    return std::ranges::any_of(states, [&](auto& entry) {
      entry.second =
          (entry.second + 1) % signature.inputs[signature.names.find(entry.first.first)].size;
      return entry.second != 0;
    });
  };
  std::map<Row, double> values;
  for (bool has_state = true; has_state; has_state = advance_states()) {
    double value = 1;
    for (const tensor::Factor& factor : product.factors) {
      Row row;
      for (Variable v = 0; v < signature.size(); ++v) row.push_back(states[get_copy(factor, v)]);
      value *= std::exp(oracle::log_score(*factor.network, row));
    }
    for (const tensor::Mask& mask : product.masks)
      value *= mask.values[states[{mask.variable, mask.copy}]].to_double();
    Row visible;
    for (Variable v = 0; v < circuit.variables().size(); ++v)
      visible.push_back(states[{std::string(circuit.variables().name(v)), tensor::visible_copy}]);
    values[visible] += value;
  }
  return values;
}

}  // namespace tractate::test
