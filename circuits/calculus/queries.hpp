#pragma once

// The named queries, expressed as formulas. Each normalizes its distributions, and information
// quantities are in nats. Each throws a Refusal if it is intractable for its circuits. If a result
// is infinite, `planner.plan.infinite` gives the reason.

#include <tractate/circuits/calculus/query_planner.hpp>

namespace tractate {

/// Returns the Shannon entropy of `p`, which must be deterministic or small enough to enumerate.
[[nodiscard]] Number entropy(QueryPlanner& planner, const Formula& p);
/// Returns log(Σ p^order) / (1 - order). `order` must be non-negative, and 1 gives `entropy`.
[[nodiscard]] Number renyi_entropy(QueryPlanner& planner, const Formula& p, const Rational& order);
/// Returns the mutual information between the sets of variables `first` and `second`.
[[nodiscard]] Number mutual_information(QueryPlanner& planner, const Formula& p,
                                        const std::vector<std::string>& first,
                                        const std::vector<std::string>& second);

// In the next six functions, `p` and `q` must have the same variables.

/// Returns -Σ p log(q).
[[nodiscard]] Number cross_entropy(QueryPlanner& planner, const Formula& p, const Formula& q);
/// Returns the Kullback-Leibler divergence Σ p log(p / q).
[[nodiscard]] Number kl(QueryPlanner& planner, const Formula& p, const Formula& q);
/// Returns log(Σ p^order q^(1 - order)) / (order - 1). `order` must be non-negative, and 1 gives
/// `kl`.
[[nodiscard]] Number renyi_divergence(QueryPlanner& planner, const Formula& p, const Formula& q,
                                      const Rational& order);
/// Returns the Cauchy-Schwarz divergence -log(Σ pq / sqrt(Σ p^2 Σ q^2)).
[[nodiscard]] Number cauchy_schwarz(QueryPlanner& planner, const Formula& p, const Formula& q);
/// Returns the Itakura-Saito divergence Σ (p / q - log(p / q) - 1).
[[nodiscard]] Number itakura_saito(QueryPlanner& planner, const Formula& p, const Formula& q);
/// Returns Σ (p - q)^2.
[[nodiscard]] Number squared_loss(QueryPlanner& planner, const Formula& p, const Formula& q);

/// Returns P(`event` | `given`), which is a density if `event` has a real variable. Throws an
/// InputError if `given` has probability zero.
[[nodiscard]] Number probability(QueryPlanner& planner, const Formula& p, const NamedState& event,
                                 const NamedState& given = {});
/// Returns `p` with every variable that is not in `kept` summed out.
[[nodiscard]] Formula marginal(QueryPlanner& planner, const Formula& p,
                               const std::vector<std::string>& kept);

// The functions `f` and `g` may mention only variables of `p`, and take their domains from `p`.

/// Returns E[f^order | given]. `order` must be positive.
[[nodiscard]] Number moment(QueryPlanner& planner, const Formula& p, const Formula& f, long order,
                            const NamedState& given = {});
/// Returns E[f | given].
[[nodiscard]] inline Number expect(QueryPlanner& planner, const Formula& p, const Formula& f,
                                   const NamedState& given = {}) {
  return moment(planner, p, f, 1, given);
}
/// Returns E[x | given] for each variable x that `given` does not observe, in the order of `p`.
[[nodiscard]] std::vector<std::pair<std::string, Number>> conditional_means(
    QueryPlanner& planner, const Formula& p, const NamedState& given = {});
/// Returns E[fg | given] - E[f | given] E[g | given].
[[nodiscard]] Number covariance(QueryPlanner& planner, const Formula& p, const Formula& f,
                                const Formula& g, const NamedState& given = {});
/// Returns E[f | attribute = 0, given] - E[f | attribute = 1, given]. `attribute` must be binary,
/// and absent from `given`.
[[nodiscard]] Number fairness_gap(QueryPlanner& planner, const Formula& p, const Formula& f,
                                  const std::string& attribute, const NamedState& given = {});

/// Returns the expectation of `f` at `point` plus independent Gaussian noise. `variances` has one
/// entry for each coordinate of `point`.
[[nodiscard]] Number expect_under_noise(QueryPlanner& planner, const Formula& f,
                                        const NamedState& point,
                                        std::span<const Rational> variances);

}  // namespace tractate
