#pragma once

// An upper bound on the absolute value of one circuit of a network, over a set of states. Weights
// are replaced by their absolute values, and each unit on one variable by its maximum.

#include <map>

#include <tractate/algebra/dense/matrix.hpp>
#include <tractate/base/wide_float.hpp>
#include <tractate/tensor/model/network.hpp>

namespace tractate::tensor {

/// Upper bounds `mantissas` * 2^`exponent` on non-negative numbers. A mantissa is 0 for an exact
/// zero, and otherwise from 2^-400 to 2, so that no product of two and a weight underflows.
struct MagnitudeBounds {
  dense::Matrix<double> mantissas;
  std::int64_t exponent = 0;

  /// Returns bounds on numbers of which `values` are approximations within `relative_error`.
  [[nodiscard]] static MagnitudeBounds from_values(const dense::Matrix<WideFloat>& values,
                                                   double relative_error);
  /// Rounds the mantissas up by `relative_error`, and restores their range.
  void round_up(double relative_error);
};

/// The states that remain for each variable that a search has restricted.
using AllowedStates = std::map<Variable, std::vector<bool>>;

class MagnitudePass {
 public:
  /// `bound_input(layer)` returns the bounds of an input layer, with a column for each unit. It has
  /// a row for each state if the search chooses one, and otherwise a single row.
  MagnitudePass(const Network& network, const Component& component,
                const std::function<MagnitudeBounds(LayerId)>& bound_input);

  /// Returns the bound over `allowed`. Unless `deviations` is empty, it must list every variable,
  /// and the bound covers only the states in which some variable has a state that it allows too.
  /// For each variable v whose `gains[v]` has an entry for each state, multiplies those by an
  /// estimate of the fraction of the bound over `allowed` that the state attains.
  [[nodiscard]] WideFloat run(const AllowedStates& allowed, const AllowedStates& deviations,
                              std::vector<std::vector<double>>& gains) const;

 private:
  /// The values of a layer on one variable, at each state.
  struct UnivariateTable {
    Variable variable = no_id;
    MagnitudeBounds values;
  };

  [[nodiscard]] MagnitudeBounds evaluate_layer(LayerId id, std::span<const MagnitudeBounds> values,
                                               const AllowedStates& allowed) const;
  /// Returns the bound over the states with a deviation, given the `values` over all allowed
  /// states.
  [[nodiscard]] WideFloat bound_deviations(std::span<const MagnitudeBounds> values,
                                           const AllowedStates& deviations) const;
  /// Adds the share of the bound that passes through each unit of `id` to the flows of its
  /// children.
  void propagate_flow(LayerId id, std::span<const MagnitudeBounds> values,
                      std::vector<std::vector<double>>& flows) const;

  const Structure& structure_;
  /// The absolute weights of each layer that has no table.
  std::vector<dense::Matrix<double>> weights_;
  /// The table of each layer at which the pass starts.
  std::vector<std::optional<UnivariateTable>> tables_;
  /// Whether a layer is used only within a table.
  std::vector<bool> is_absorbed_;
};

}  // namespace tractate::tensor
