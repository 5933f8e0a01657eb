#pragma once

// The implementations of the language's functions for a first argument `g` that is a generating
// model. Each reads the remaining arguments, and returns the function's value.

#include <tractate/language/functions.hpp>

namespace tractate::on_generating {

Value evaluate_mass(ArgumentReader& arguments, const pgc::Process& g);
Value evaluate_probability(ArgumentReader& arguments, const pgc::Process& g);
Value evaluate_normalize(ArgumentReader& arguments, const pgc::Process& g);
Value evaluate_condition(ArgumentReader& arguments, const pgc::Process& g);
Value evaluate_marginalize(ArgumentReader& arguments, const pgc::Process& g);
/// If `is_greedy`, the search stops at its first candidate.
Value evaluate_map(ArgumentReader& arguments, const pgc::Process& g, bool is_greedy);

/// Returns the expectation of the product of `factors` under `g`, conditioned on `given`.
[[nodiscard]] Number compute_expectation(Workspace& workspace, const pgc::Process& g,
                                         std::span<const Formula> factors, const EventText& given);

}  // namespace tractate::on_generating
