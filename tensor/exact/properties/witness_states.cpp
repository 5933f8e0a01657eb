#include <tractate/tensor/exact/properties/witness_states.hpp>

#include <ranges>

#include <tractate/tensor/exact/contraction/input_rule.hpp>
#include <tractate/tensor/exact/distribution/mask_values.hpp>

namespace tractate::tensor {
namespace {

/// Returns the smallest fraction of nonzero weights that a table among `layers` has at `state`.
double compute_nonzero_fraction(std::span<const InputUnits> layers, std::uint32_t state) {
  double fraction = 1;
  for (const auto& [network, input, block] : layers) {
    if (!input->is_table()) continue;
    const std::span weights(network->row(*block, state), block->columns());
    fraction = std::min(fraction, 1 - static_cast<double>(std::ranges::count(weights, 0.0F)) /
                                          static_cast<double>(weights.size()));
  }
  return fraction;
}

std::optional<Rational> draw_discrete_value(std::span<const InputUnits> layers, const Mask* mask,
                                            Rng& rng) {
  const std::uint32_t state_count = layers[0].input->size;
  const std::uint32_t offset = rng.below(state_count);
  std::optional<Rational> best_state;
  double best_fraction = -1;
  for (std::uint32_t i = 0; i < state_count && best_fraction < 1; ++i) {
    const std::uint32_t state = (offset + i) % state_count;
    if (mask != nullptr && mask->values[state].is_zero()) continue;
    if (const double fraction = compute_nonzero_fraction(layers, state); fraction > best_fraction) {
      best_fraction = fraction;
      best_state = state;
    }
  }
  return best_state;
}

std::optional<Rational> draw_real_value(std::span<const InputUnits> layers, const Mask* mask,
                                        Rng& rng) {
  Interval support;
  Interval preferred;
  for (const auto& [network, input, block] : layers) {
    if (input->family == Family::spline) {
      const Rational start = Rational::from_double(input->start);
      support =
          intersect(support, {start, start + Rational::from_double(input->step) * input->size});
    } else {
      const Rational mean = Rational::from_double(*network->row(*block, 0));
      const Rational deviation = Rational::from_double(*network->row(*block, 1));
      preferred = {mean - deviation, mean + deviation};
    }
  }
  std::vector<Interval> intervals{support};
  if (mask != nullptr) {
    intervals.clear();
    for (const auto [value, interval] : std::views::zip(mask->values, mask->intervals)) {
      if (!value.is_zero()) intervals.push_back(intersect(interval, support));
    }
  }
  std::erase_if(intervals, [](const Interval& interval) { return interval.is_empty(); });
  if (intervals.empty()) return std::nullopt;
  Interval interval = intervals[rng.below(static_cast<std::uint32_t>(intervals.size()))];
  if (!intersect(interval, preferred).is_empty()) interval = intersect(interval, preferred);
  if (!interval.lower || !interval.upper) return interval.interior_point();
  return *interval.lower + (*interval.upper - *interval.lower) * Rational(1 + rng.below(15), 16);
}

}  // namespace

const Rational& ProductState::get_value(const Factor& factor, Variable v) const {
  const std::string_view name = factor.network->signature().names[v];
  return values.at({std::string(name), factor.get_copy(name)});
}

Evidence ProductState::to_evidence(const Variables& variables) const {
  Evidence evidence(variables);
  for (Variable v = 0; v < variables.size(); ++v)
    evidence.observe(variables, v, values.at({std::string(variables.name(v)), visible_copy}));
  return evidence;
}

std::optional<ProductState> draw_candidate_state(const Product& product, Rng& rng) {
  std::map<std::pair<std::string, VariableCopy>, std::vector<InputUnits>> layers_by_copy;
  for (const Factor& factor : product.factors) {
    const Structure& structure = factor.network->structure();
    factor.network->for_each_block([&](const Component&, LayerId id, const Block& block) {
      if (structure[id].operation != Operation::input) return;
      const std::string_view name = structure.signature().names[structure[id].variable];
      layers_by_copy[{std::string(name), factor.get_copy(name)}].push_back(
          {factor.network.get(), &structure.input(id), &block});
    });
  }
  const std::vector<Mask> masks = merge_masks(product.masks);
  ProductState state;
  for (const auto& [key, layers] : layers_by_copy) {
    const Mask* mask = find_merged_mask(masks, key.first, key.second);
    std::optional<Rational> value = layers[0].input->is_real()
                                        ? draw_real_value(layers, mask, rng)
                                        : draw_discrete_value(layers, mask, rng);
    if (!value) return std::nullopt;
    state.values[key] = std::move(*value);
  }
  return state;
}

}  // namespace tractate::tensor
