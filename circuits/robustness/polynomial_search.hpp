#pragma once

// Interval branch and bound for the sign of a polynomial on a box.

#include <functional>

#include <tractate/base/deadline.hpp>
#include <tractate/circuits/robustness/axis.hpp>

namespace tractate::robustness {

/// Returns whether the state with these values refutes the claim, by exact evaluation.
using PointVerifier = std::function<bool(std::span<const Rational> values)>;

/// Decides whether `sign` * `circuit` > -`margin` on `region`, which has a range for each variable.
/// The claim is refuted as soon as `verify` returns true. It is undecided unless the range of each
/// leaf is bounded and the leaf is a polynomial on it. It is also undecided after `deadline`, or if
/// the minimum is too near -`margin`.
[[nodiscard]] Outcome search_polynomial(const Circuit& circuit, std::span<const Range> region,
                                        int sign, const Rational& margin,
                                        const PointVerifier& verify, const Deadline& deadline);

}  // namespace tractate::robustness
