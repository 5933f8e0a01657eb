#pragma once

#include <tractate/tensor/exact/contraction/complex_arrays.hpp>
#include <tractate/tensor/exact/contraction/input_rule.hpp>

namespace tractate::tensor {

/// Computes the joint tensor of an input step, with a row for each basis function.
template <class Arithmetic>
class InputTensor {
 public:
  using Arrays = ComplexArrays<Arithmetic>;
  using Tensor = Arrays::Tensor;

  InputTensor(const Arrays& arrays, std::span<const Mode> term, const ContractionStep& step)
      : arrays_(arrays), term_(term), step_(step), widths_(get_mode_widths(term, step)) {}

  /// Returns the tensor for `rules`, one for each copy of the variable. The modes of different
  /// copies are integrated separately. Only the first rule may have several functions.
  [[nodiscard]] Tensor compute(std::span<const InputRule> rules) const {
    if (rules.size() == 1) return apply_rule(rules[0]);
    std::optional<Tensor> product;
    for (const InputRule& rule : rules) {
      std::vector<Axis> axes;
      for (const std::size_t width : widths_) axes.push_back({width, 1});
      for (const std::uint32_t mode : rule.modes) axes[mode].source_width = widths_[mode];
      Tensor factor = Arrays::expand(apply_rule(rule), axes);
      product = product ? arrays_.multiply_entries(*product, factor, multiply_widths(widths_))
                        : std::move(factor);
    }
    return std::move(product).value();
  }

 private:
  [[nodiscard]] InputUnits get_units(std::uint32_t mode) const {
    const LayerId layer = step_.layers[mode];
    const Network* network = term_[mode].network;
    return {network, &network->structure().input(layer), &term_[mode].component->blocks[layer]};
  }

  [[nodiscard]] Tensor load_rows(std::uint32_t mode, std::span<const std::uint32_t> rows) const {
    const InputUnits units = get_units(mode);
    if (units.input->family != Family::binomial)
      return arrays_.load_weights(*units.network, *units.block, rows, term_[mode].is_conjugate);
    const Arithmetic& arithmetic = arrays_.arithmetic;
    return {arithmetic.from_balls(enclose_binomial_values(units, rows, arithmetic.precision()))};
  }

  [[nodiscard]] Tensor load_coefficients(const InputRule& rule) const {
    if (!rule.coefficients.empty()) return {arrays_.arithmetic.from_numbers(rule.coefficients)};
    const std::vector<float> ones(rule.node_count(), 1);
    return {arrays_.arithmetic.from_floats({ones.data(), 1, ones.size()}, std::array{0U}, 1)};
  }

  /// Returns Aᵀ B, where both have `row_count` rows.
  [[nodiscard]] Tensor multiply_transposed(const Tensor& a, const Tensor& b,
                                           std::size_t row_count) const {
    return arrays_.multiply_mode(b, a, std::array{row_count, b.size() / row_count}, 0);
  }

  /// Returns the row-wise Kronecker product of `a` and `b`, or `b` if `a` is absent.
  [[nodiscard]] Tensor multiply_khatri_rao(const std::optional<Tensor>& a, Tensor b,
                                           std::size_t row_count) const {
    if (!a) return b;
    const std::size_t m = a->size() / row_count;
    const std::size_t n = b.size() / row_count;
    return arrays_.multiply_entries(Arrays::expand(*a, std::array{Axis{m, m}, Axis{n, 1}}),
                                    Arrays::expand(b, std::array{Axis{m, 1}, Axis{n, n}}), m * n);
  }

  [[nodiscard]] Tensor apply_rule(const InputRule& rule) const {
    if (rule.real_nodes.empty()) return apply_discrete_rule(rule);
    std::vector<Tensor> moments;
    for (const InputRule::RealNode& node : rule.real_nodes)
      moments.push_back(compute_moments(rule.modes, node));
    return multiply_transposed(load_coefficients(rule), Arrays::stack(std::move(moments)),
                               rule.node_count());
  }

  /// The sum over the states is one matrix product, with about half of the modes on each side.
  [[nodiscard]] Tensor apply_discrete_rule(const InputRule& rule) const {
    const std::size_t state_count = rule.states.size();
    if (const InputUnits units = get_units(rule.modes[0]);
        units.input->family == Family::binomial && rule.modes.size() == 1 &&
        rule.coefficients.empty() && state_count == units.input->size) {
      const Arithmetic& arithmetic = arrays_.arithmetic;
      return {arithmetic.from_balls(enclose_binomial_totals(units, arithmetic.precision()))};
    }
    std::optional<Tensor> left;
    std::optional<Tensor> right;
    if (!rule.coefficients.empty()) left = load_coefficients(rule);
    std::size_t left_width = rule.function_count;
    std::size_t right_width = 1;
    for (const std::uint32_t mode : rule.modes) right_width *= widths_[mode];
    for (const std::uint32_t mode : rule.modes) {
      const bool is_left =
          !right && mode != rule.modes.back() && left_width * widths_[mode] < right_width;
      std::optional<Tensor>& side = is_left ? left : right;
      side = multiply_khatri_rao(side, load_rows(mode, rule.states), state_count);
      left_width *= is_left ? widths_[mode] : 1;
      right_width /= is_left ? widths_[mode] : 1;
    }
    if (!left) left = load_coefficients(rule);
    return multiply_transposed(left.value(), right.value(), state_count);
  }

  /// Returns the moments of `node`, after each spline mode has combined its B-splines into units.
  [[nodiscard]] Tensor compute_moments(std::span<const std::uint32_t> modes,
                                       const InputRule::RealNode& node) const {
    std::vector<InputUnits> units;
    std::vector<std::size_t> widths;
    for (const std::uint32_t mode : modes) {
      units.push_back(get_units(mode));
      widths.push_back(units.back().input->family == Family::spline ? 3 : widths_[mode]);
    }
    const Arithmetic& arithmetic = arrays_.arithmetic;
    const std::optional<std::vector<Number>> fractions = find_rational_moments(units, node);
    Tensor moments{
        fractions ? arithmetic.from_numbers(*fractions)
                  : arithmetic.from_balls(enclose_moments(units, node, arithmetic.precision()))};
    for (std::size_t i = 0; i < modes.size(); ++i) {
      if (units[i].input->family != Family::spline) continue;
      const std::uint32_t first = find_first_spline(*units[i].input, node);
      moments = arrays_.multiply_mode(
          moments, load_rows(modes[i], std::array{first, first + 1, first + 2}), widths, i);
      widths[i] = widths_[modes[i]];
    }
    return moments;
  }

  const Arrays& arrays_;
  std::span<const Mode> term_;
  const ContractionStep& step_;
  std::vector<std::size_t> widths_;
};

}  // namespace tractate::tensor
