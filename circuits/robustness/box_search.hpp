#pragma once

// Branch and bound for the sign of a sum of boxes.

#include <functional>

#include <tractate/base/deadline.hpp>
#include <tractate/circuits/robustness/box_sum.hpp>

namespace tractate::robustness {

/// The claim that `sign` * f > -`margin` at every state of a region, or >= unless `is_strict`.
struct SignClaim {
  int sign = 1;
  Rational margin{};
  bool is_strict = true;
};

/// Returns whether the state with these cells refutes the claim, by exact evaluation.
using CellVerifier = std::function<bool(std::span<const std::uint32_t> cells)>;

/// Decides `claim` for the sum of `boxes` on `region`, which has the cells of each variable. The
/// claim is refuted as soon as `verify` returns true. It is undecided after `node_limit` nodes or
/// `deadline`, or if it depends on differences below about 2^-60 of the sum of all weights.
[[nodiscard]] Outcome search_boxes(std::span<const WeightedBox> boxes,
                                   std::span<const CellRange> region, const SignClaim& claim,
                                   const CellVerifier& verify, std::size_t node_limit,
                                   const Deadline& deadline);

}  // namespace tractate::robustness
