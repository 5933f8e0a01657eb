// Checks local robustness, and turns a counterexample into one that a predictor's library can
// reproduce in floating point.

#include <cmath>

#include <fmt/format.h>

#include <tractate/algebra/decimal.hpp>
#include <tractate/circuits/evaluation.hpp>
#include <tractate/circuits/models/input_rounding.hpp>
#include <tractate/circuits/properties/counterexamples.hpp>
#include <tractate/circuits/properties/properties.hpp>
#include <tractate/circuits/robustness/robustness.hpp>
#include <tractate/circuits/robustness/sign_search.hpp>

namespace tractate {
namespace robustness {
namespace {

/// The effort of looking for a counterexample with a margin, once the verdict is known.
constexpr std::size_t refinement_node_limit = 2000;
constexpr double refinement_time_fraction = 0.25;

/// Rounds each real coordinate of `state` to `precision`, without leaving `region`.
Evidence round_state(Evidence state, const Variables& variables, const Region& region,
                     Precision precision) {
  for (Variable v = 0; v < variables.size(); ++v) {
    if (!variables.is_real(v)) continue;
    const double value = round_input(state.value(v), precision);
    if (!std::isfinite(value)) continue;
    const Rational rounded =
        round_inwards(region[v], precision).clamp(Rational::from_double(value));
    if (variables.domain(v).contains(rounded)) state.observe(variables, v, rounded);
  }
  return state;
}

/// Returns a power of two that exceeds the typical error of evaluating the function in binary32:
/// 256 units in the last place of its largest weight or its value at the center.
Rational estimate_binary32_error(const SignSearch& search) {
  const Rational* center_value = search.center_value().rational();
  Rational scale = center_value != nullptr ? abs(*center_value) : 0;
  for (const Number& constant : search.function().constants()) {
    if (constant.rational()) scale = std::max(scale, abs(*constant.rational()));
  }
  return ldexp(Rational(1), scale.floor().bits() - 16);
}

/// Looks for a counterexample that the library which trained a predictor reproduces: its inputs
/// are binary32 numbers and, if possible, rounding errors in its value cannot restore the sign.
/// If the sign changes only between binary32 numbers, the result has binary64 inputs. Returns
/// `counterexample` if there is neither.
Evidence refine_counterexample(const SignSearch& search, const Region& region,
                               const Evidence& counterexample, const Deadline& deadline) {
  const Variables& variables = search.function().variables();
  if (!variables.has_real_variable()) return counterexample;
  Region inner = region;
  for (Variable v = 0; v < variables.size(); ++v) {
    if (variables.is_real(v))
      inner[v] = round_inwards(search.axes()[v].clip(region[v]), Precision::binary32);
  }
  for (const Rational& margin : {estimate_binary32_error(search), Rational(0)}) {
    Evidence state = round_state(counterexample, variables, region, Precision::binary32);
    if (search.is_counterexample(state, region, margin)) return state;
    const SearchResult result = search.run(inner, deadline.take_fraction(refinement_time_fraction),
                                           {.margin = margin, .node_limit = refinement_node_limit});
    if (!result.counterexample) continue;
    state = round_state(*result.counterexample, variables, region, Precision::binary32);
    if (search.is_counterexample(state, region)) return state;
  }
  const Evidence state = round_state(counterexample, variables, region, Precision::binary64);
  return search.is_counterexample(state, region) ? state : counterexample;
}

}  // namespace
}  // namespace robustness

void require_lengths(std::span<const Rational> lengths, const Variables& variables,
                     std::string_view role) {
  if (lengths.size() != variables.size())
    throw InputError(fmt::format("expected a {} for each of {} variables, got {}", role,
                                 variables.size(), lengths.size()));
  for (Variable v = 0; v < variables.size(); ++v) {
    if (lengths[v].sign() < 0)
      throw InputError(fmt::format("the {} of {} must not be negative, got {}", role,
                                   quote(variables.name(v)), lengths[v].str()));
  }
}

Verdict check_robust(const Circuit& function, const Evidence& point,
                     std::span<const Rational> radii, const Deadline& deadline,
                     std::string* exported) {
  require_lengths(radii, function.variables(), "radius");
  const robustness::SignSearch search(function, point, deadline);
  if (!search.sign())
    return Verdict::undecided("its value at the point cannot be distinguished from zero");
  const robustness::Region region = search.make_region(radii);
  if (exported != nullptr) *exported = search.format_problem(region);
  auto [verdict, counterexample] = search.run(region, deadline);
  const std::string center_value = format_short(search.center_value());
  if (verdict.holds())
    verdict.reason =
        fmt::format("it is {} at the point, and keeps its sign: {}", center_value, verdict.reason);
  if (!counterexample) return verdict;

  const Evidence state =
      robustness::refine_counterexample(search, region, *counterexample, deadline);
  const std::string value = format_short(evaluate_at(search.function(), state));
  const Witness witness{.state = state.to_named_values(function.variables()),
                        .values = {{"value", value}, {"value at the point", center_value}}};
  return Verdict::refuted(fmt::format("it is {} at the point, but {} at {}", center_value, value,
                                      describe_state(witness)),
                          witness);
}

Verdict check_robust(const Circuit& function, const Evidence& point, const Rational& radius,
                     const Deadline& deadline, std::string* exported) {
  if (radius.sign() < 0) throw InputError("the radius must not be negative, got " + radius.str());
  return check_robust(function, point, std::vector(function.variables().size(), radius), deadline,
                      exported);
}

}  // namespace tractate
