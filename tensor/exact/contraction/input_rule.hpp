#pragma once

// Reduces the integrals over one variable to finite sums, for any mix of input families.

#include <tractate/tensor/exact/contraction/contraction.hpp>
#include <tractate/tensor/exact/contraction/function_pool.hpp>

namespace tractate::tensor {

/// An exact quadrature rule: the integral of basis function b times a product of units is the sum,
/// over the nodes n, of coefficient (n, b) times the node's moment of those units. For a discrete
/// variable, a node is a state, and its moment is the product of the units' values.
struct InputRule {
  /// The moment is the integral over `cell` of x^`degree`, `gaussian` and the units, or else the
  /// product of the units at `point`. No spline has a knot inside `cell`.
  struct RealNode {
    std::optional<Rational> point{};
    Interval cell{};
    long degree = 0;
    std::optional<Gaussian> gaussian{};
  };

  /// The modes that share this copy of the variable, in ascending order.
  std::vector<std::uint32_t> modes{};
  /// Exactly one of these two lists is nonempty.
  std::vector<std::uint32_t> states{};
  std::vector<RealNode> real_nodes{};
  std::size_t function_count = 1;
  /// The coefficients, node by node, or empty if the only function is the constant 1.
  std::vector<Number> coefficients{};

  [[nodiscard]] std::size_t node_count() const { return states.size() + real_nodes.size(); }
};

/// Returns the rule, without its modes, for each of `functions` times `masks`. An empty `functions`
/// is the constant 1. `inputs` has the variable's description in each mode, and `observed` its
/// value if it has one. Throws a Refusal if there would be more than 2^24 coefficients.
[[nodiscard]] InputRule make_input_rule(std::span<const Input> inputs,
                                        std::vector<Univariate> functions,
                                        std::span<const Mask* const> masks,
                                        const std::optional<Rational>& observed);

/// One mode's input layer.
struct InputUnits {
  const Network* network;
  const Input* input;
  const Block* block;
};

/// Returns the first of the three B-splines of `input` that are nonzero at `node`.
[[nodiscard]] std::uint32_t find_first_spline(const Input& input, const InputRule::RealNode& node);

// In the next two functions, a spline mode has three entries, for its B-splines at `node`, and a
// Gaussian mode has one for each unit. The last mode varies fastest.

/// Returns the moments of `node`, if neither it nor a mode is Gaussian, and otherwise nullopt.
[[nodiscard]] std::optional<std::vector<Number>> find_rational_moments(
    std::span<const InputUnits> modes, const InputRule::RealNode& node);
/// Returns the moments of `node`, which must not be rational.
[[nodiscard]] std::vector<Ball> enclose_moments(std::span<const InputUnits> modes,
                                                const InputRule::RealNode& node, long precision);

/// Returns the value of each binomial unit at each of the ascending `states`, state by state.
[[nodiscard]] std::vector<Ball> enclose_binomial_values(const InputUnits& units,
                                                        std::span<const std::uint32_t> states,
                                                        long precision);
/// Returns the sum of each binomial unit over all states.
[[nodiscard]] std::vector<Ball> enclose_binomial_totals(const InputUnits& units, long precision);

}  // namespace tractate::tensor
