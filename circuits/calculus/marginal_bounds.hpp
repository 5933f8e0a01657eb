#pragma once

// Rigorous bounds from the marginals of single variables. Floating-point marginals propose a test
// function, and the planner encloses its mean, so that an inaccurate proposal only loosens a bound.

#include <tractate/circuits/calculus/approximation.hpp>

namespace tractate {

/// The probabilities of the states of each variable. A real variable has none.
using ProposedMarginals = std::vector<std::vector<double>>;

/// Returns positive approximations to the marginal of each discrete variable of `p`, in the order
/// of `variables`. They are uniform if the model cannot compute them.
[[nodiscard]] ProposedMarginals propose_marginals(const Approximand& p, const Variables& variables);

/// Returns the cross entropy of `p` with a product of approximate marginals, which is at least its
/// entropy by Gibbs' inequality.
[[nodiscard]] Number compute_factorized_cross_entropy(QueryPlanner& planner, const Approximand& p,
                                                      const ProposedMarginals& marginals);

/// Returns the entropy of the variable whose proposed marginal has the highest entropy.
[[nodiscard]] Number compute_largest_marginal_entropy(QueryPlanner& planner, const Approximand& p,
                                                      const ProposedMarginals& marginals);

/// Returns the largest of some Donsker-Varadhan bounds E_p[f] - log E_q[exp(f)] on the divergence.
/// Each f is the log-ratio of the marginals of one variable, or a multiple of the sum of all those.
[[nodiscard]] Number compute_donsker_varadhan_bound(QueryPlanner& planner, const Approximand& p,
                                                    const Approximand& q);

/// Returns bounds on the marginals of `p`, whose variables must be discrete. A variable's most
/// probable states have a group each, and its other states share one.
[[nodiscard]] GroupedMarginals enclose_grouped_marginals(QueryPlanner& planner,
                                                         const Approximand& p);

}  // namespace tractate
