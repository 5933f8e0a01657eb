#pragma once

// Resolves events and indicators, such as `x > 3`, against the variables that they name.

#include <tractate/circuits/calculus/event.hpp>
#include <tractate/language/workspace.hpp>

namespace tractate {

/// Returns `text` with its labels resolved. A variable that is left with one state gets that value.
/// Throws an InputError for an unknown variable or label, or a malformed constraint.
[[nodiscard]] Event resolve_event(const EventText& text, const Variables& variables);

/// Returns the function that is 1 where all `constraints` hold, and otherwise 0. They must be on
/// one variable, which is declared if it is new, or on functions.
[[nodiscard]] Term make_indicator(Workspace& workspace,
                                  std::span<const ConstraintText> constraints);

/// In a file, makes `term` a function of each known variable that `event` mentions.
void include_event_variables(Workspace& workspace, Term& term, const EventText& event);

/// Returns the distribution `p` times the indicator of `given`, apart from `given.values`. Throws
/// ImpossibleEvidence if it has an indicator and its probability is zero.
[[nodiscard]] Formula restrict_to_event(QueryPlanner& planner, const Formula& p,
                                        const Event& given);

}  // namespace tractate
