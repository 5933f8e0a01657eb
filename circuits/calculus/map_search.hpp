#pragma once

#include <tractate/circuits/calculus/query_planner.hpp>

namespace tractate {

/// Returns the most probable completion of `given` under `p`, with the variables that its state
/// refers to. A large compact circuit is not unfolded. If the search times out, the result has an
/// upper bound.
[[nodiscard]] std::pair<MapResult, Variables> find_map_state(QueryPlanner& planner,
                                                             const Formula& p,
                                                             const NamedState& given = {});

/// Returns the same result for a non-negative compact circuit `p` of any size, by local search and
/// branch and bound. Each stage takes at most a quarter of the time that remains of `deadline`.
[[nodiscard]] MapResult search_map_state(QueryPlanner& planner, const Formula& p,
                                         const NamedState& given, const Deadline& deadline);

}  // namespace tractate
