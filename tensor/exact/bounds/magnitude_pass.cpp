#include <tractate/tensor/exact/bounds/magnitude_pass.hpp>

#include <tractate/algebra/dense/kernels.hpp>
#include <tractate/tensor/exact/bounds/input_magnitudes.hpp>

namespace tractate::tensor {
namespace {

constexpr std::int64_t min_mantissa_exponent = -400;

/// Returns 2^`exponent`, or 2^-400 if that is more.
double bound_power_of_two(std::int64_t exponent) {
  return std::bit_cast<double>((std::max(exponent, min_mantissa_exponent) + 1023) << 52);
}

/// Returns a bound on the relative error of a sum of `term_count` products with absolute weights.
double bound_weighted_sum_error(std::size_t term_count) {
  return static_cast<double>(term_count + 4) * 0x1p-52;
}

MagnitudeBounds apply_absolute_weights(const MagnitudeBounds& inputs,
                                       const dense::Matrix<double>& weights) {
  MagnitudeBounds result{dense::multiply(inputs.mantissas, weights), inputs.exponent};
  result.round_up(bound_weighted_sum_error(weights.row_count()));
  return result;
}

MagnitudeBounds multiply_magnitudes(const MagnitudeBounds& a, const MagnitudeBounds& b,
                                    bool is_kronecker) {
  const std::size_t width = is_kronecker ? b.mantissas.column_count() : 1;
  MagnitudeBounds result{{1, a.mantissas.column_count() * width}, a.exponent + b.exponent};
  for (std::size_t i = 0; i < a.mantissas.column_count(); ++i) {
    for (std::size_t j = 0; j < width; ++j)
      result.mantissas(0, i * width + j) = a.mantissas(0, i) * b.mantissas(0, is_kronecker ? j : i);
  }
  result.round_up(bound_weighted_sum_error(1));
  return result;
}

/// Returns the flow through each unit divided by its value, which is 0 if the value is.
std::vector<double> divide_flow(std::vector<double> flow, const MagnitudeBounds& values) {
  for (std::size_t unit = 0; unit < flow.size(); ++unit)
    flow[unit] = values.mantissas(0, unit) > 0 ? flow[unit] / values.mantissas(0, unit) : 0;
  return flow;
}

/// Returns the ratio of the scales of `a` and `b`, limited to the range of a double.
double compute_scale_ratio(const MagnitudeBounds& a, const MagnitudeBounds& b) {
  return bound_power_of_two(std::min<std::int64_t>(a.exponent - b.exponent, 600));
}

/// Returns the larger of each pair of entries.
MagnitudeBounds maximize_magnitudes(MagnitudeBounds a, MagnitudeBounds b) {
  if (a.exponent < b.exponent) std::swap(a, b);
  const double scale = compute_scale_ratio(b, a);
  std::ranges::transform(a.mantissas.values(), b.mantissas.values(), a.mantissas.values().begin(),
                         [&](double x, double y) { return std::max(x, scale * y); });
  a.round_up(0);
  return a;
}

}  // namespace

MagnitudeBounds MagnitudeBounds::from_values(const dense::Matrix<WideFloat>& values,
                                             double relative_error) {
  MagnitudeBounds result{{values.row_count(), values.column_count()},
                         std::ranges::max(values.values(), {}, &WideFloat::exponent).exponent()};
  std::ranges::transform(values.values(), result.mantissas.values().begin(), [&](WideFloat x) {
    return x.mantissa() * bound_power_of_two(x.exponent() - result.exponent);
  });
  result.round_up(relative_error);
  return result;
}

void MagnitudeBounds::round_up(double relative_error) {
  const WideFloat largest(std::ranges::max(mantissas.values()));
  if (largest.is_zero()) {
    exponent = WideFloat::min_exponent / (1 << 24);
    return;
  }
  const int shift = static_cast<int>(largest.exponent()) + 1;
  const double factor = std::ldexp(1 + 2 * relative_error, -shift);
  for (double& x : mantissas.values())
    x = x == 0 ? 0 : std::max(x * factor, bound_power_of_two(min_mantissa_exponent));
  exponent += shift;
}

MagnitudePass::MagnitudePass(const Network& network, const Component& component,
                             const std::function<MagnitudeBounds(LayerId)>& bound_input)
    : structure_(network.structure()),
      weights_(structure_.size()),
      tables_(structure_.size()),
      is_absorbed_(structure_.size()) {
  std::vector<std::uint32_t> remaining_uses(structure_.size());
  for (LayerId id = 0; id < structure_.size(); ++id) {
    for (const LayerId child : structure_[id].children) ++remaining_uses[child];
  }
  for (LayerId id = 0; id < structure_.size(); ++id) {
    check_interrupt();
    const Layer& layer = structure_[id];
    if (layer.children.empty()) tables_[id] = {layer.variable, bound_input(id)};
    if (layer.children.empty() || !layer.has_weights()) continue;
    const Block& block = component.blocks[id];
    dense::Matrix<double> weights(block.rows, block.units);
    for (std::size_t i = 0; i < block.rows; ++i) {
      for (std::size_t j = 0; j < block.units; ++j)
        weights(i, j) = get_weight_magnitude(network, block, i, j);
    }
    // The maximum of a sum on one variable is tighter than the sum of the maxima.
    std::optional<UnivariateTable>& input = tables_[layer.children[0]];
    if (layer.operation != Operation::sum || !input) {
      weights_[id] = std::move(weights);
      continue;
    }
    tables_[id] = {input->variable, apply_absolute_weights(input->values, weights)};
    if (--remaining_uses[layer.children[0]] > 0) continue;
    is_absorbed_[layer.children[0]] = true;
    input.reset();
  }
}

MagnitudeBounds MagnitudePass::evaluate_layer(LayerId id, std::span<const MagnitudeBounds> values,
                                              const AllowedStates& allowed) const {
  const Layer& layer = structure_[id];
  if (const std::optional<UnivariateTable>& table = tables_[id]) {
    const dense::Matrix<double>& rows = table->values.mantissas;
    const auto restriction = allowed.find(table->variable);
    MagnitudeBounds maxima{{1, rows.column_count()}, table->values.exponent};
    for (std::size_t state = 0; state < rows.row_count(); ++state) {
      if (restriction != allowed.end() && !restriction->second[state]) continue;
      std::ranges::transform(maxima.mantissas[0], rows[state], maxima.mantissas[0].begin(),
                             [](double a, double b) { return std::max(a, b); });
    }
    return maxima;
  }
  const MagnitudeBounds& first = values[layer.children.front()];
  if (layer.operation == Operation::sum) return apply_absolute_weights(first, weights_[id]);
  if (layer.operation != Operation::mixing) {
    MagnitudeBounds product =
        multiply_magnitudes(first, values[layer.children[1]], layer.has_weights());
    return layer.has_weights() ? apply_absolute_weights(product, weights_[id]) : product;
  }
  MagnitudeBounds total{{1, first.mantissas.column_count()}, first.exponent};
  for (const LayerId child : layer.children)
    total.exponent = std::max(total.exponent, values[child].exponent);
  for (std::size_t i = 0; i < layer.children.size(); ++i) {
    const MagnitudeBounds& child = values[layer.children[i]];
    const double scale = compute_scale_ratio(child, total);
    for (std::size_t unit = 0; unit < total.mantissas.column_count(); ++unit)
      total.mantissas(0, unit) += scale * child.mantissas(0, unit) * weights_[id](i, unit);
  }
  total.round_up(bound_weighted_sum_error(layer.children.size()));
  return total;
}

void MagnitudePass::propagate_flow(LayerId id, std::span<const MagnitudeBounds> values,
                                   std::vector<std::vector<double>>& flows) const {
  const Layer& layer = structure_[id];
  const std::vector<double> ratios = divide_flow(flows[id], values[id]);
  if (layer.operation == Operation::hadamard || layer.operation == Operation::mixing) {
    for (std::size_t i = 0; i < layer.children.size(); ++i) {
      const MagnitudeBounds& child = values[layer.children[i]];
      const double scale = compute_scale_ratio(child, values[id]);
      for (std::size_t unit = 0; unit < ratios.size(); ++unit) {
        flows[layer.children[i]][unit] +=
            layer.has_weights()
                ? scale * child.mantissas(0, unit) * weights_[id](i, unit) * ratios[unit]
                : flows[id][unit];
      }
    }
    return;
  }
  const bool is_tucker = layer.operation == Operation::tucker;
  const LayerId first = layer.children.front();
  const LayerId last = layer.children.back();
  const MagnitudeBounds inputs =
      is_tucker ? multiply_magnitudes(values[first], values[last], true) : values[first];
  const double scale = compute_scale_ratio(inputs, values[id]);
  for (std::size_t i = 0; i < weights_[id].row_count(); ++i) {
    const double flow = scale * inputs.mantissas(0, i) * dense::dot(weights_[id][i], ratios);
    flows[last][i % flows[last].size()] += flow;
    if (is_tucker) flows[first][i / flows[last].size()] += flow;
  }
}

WideFloat MagnitudePass::bound_deviations(std::span<const MagnitudeBounds> values,
                                          const AllowedStates& deviations) const {
  std::vector<MagnitudeBounds> bounds(structure_.size());
  for (LayerId id = 0; id < structure_.size(); ++id) {
    const Layer& layer = structure_[id];
    const bool is_tucker = layer.operation == Operation::tucker;
    if (!is_tucker && layer.operation != Operation::hadamard) {
      if (!is_absorbed_[id]) bounds[id] = evaluate_layer(id, bounds, deviations);
      continue;
    }
    const LayerId first = layer.children[0];
    const LayerId second = layer.children[1];
    bounds[id] = maximize_magnitudes(multiply_magnitudes(bounds[first], values[second], is_tucker),
                                     multiply_magnitudes(values[first], bounds[second], is_tucker));
    if (is_tucker) bounds[id] = apply_absolute_weights(bounds[id], weights_[id]);
  }
  return WideFloat(bounds.back().mantissas(0, 0), bounds.back().exponent);
}

WideFloat MagnitudePass::run(const AllowedStates& allowed, const AllowedStates& deviations,
                             std::vector<std::vector<double>>& gains) const {
  check_interrupt();
  std::vector<MagnitudeBounds> values(structure_.size());
  std::vector<std::vector<double>> flows(structure_.size());
  for (LayerId id = 0; id < structure_.size(); ++id) {
    if (is_absorbed_[id]) continue;
    values[id] = evaluate_layer(id, values, allowed);
    flows[id].resize(values[id].mantissas.column_count());
  }
  const WideFloat bound(values.back().mantissas(0, 0), values.back().exponent);
  if (bound.is_zero()) return bound;
  flows.back()[0] = 1;
  std::vector<std::vector<double>> fractions(gains.size());
  for (LayerId id = structure_.size(); id-- > 0;) {
    const std::optional<UnivariateTable>& table = tables_[id];
    if (!table && !is_absorbed_[id]) propagate_flow(id, values, flows);
    if (!table) continue;
    const std::vector<double> ratios = divide_flow(flows[id], values[id]);
    std::vector<double>& fraction = fractions[table->variable];
    fraction.resize(gains[table->variable].size());
    for (std::size_t state = 0; state < fraction.size(); ++state)
      fraction[state] += dense::dot(table->values.mantissas[state], ratios);
  }
  for (std::size_t v = 0; v < gains.size(); ++v)
    std::ranges::transform(gains[v], fractions[v], gains[v].begin(), std::multiplies());
  return deviations.empty() ? bound : bound_deviations(values, deviations);
}

}  // namespace tractate::tensor
