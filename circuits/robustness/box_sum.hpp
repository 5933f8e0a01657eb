#pragma once

// A step function as a weighted sum of the indicators of boxes, which is the form of a tree
// ensemble.

#include <tractate/circuits/robustness/axis.hpp>

namespace tractate::robustness {

/// The condition that a variable is in a set of its cells.
struct CellSet {
  Variable variable = 0;
  /// The first cell and the end of each run of consecutive cells, in increasing order.
  std::vector<std::uint32_t> boundaries{};
};

/// `weight` times the indicator of the conjunction of `conditions`, whose variables are distinct.
struct WeightedBox {
  Rational weight;
  std::vector<CellSet> conditions{};
};

/// Returns whether every leaf of `circuit` is constant on each cell of its variable.
[[nodiscard]] bool is_step_function(const Circuit& circuit);

/// Returns boxes whose sum equals `circuit`, which must be an arithmetic step function with the
/// given `axes`. Returns nullopt if a constant is irrational, or if multiplying out the products
/// gives far more boxes than the circuit has edges.
[[nodiscard]] std::optional<std::vector<WeightedBox>> expand_to_boxes(const Circuit& circuit,
                                                                      std::span<const Axis> axes);

}  // namespace tractate::robustness
