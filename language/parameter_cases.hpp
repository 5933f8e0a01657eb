#pragma once

// A result with parameters is computed for generic values, at which no weight is zero or negative.
// These functions account for the other values in the ranges, by evaluating the query there.

#include <tractate/language/language.hpp>

namespace tractate {

/// Evaluates the query again with numbers for some parameters, and with the given timeout. Throws
/// an InputError where the query is undefined.
using CaseEvaluator = std::function<Answer(const Substitution& values, double timeout)>;

/// Returns a verdict on all values in the ranges, given the one on generic values.
[[nodiscard]] Verdict extend_verdict(Verdict generic, const Conditions& conditions,
                                     const CaseEvaluator& evaluate, const Deadline& deadline);

/// Throws a Refusal if the query has another value somewhere that `formula` is defined, or may have
/// one. Reports a note if the ranges include negative weights, at which it may have no value.
void require_valid_formula(const Number& formula, const Conditions& conditions,
                           const CaseEvaluator& evaluate, const Deadline& deadline);

/// For a result that is stored, such as a circuit: throws a Refusal unless each assumption that
/// affects it holds on the whole ranges. Values at which its weights are undefined are not exempt,
/// since a later operation may cancel those weights.
void require_proved_assumptions(const Conditions& conditions, const Deadline& deadline);

}  // namespace tractate
