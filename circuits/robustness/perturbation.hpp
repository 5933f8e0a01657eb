#pragma once

#include <optional>

#include <tractate/algebra/number.hpp>
#include <tractate/base/verdict.hpp>

namespace tractate {

/// The smallest perturbation of a point that changes the sign of a function. Its distance is the
/// infimum of the distances of the states with another sign.
struct Perturbation {
  /// The infimum, or an upper bound on it if `lower_bound` is present. It is infinite if no state
  /// with another sign is known.
  Number distance = Number::infinity();
  /// A lower bound on the infimum. It is present unless `distance` is proved to be the infimum.
  std::optional<Number> lower_bound{};
  /// Whether the sign changes at exactly `distance`, and not only beyond it.
  bool attained = false;
  /// A state with another sign, which was verified by exact evaluation. It is empty if `distance`
  /// is infinite. It may be slightly farther than `distance`, so that it is a floating-point input.
  Witness::NamedValues state{};
  /// The value of the function at `state`.
  Number value{};
};

}  // namespace tractate
