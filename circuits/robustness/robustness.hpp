#pragma once

// Queries about the states near a point at which a function has another sign. The sign is -1, 0 or
// 1. Each query throws an InputError if the function is complex or symbolic, or if the point lacks
// a variable that the function mentions.

#include <tractate/base/deadline.hpp>
#include <tractate/circuits/circuit.hpp>
#include <tractate/circuits/robustness/perturbation.hpp>

namespace tractate {

/// Checks that `function` keeps its sign while each variable v stays within `radii[v]` of `point`.
/// If `exported` is not null, it receives the question as an SMT-LIB problem.
[[nodiscard]] Verdict check_robust(const Circuit& function, const Evidence& point,
                                   std::span<const Rational> radii,
                                   const Deadline& deadline = Deadline(),
                                   std::string* exported = nullptr);

/// Returns the smallest perturbation of `point` that changes the sign of `function`. The distance
/// of a state x is the maximum of |x[v] - `point`[v]| / `scales[v]`, and a scale of 0 fixes its
/// variable. After `deadline`, the result has bounds on the distance.
[[nodiscard]] Perturbation find_min_perturbation(const Circuit& function, const Evidence& point,
                                                 std::span<const Rational> scales,
                                                 const Deadline& deadline = Deadline());

/// Returns, for each variable, the distance from `point` to the nearest change of the sign of
/// `function` if only that variable moves, or infinity if there is none. Throws a Refusal if a
/// distance is undecided.
[[nodiscard]] std::vector<Number> find_flip_distances(const Circuit& function,
                                                      const Evidence& point,
                                                      const Deadline& deadline = Deadline());

/// Throws an InputError unless `lengths` has one non-negative entry for each of `variables`. `role`
/// names an entry in the message.
void require_lengths(std::span<const Rational> lengths, const Variables& variables,
                     std::string_view role);

}  // namespace tractate
