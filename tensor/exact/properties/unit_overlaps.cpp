#include <tractate/tensor/exact/properties/unit_overlaps.hpp>

#include <tractate/tensor/exact/contraction/input_rule.hpp>

namespace tractate::tensor {
namespace {

constexpr long unit_value_precision = 128;

/// The values of the units of one component at a state. In a monotone component they are lower
/// bounds, which are zero only if the values are.
class UnitValues {
 public:
  UnitValues(const Factor& factor, const Component& component, const ProductState& state)
      : factor_(factor),
        structure_(factor.network->structure()),
        component_(component),
        state_(state) {
    for (LayerId id = 0; id < structure_.size(); ++id) {
      check_interrupt();
      const Layer& layer = structure_[id];
      has_visible_variable_.push_back(
          layer.children.empty()
              ? factor.get_copy(structure_.signature().names[layer.variable]) == visible_copy
              : std::ranges::any_of(layer.children, [&](LayerId child) -> bool {
                  return has_visible_variable_[child];
                }));
      values_.push_back(is_weighted_sum(id) ? sum_inputs(id) : evaluate_without_sum(id));
    }
  }

  [[nodiscard]] bool is_root_nonzero() const { return !values_.back()[0].contains_zero(); }

  /// Returns the first overlap from the root down. The root must be nonzero.
  [[nodiscard]] std::optional<UnitOverlap> find_overlap(bool requires_signed_weight) const {
    std::vector<std::vector<bool>> is_active;
    for (const std::uint32_t unit_count : component_.units) is_active.emplace_back(unit_count);
    is_active.back()[0] = true;
    for (LayerId id = structure_.size(); id-- > 0;) {
      check_interrupt();
      if (!has_visible_variable_[id]) continue;
      const std::vector<Ball> inputs = list_shared_inputs(id);
      for (std::uint32_t unit = 0; unit < component_.units[id]; ++unit) {
        if (!is_active[id][unit]) continue;
        const std::vector<std::uint32_t> rows = list_nonzero_rows(id, unit, inputs);
        for (std::size_t i = 0; i < rows.size() && rows.size() > 1; ++i) {
          const std::complex<double> weight = get_weight(id, rows[i], unit);
          if (!requires_signed_weight || weight.real() < 0 || weight.imag() != 0)
            return UnitOverlap{0, 0, id, unit, {rows[i], rows[i == 0 ? 1 : 0]}, weight};
        }
        activate_inputs(id, unit, rows, is_active);
      }
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] bool is_weighted_sum(LayerId id) const {
    const Layer& layer = structure_[id];
    return layer.children.empty() ? structure_.input(id).family == Family::spline
                                  : layer.has_weights();
  }

  [[nodiscard]] std::complex<double> get_weight(LayerId id, std::size_t row,
                                                std::size_t unit) const {
    const Block& block = component_.blocks[id];
    const float* weights = factor_.network->row(block, row);
    if (block.complex) return {weights[2 * unit], weights[2 * unit + 1]};
    return weights[unit];
  }

  static Ball to_ball(std::complex<double> value) {
    Ball ball;
    ball.set_precision(unit_value_precision);
    acb_set_d_d(ball.raw(), value.real(), value.imag());
    return ball;
  }

  [[nodiscard]] InputUnits get_input_units(LayerId id) const {
    return {factor_.network.get(), &structure_.input(id), &component_.blocks[id]};
  }

  [[nodiscard]] std::vector<Ball> evaluate_without_sum(LayerId id) const {
    const Layer& layer = structure_[id];
    std::vector<Ball> values;
    if (layer.operation == Operation::hadamard) {
      for (std::size_t unit = 0; unit < component_.units[id]; ++unit)
        values.push_back(values_[layer.children[0]][unit] * values_[layer.children[1]][unit]);
      return values;
    }
    const Rational& x = state_.get_value(factor_, layer.variable);
    const InputUnits units = get_input_units(id);
    if (units.input->is_real()) return enclose_moments({&units, 1}, {x}, unit_value_precision);
    const auto state = static_cast<std::uint32_t>(x.to_long().value());
    if (!units.input->is_table())
      return enclose_binomial_values(units, {&state, 1}, unit_value_precision);
    for (std::size_t unit = 0; unit < component_.units[id]; ++unit)
      values.push_back(to_ball(get_weight(id, state, unit)));
    return values;
  }

  /// Returns the value that each row of weights of a sum, Tucker or spline layer multiplies. It is
  /// empty for any other layer.
  [[nodiscard]] std::vector<Ball> list_shared_inputs(LayerId id) const {
    const Layer& layer = structure_[id];
    if (layer.operation == Operation::sum) return values_[layer.children[0]];
    std::vector<Ball> inputs;
    if (layer.operation == Operation::tucker) {
      for (const Ball& a : values_[layer.children[0]]) {
        for (const Ball& b : values_[layer.children[1]]) inputs.push_back(a * b);
      }
    } else if (layer.children.empty() && is_weighted_sum(id)) {
      const InputUnits units = get_input_units(id);
      const InputRule::RealNode node{state_.get_value(factor_, layer.variable)};
      inputs.resize(find_first_spline(*units.input, node));
      for (const Number& spline : find_rational_moments({&units, 1}, node).value())
        inputs.push_back(spline.enclose(unit_value_precision));
      inputs.resize(units.block->rows);
    }
    return inputs;
  }

  [[nodiscard]] const Ball& get_input(LayerId id, std::size_t row, std::size_t unit,
                                      const std::vector<Ball>& shared_inputs) const {
    return shared_inputs.empty() ? values_[structure_[id].children[row]][unit] : shared_inputs[row];
  }

  [[nodiscard]] std::vector<Ball> sum_inputs(LayerId id) const {
    const std::vector<Ball> inputs = list_shared_inputs(id);
    std::vector<Ball> sums(component_.units[id]);
    for (std::size_t unit = 0; unit < sums.size(); ++unit) {
      for (std::size_t row = 0; row < component_.blocks[id].rows; ++row) {
        add_product(sums[unit], to_ball(get_weight(id, row, unit)),
                    get_input(id, row, unit, inputs));
        if (component_.field == Field::nonnegative && !sums[unit].contains_zero()) break;
      }
    }
    return sums;
  }

  [[nodiscard]] std::vector<std::uint32_t> list_nonzero_rows(
      LayerId id, std::size_t unit, const std::vector<Ball>& inputs) const {
    std::vector<std::uint32_t> rows;
    for (std::uint32_t row = 0; is_weighted_sum(id) && row < component_.blocks[id].rows; ++row) {
      if (get_weight(id, row, unit) != 0.0 && !get_input(id, row, unit, inputs).contains_zero())
        rows.push_back(row);
    }
    return rows;
  }

  void activate_inputs(LayerId id, std::size_t unit, std::span<const std::uint32_t> rows,
                       std::vector<std::vector<bool>>& is_active) const {
    const auto& [operation, children, variable, tied_to] = structure_[id];
    if (operation == Operation::hadamard)
      is_active[children[0]][unit] = is_active[children[1]][unit] = true;
    for (const std::uint32_t row : rows) {
      if (operation == Operation::sum) is_active[children[0]][row] = true;
      if (operation == Operation::mixing) is_active[children[row]][unit] = true;
      if (operation != Operation::tucker) continue;
      is_active[children[0]][row / component_.units[children[1]]] = true;
      is_active[children[1]][row % component_.units[children[1]]] = true;
    }
  }

  const Factor& factor_;
  const Structure& structure_;
  const Component& component_;
  const ProductState& state_;
  std::vector<std::vector<Ball>> values_;
  std::vector<bool> has_visible_variable_;
};

}  // namespace

std::optional<UnitOverlap> find_unit_overlap(const Product& product, const ProductState& state,
                                             bool requires_signed_weight) {
  // One nonzero term proves a sum over hidden variables nonzero only if no term is negative.
  const auto may_cancel = [](const Factor& factor) {
    return factor.part != Factor::Part::function && !factor.hidden.empty();
  };
  if (std::ranges::any_of(product.factors, may_cancel) || product.scale.differs_from_zero() != true)
    return std::nullopt;
  std::optional<UnitOverlap> overlap;
  for (std::size_t index = 0; index < product.factors.size(); ++index) {
    const Factor& factor = product.factors[index];
    const std::span<const Component> components = factor.network->components();
    bool has_nonzero_term = factor.network->squares().empty();
    for (std::size_t i = 0; i < components.size() && (!overlap || !has_nonzero_term || i == 0);
         ++i) {
      const UnitValues values(factor, components[i], state);
      const bool is_square = components[i].field != Field::nonnegative;
      if (!values.is_root_nonzero()) {
        if (!is_square) return std::nullopt;
        continue;
      }
      has_nonzero_term = has_nonzero_term || is_square;
      if (overlap || (requires_signed_weight && !is_square)) continue;
      overlap = values.find_overlap(requires_signed_weight);
      if (overlap) std::tie(overlap->factor, overlap->component) = std::pair(index, i);
    }
    if (!has_nonzero_term) return std::nullopt;
  }
  return overlap;
}

}  // namespace tractate::tensor
