#pragma once

// Probabilities and expectations whose events may have ranges, sets and thresholds.

#include <tractate/circuits/calculus/event.hpp>
#include <tractate/circuits/calculus/function_integrator.hpp>

namespace tractate {

/// Answers queries on one distribution, and shares work between them. Functions may mention only
/// variables of the distribution, and take their domains from it.
///
/// Each query throws ImpossibleEvidence if `given` has probability zero. If a search does not
/// finish, the query returns rigorous bounds under the option `bounds`, and otherwise throws a
/// Refusal that states them.
class ConditionalQueries {
 public:
  /// Throws a Refusal unless `p` is proved non-negative. `query_count` is the expected number of
  /// queries, over which an enumeration of `p` may be amortized.
  ConditionalQueries(QueryPlanner& planner, const Formula& p, std::size_t query_count = 1)
      : planner_(planner), integrator_(planner, planner.nonnegative(p), query_count) {}

  /// Returns the unnormalized mass of `given`, which is positive.
  [[nodiscard]] Number compute_positive_mass(const Event& given);
  /// Returns P(`event` | `given`), which is a density if `event` has a value of a real variable.
  [[nodiscard]] Number compute_probability(const Event& event, const Event& given);
  /// Returns E[f^order | given]. Throws an InputError unless `order` is positive.
  [[nodiscard]] Number compute_moment(const Formula& f, long order, const Event& given);
  /// Returns E[fg | given] - E[f | given] E[g | given].
  [[nodiscard]] Number compute_covariance(const Formula& f, const Formula& g, const Event& given);
  /// Returns E[f | attribute = 0, given] - E[f | attribute = 1, given]. Throws an InputError unless
  /// `attribute` is binary and has no value in `given`.
  [[nodiscard]] Number compute_fairness_gap(const Formula& f, const std::string& attribute,
                                            const Event& given);

 private:
  /// Returns the mass of `given`, followed by the conditional mean of each rebound function.
  [[nodiscard]] std::vector<Number> compute_mass_and_means(std::span<const Formula> functions,
                                                           const Event& given);

  QueryPlanner& planner_;
  FunctionIntegrator integrator_;
  bool has_checked_mass_ = false;
};

/// Returns the sum of `p`, which may be signed, over `event`.
[[nodiscard]] Number compute_event_mass(QueryPlanner& planner, const Formula& p,
                                        const Event& event);

}  // namespace tractate
