// Bounds a product of factors m Σ|c|^2 by the same expression in the bounds of the circuits m and
// c. One factor carries the masks and the sum of each copy of a variable. By Hölder's inequality,
// the others are maximized over it. By Minkowski's, the sum of |c|^2 follows from the inputs'
// 2-norms.

#include <tractate/tensor/exact/bounds/layered_relaxation.hpp>

#include <tractate/tensor/exact/bounds/input_magnitudes.hpp>
#include <tractate/tensor/exact/bounds/layered_marginals.hpp>
#include <tractate/tensor/exact/bounds/leverage_bounds.hpp>
#include <tractate/tensor/exact/bounds/magnitude_pass.hpp>
#include <tractate/tensor/model/spline.hpp>

namespace tractate::tensor {
namespace {

/// Bounds the relative error of the few operations that follow the evaluation of an input.
constexpr double input_rounding_error = 0x1p-48;
constexpr long mass_accurate_bits = 16;

WideFloat compute_wide_square_root(WideFloat x) {
  return WideFloat(std::sqrt(x.mantissa() * (x.exponent() % 2 == 0 ? 1 : 2)), x.exponent() >> 1);
}

/// Returns an upper bound on the absolute value of `x`, which must be finite.
WideFloat bound_ball_magnitude(const Ball& x) {
  Ball bound;
  acb_get_abs_ubound_arf(arb_midref(acb_realref(bound.raw())), x.raw(), 53);
  return bound.approximate();
}

/// Computes the bounds on the input layers of one circuit of one factor.
class InputBounder {
 public:
  InputBounder(const LayeredCircuit& circuit, const Factor& factor, const Component& component,
               const Evidence& given)
      : circuit_(circuit),
        factor_(factor),
        network_(*factor.network),
        component_(component),
        given_(given),
        is_squared_(factor.part == Factor::Part::function && &component != network_.monotone()) {}

  MagnitudeBounds operator()(LayerId layer) const {
    const Input& input = network_.structure().input(layer);
    const std::string_view name = network_.signature().names[network_.structure()[layer].variable];
    const VariableCopy copy = factor_.get_copy(name);
    const Variable v = copy == visible_copy ? circuit_.variables().at(name) : no_id;
    const bool is_observed = v != no_id && given_.is_observed(v);
    const bool is_carrier = &*std::ranges::find(circuit_.product().factors, copy,
                                                [&](const Factor& factor) {
                                                  return factor.get_copy(name);
                                                }) == &factor_ &&
                            (!is_squared_ || network_.monotone() == nullptr);
    const bool is_summed = is_carrier && v == no_id;

    dense::Matrix<WideFloat> values = !input.is_real()
                                          ? compute_input_magnitudes(network_, component_, layer)
                                      : is_observed ? evaluate_real_input(layer, given_.value(v))
                                                    : bound_real_input(layer, is_summed);
    apply_mask(
        values,
        multiply_mask_values(circuit_.product(), name, copy, input.is_real() ? 0 : input.size),
        is_carrier);
    if (!input.is_real() && is_observed)
      values = dense::select_rows(values, std::array{given_.state(v)});
    const double error = bound_magnitude_error(input) +
                         input_rounding_error * static_cast<double>(values.row_count());
    return MagnitudeBounds::from_values(v == no_id ? reduce_states(values, is_summed) : values,
                                        error);
  }

 private:
  void apply_mask(dense::Matrix<WideFloat>& values, std::span<const WideFloat> mask,
                  bool is_carrier) const {
    for (std::size_t state = 0; state < mask.size(); ++state) {
      if (!is_carrier && !mask[state].is_zero()) continue;
      for (WideFloat& value : values[state])
        value *= is_squared_ ? compute_wide_square_root(mask[state]) : mask[state];
    }
  }

  /// Returns the norm of each column if `is_summed`, and otherwise its maximum.
  [[nodiscard]] dense::Matrix<WideFloat> reduce_states(const dense::Matrix<WideFloat>& values,
                                                       bool is_summed) const {
    dense::Matrix<WideFloat> result(1, values.column_count());
    for (std::size_t unit = 0; unit < values.column_count(); ++unit) {
      WideFloat& total = result(0, unit);
      for (std::size_t state = 0; state < values.row_count(); ++state) {
        const WideFloat x = values(state, unit);
        total = is_summed ? total + (is_squared_ ? x * x : x) : std::max(total, x);
      }
      if (is_summed && is_squared_) total = compute_wide_square_root(total);
    }
    return result;
  }

  /// Returns a bound on the norm of each unit if `is_summed`, and otherwise on its maximum.
  [[nodiscard]] dense::Matrix<WideFloat> bound_real_input(LayerId layer, bool is_summed) const {
    const Input& input = network_.structure().input(layer);
    const Block& block = component_.blocks[layer];
    dense::Matrix<WideFloat> result(1, block.units);
    for (std::size_t unit = 0; unit < block.units; ++unit) {
      double integral = 0;
      double maximum = 0;
      if (input.family == Family::gaussian) {
        integral = 1;
        maximum = std::numbers::inv_sqrtpi / std::numbers::sqrt2 / network_.row(block, 1)[unit];
      }
      // Before they are normalized, the B-splines sum to 1.
      for (std::uint32_t i = 0; input.family == Family::spline && i < block.rows; ++i) {
        const double weight = get_weight_magnitude(network_, block, i, unit);
        integral = (integral + weight) * (1 + input_rounding_error);
        maximum = std::max(maximum,
                           6 * weight / (input.step * get_spline_integral_sixths(i, input.size)));
      }
      result(0, unit) = WideFloat(!is_summed    ? maximum
                                  : is_squared_ ? std::sqrt(integral * maximum)
                                                : integral);
    }
    return result;
  }

  /// Returns a bound on the absolute value of each unit at `x`.
  [[nodiscard]] dense::Matrix<WideFloat> evaluate_real_input(LayerId layer,
                                                             const Rational& x) const {
    const Input& input = network_.structure().input(layer);
    const Block& block = component_.blocks[layer];
    dense::Matrix<WideFloat> result(1, block.units);
    if (input.family == Family::gaussian) {
      for (std::size_t unit = 0; unit < block.units; ++unit) {
        const Rational deviation = Rational::from_double(network_.row(block, 1)[unit]);
        const Gaussian gaussian{Rational::from_double(network_.row(block, 0)[unit]),
                                deviation * deviation};
        result(0, unit) = bound_ball_magnitude(gaussian.density(x).enclose_accurately(50));
      }
      return result;
    }
    const Rational step = Rational::from_double(input.step);
    const Rational position = (x - Rational::from_double(input.start)) / step;
    if (position < 0 || position >= input.size) return result;
    const Rational offset = position - position.floor();
    auto spline = static_cast<std::uint32_t>(position.floor().to_double());
    for (const Rational& doubled : evaluate_doubled_splines(offset, 1 - offset)) {
      const WideFloat height = bound_ball_magnitude(
          Ball(3 * doubled / (step * get_spline_integral_sixths(spline, input.size)), 64));
      for (std::size_t unit = 0; unit < block.units; ++unit)
        result(0, unit) += height * WideFloat(get_weight_magnitude(network_, block, spline, unit));
      ++spline;
    }
    return result;
  }

  const LayeredCircuit& circuit_;
  const Factor& factor_;
  const Network& network_;
  const Component& component_;
  const Evidence& given_;
  bool is_squared_;
};

class LayeredRelaxation final : public MapRelaxation {
 public:
  LayeredRelaxation(const LayeredCircuit& circuit, const Evidence& given)
      : variables_(circuit.variables()), given_(given) {
    // The scale and the divisors cancel in a probability.
    const LayeredCircuit unscaled(Product{circuit.product().factors, circuit.product().masks});
    inverse_mass_ =
        bound_ball_magnitude(Ball(1) / enclose_marginal(unscaled, {}, mass_accurate_bits));
    leverage_bound_ = bound_maximum_by_leverage(unscaled, given).transform(bound_ball_magnitude);
    for (const Factor& factor : circuit.product().factors) {
      FactorPasses& passes = factors_.emplace_back(FactorPasses{&factor});
      for (const Component& component : factor.network->components()) {
        (factor.part == Factor::Part::function && &component != factor.network->monotone()
             ? passes.squared
             : passes.linear)
            .emplace_back(*factor.network, component,
                          InputBounder(circuit, factor, component, given));
      }
    }
  }

  [[nodiscard]] Result solve(std::span<const Decision> decisions,
                             std::span<const State> excluded) const override {
    AllowedStates allowed;
    for (const auto& [v, state, is_negated] : decisions) {
      std::vector<bool>& states =
          allowed.try_emplace(v, variables_.state_count(v), true).first->second;
      for (State s = 0; s < variables_.state_count(v); ++s)
        states[s] = states[s] && (s == state) != is_negated;
    }
    std::vector<std::vector<double>> gains(variables_.size());
    for (Variable v = 0; v < variables_.size(); ++v)
      gains[v].assign(given_.is_observed(v) ? 0 : variables_.state_count(v), 1);
    Result result{inverse_mass_, std::vector(variables_.size(), unobserved)};
    for (const FactorPasses& passes : factors_)
      result.bound *= bound_factor(passes, allowed, excluded, gains);
    result.bound = std::min(result.bound, leverage_bound_.value_or(result.bound));

    // The search branches where even the best state loses the most.
    double min_gain = HUGE_VAL;
    for (Variable v = 0; v < variables_.size(); ++v) {
      const auto restriction = allowed.find(v);
      State& best = result.candidate[v];
      std::size_t choice_count = 0;
      for (State s = 0; s < std::ssize(gains[v]); ++s) {
        if (restriction != allowed.end() && !restriction->second[s]) continue;
        if (choice_count++ == 0 || gains[v][s] > gains[v][best]) best = s;
      }
      if (choice_count > 1 && (result.branching_variable == no_id || gains[v][best] < min_gain))
        std::tie(min_gain, result.branching_variable) = std::pair(gains[v][best], v);
    }
    return result;
  }

 private:
  struct FactorPasses {
    const Factor* factor;
    std::vector<MagnitudePass> linear{};
    std::vector<MagnitudePass> squared{};
  };

  /// Returns, for each variable of `factor`, the rows of its table that are allowed and differ from
  /// `excluded`. The result is empty if `excluded` is, or if `factor` lacks a visible variable.
  [[nodiscard]] AllowedStates find_deviations(const Factor& factor, const AllowedStates& allowed,
                                              std::span<const State> excluded) const {
    const NameTable& names = factor.network->signature().names;
    AllowedStates deviations;
    if (excluded.empty() || names.size() - factor.hidden.size() < variables_.size())
      return deviations;
    for (Variable index = 0; index < names.size(); ++index) {
      const Variable v = variables_.find(names[index]);
      std::vector<bool>& states = deviations[index] = {false};
      if (v == no_id || given_.is_observed(v)) continue;
      states = allowed.contains(v) ? allowed.at(v) : std::vector(variables_.state_count(v), true);
      states[excluded[v]] = false;
    }
    return deviations;
  }

  /// Returns the bound of one factor. `allowed` and `gains` refer to the variables of the circuit.
  [[nodiscard]] WideFloat bound_factor(const FactorPasses& passes, const AllowedStates& allowed,
                                       std::span<const State> excluded,
                                       std::vector<std::vector<double>>& gains) const {
    const NameTable& names = passes.factor->network->signature().names;
    AllowedStates factor_allowed;
    std::vector<std::vector<double>> factor_gains(names.size());
    const auto swap_visible_gains = [&] {
      for (Variable v = 0; v < names.size(); ++v) {
        if (passes.factor->get_copy(names[v]) == visible_copy)
          factor_gains[v].swap(gains[variables_.at(names[v])]);
      }
    };
    for (const auto& [v, states] : allowed) {
      if (passes.factor->get_copy(variables_.name(v)) == visible_copy)
        factor_allowed.emplace(names.find(variables_.name(v)), states);
    }
    const AllowedStates deviations = find_deviations(*passes.factor, allowed, excluded);
    swap_visible_gains();
    WideFloat squares(passes.squared.empty() ? 1 : 0);
    for (const MagnitudePass& pass : passes.squared) {
      const WideFloat amplitude = pass.run(factor_allowed, deviations, factor_gains);
      squares += amplitude * amplitude;
    }
    WideFloat bound = squares * WideFloat(1 + input_rounding_error *
                                                  static_cast<double>(1 + passes.squared.size()));
    for (const MagnitudePass& pass : passes.linear)
      bound *= pass.run(factor_allowed, deviations, factor_gains);
    swap_visible_gains();
    return bound;
  }

  const Variables& variables_;
  Evidence given_;
  WideFloat inverse_mass_;
  /// A bound that holds under any decisions, and that cancellation does not loosen.
  std::optional<WideFloat> leverage_bound_;
  std::vector<FactorPasses> factors_;
};

}  // namespace

std::unique_ptr<MapRelaxation> make_layered_relaxation(const LayeredCircuit& circuit,
                                                       const Evidence& given) {
  return std::make_unique<LayeredRelaxation>(circuit, given);
}

}  // namespace tractate::tensor
