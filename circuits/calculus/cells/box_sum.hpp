#pragma once

#include <tractate/circuits/circuit.hpp>

namespace tractate::cells {

/// A piecewise constant function, such as a tree ensemble, as a weighted sum of box indicators.
struct BoxSum {
  /// A set of values of one variable. The state s of a discrete variable is the interval [s, s +
  /// 1).
  struct Side {
    Variable variable;
    /// Sorted and disjoint.
    std::vector<Interval> intervals;
  };
  struct Box {
    /// Indices of sides on distinct variables.
    std::vector<std::uint32_t> sides;
    Rational weight;
  };

  std::vector<Side> sides;
  /// In the order of the circuit's terms. Each weight is an integer.
  std::vector<Box> boxes;
  /// The positive integer by which the sum is divided.
  Rational denominator = 1;
};

/// The sums of boxes of the circuits in a formula, each with the identity of its subformula.
using BoxSums = std::vector<std::pair<const void*, const BoxSum*>>;

/// Returns `circuit` multiplied out, with its variables numbered as in `variables`. Returns nullopt
/// if it is logical, has an irrational weight or a real leaf that is not piecewise constant, or its
/// nodes have more than about two million terms in total.
[[nodiscard]] std::optional<BoxSum> to_box_sum(const Circuit& circuit, const Variables& variables);

}  // namespace tractate::cells
