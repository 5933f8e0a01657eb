#pragma once

// Small layered distributions, with their values on a grid as an oracle.

#include <tractate/algebra/bounds.hpp>
#include <tractate/circuits/calculus/formula.hpp>
#include <tractate/tensor/exact/layered_circuit.hpp>
#include <tractate/tensor/model/structure_builder.hpp>

#include "support/networks.hpp"

namespace tractate::test {

/// Sets each weight of `network` to zero with probability `rate`, if its family allows that.
inline void zero_some_weights(Rng& rng, tensor::Network& network, double rate) {
  network.for_each_block([&](const auto&, tensor::LayerId layer, const tensor::Block& block) {
    if (network.structure()[layer].children.empty() && !network.structure().input(layer).is_table())
      return;
    for (std::size_t i = 0; i < block.rows; ++i) {
      for (float& weight : std::span(network.row(block, i), block.columns()))
        weight = rng.uniform() < rate ? 0 : weight;
    }
  });
}

/// Returns `network` with each weight multiplied by a random factor within exp(±`log_range`).
inline tensor::Network perturb_weights(Rng& rng, tensor::Network network, double log_range) {
  network.for_each_block([&](const auto&, tensor::LayerId, const tensor::Block& block) {
    const double range =
        block.constraint == tensor::Constraint::gaussian ? std::min(log_range, 0.3) : log_range;
    for (std::size_t i = 0; i < block.rows; ++i) {
      for (float& weight : std::span(network.row(block, i), block.columns()))
        weight *= static_cast<float>(std::exp(range * (2 * rng.uniform() - 1)));
    }
  });
  return network;
}

/// A state with the product of the widths of its cells on the real variables.
struct GridPoint {
  Row row;
  double volume = 1;
};

/// Returns all completions of `given`. A real variable takes the midpoints of a fine partition.
inline std::vector<GridPoint> make_state_grid(const tensor::Signature& signature,
                                              const Row& given) {
  std::vector<GridPoint> points{{given}};
  for (Variable v = 0; v < signature.size(); ++v) {
    if (!std::isnan(given[v])) continue;
    const tensor::Input& input = signature.inputs[v];
    const bool is_gaussian = input.family == tensor::Family::gaussian;
    const std::uint32_t count = is_gaussian ? 100 : input.is_real() ? 24 * input.size : input.size;
    const double width = is_gaussian ? 0.2 : input.is_real() ? input.step / 24 : 1;
    const double start = is_gaussian ? -10 : input.is_real() ? input.start + width / 2 : 0;
    for (GridPoint point : std::exchange(points, {})) {
      point.volume *= width;
      for (std::uint32_t i = 0; i < count; ++i) {
        point.row[v] = start + i * width;
        points.push_back(point);
      }
    }
  }
  return points;
}

/// A network that may have a mask on its first discrete variable, and may hide its last variable.
struct MaskedNetwork {
  tensor::Network network;
  bool has_mask = false;
  bool hides_last_variable = false;

  [[nodiscard]] const tensor::Signature& signature() const { return network.signature(); }
  [[nodiscard]] Variable get_masked_variable() const {
    return static_cast<Variable>(
        std::ranges::find(signature().inputs, false, &tensor::Input::is_real) -
        signature().inputs.begin());
  }
  [[nodiscard]] static double get_mask_value(double state) {
    return state == 1 ? 0.25 : std::abs(3 - 1.5 * state);
  }

  [[nodiscard]] std::shared_ptr<const tensor::LayeredCircuit> to_circuit() const {
    tensor::Product product{{{std::make_shared<const tensor::Network>(network)}}};
    const Variable last = signature().size() - 1;
    if (hides_last_variable) product.factors[0].hidden.emplace(signature().names[last], 1);
    if (const Variable v = get_masked_variable(); has_mask) {
      tensor::Mask& mask = product.masks.emplace_back(std::string(signature().names[v]),
                                                      hides_last_variable && v == last ? 1 : 0);
      for (std::uint32_t state = 0; state < signature().inputs[v].size; ++state)
        mask.values.push_back(Rational::from_double(get_mask_value(state)));
    }
    return std::make_shared<const tensor::LayeredCircuit>(std::move(product));
  }

  /// Returns the completions of `given` on the visible variables.
  [[nodiscard]] std::vector<GridPoint> make_grid(Row given = {}) const {
    given.resize(signature().size(), missing_value);
    if (hides_last_variable) given.back() = 0;
    return make_state_grid(signature(), given);
  }

  /// Returns the unnormalized value at `row`, whose value of a hidden variable is ignored.
  [[nodiscard]] double evaluate(Row row) const {
    if (hides_last_variable) row.back() = missing_value;
    const bool is_last_masked = has_mask && get_masked_variable() + 1 == signature().size();
    double total = 0;
    for (const GridPoint& point :
         is_last_masked ? make_state_grid(signature(), row) : std::vector<GridPoint>{{row}}) {
      total += std::exp(oracle::log_score(network, point.row)) *
               (has_mask ? get_mask_value(point.row[get_masked_variable()]) : 1);
    }
    return total;
  }
};

/// Returns a network whose kind, layers and family follow `recipe`. Depending on `seed`, it has
/// zero weights, weights of very different sizes, a mask or a hidden variable.
inline MaskedNetwork make_masked_network(Rng& rng, const NetworkRecipe& recipe, int seed) {
  MaskedNetwork result{perturb_weights(rng, make_random_network(rng, recipe), seed % 3)};
  if (seed % 7 < 2) zero_some_weights(rng, result.network, 0.1);
  result.has_mask = recipe.variable_count > 1 && rng.below(4) == 0;
  result.hides_last_variable = recipe.variable_count > 1 && rng.below(4) == 0;
  return result;
}

/// Returns a monotone network on 64 binary variables that is too large to unfold. All units of an
/// input layer are equal, so the variables are independent, with P(1) = `probability`.
inline Formula make_large_product_distribution(float probability, std::string name,
                                               bool is_linear = false) {
  using namespace tensor;
  constexpr Variable variable_count = 64;
  const auto structure = std::make_shared<const Structure>(
      build_structure(Signature::with_default_names(std::vector<Input>(variable_count)),
                      is_linear ? make_linear_tree(variable_count)
                                : make_balanced_tree(make_indices(variable_count)),
                      SumProductLayer::cp));
  Network network(structure, {{Field::nonnegative, make_uniform_unit_counts(*structure, 96)}});
  Rng rng(1);
  network.for_each_block([&](const Component&, LayerId layer, const Block& block) {
    for (std::size_t i = 0; i < block.rows; ++i) {
      for (float& weight : std::span(network.row(block, i), block.columns())) {
        weight = !(*structure)[layer].children.empty() ? static_cast<float>(rng.uniform())
                 : i == 1                              ? probability
                                                       : 1 - probability;
      }
    }
  });
  return Formula(std::make_shared<const LayeredCircuit>(std::move(network)), std::move(name));
}

inline bool is_within_bounds(const Number& bounded, double expected) {
  const auto [lower, upper] = compute_bounds(bounded);
  const Rational value = Rational::from_double(expected);
  return lower.value_or(value) <= value && value <= upper.value_or(value);
}

inline double compute_bound_width(const Number& bounded) {
  const auto [lower, upper] = compute_bounds(bounded);
  return (upper.value() - lower.value()).to_double();
}

}  // namespace tractate::test
