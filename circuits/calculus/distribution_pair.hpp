#pragma once

// The normalized operands of entropies and divergences.

#include <tractate/circuits/calculus/approximation.hpp>

namespace tractate {

/// Throws a Refusal with `hardness` and `hint` if `p` has a circuit that is too large to unfold.
void refuse_large_circuit(const Formula& p, std::string_view hardness, std::string_view hint = {});

/// Returns `p`, proved non-negative, and enumerated if it is compact and has few joint states.
[[nodiscard]] Formula tabulate_if_compact(QueryPlanner& planner, const Formula& p);

/// A circuit that is proved non-negative, and its quotient by its partition function.
struct NormalizedFormula {
  NormalizedFormula(QueryPlanner& planner, const Formula& formula,
                    QueryPlanner::ResultForm form = QueryPlanner::ResultForm::enclosure)
      : unnormalized(planner.nonnegative(formula)),
        p(Formula(1 / planner.positive_sum(unnormalized, {}, form)) * unnormalized) {}

  Formula unnormalized;
  Formula p;
};

/// The two normalized arguments of a divergence, which must have the same variables.
class DistributionPair {
 public:
  DistributionPair(QueryPlanner& planner, const Formula& a, const Formula& b,
                   QueryPlanner::ResultForm form = QueryPlanner::ResultForm::enclosure);

  [[nodiscard]] const Formula& p() const { return first_.p; }
  [[nodiscard]] const Formula& q() const { return second_.p; }
  [[nodiscard]] const Formula& unnormalized_p() const { return first_.unnormalized; }
  [[nodiscard]] const Formula& unnormalized_q() const { return second_.unnormalized; }
  [[nodiscard]] Number sum(const Formula& formula) const {
    return planner_.sum(formula, {}, QueryPlanner::ResultForm::enclosure);
  }

  /// Returns whether a circuit is too large to unfold.
  [[nodiscard]] bool is_large() const { return has_large_circuit(p() + q()); }

  /// Returns whether both are one compact circuit up to a factor, as a model that was loaded twice
  /// is. False proves nothing.
  [[nodiscard]] bool is_identical() const;

  /// Returns the pair with each compact circuit enumerated, if it has few joint states.
  [[nodiscard]] DistributionPair tabulate() const;

  /// Throws a Refusal with `hint` if a circuit is too large to unfold.
  void refuse_if_large(std::string_view hint = {}) const;

  /// Returns `divergence`, or exactly 0 if the distributions are equal, which no enclosure can
  /// prove.
  [[nodiscard]] Number detect_exact_zero(const Number& divergence) const;

  /// Returns `evaluate_restricted()`, which sums over the common support, or infinity if q is zero
  /// where p is not. With `is_bidirectional`, the converse also gives infinity.
  Number evaluate_if_supported(const std::function<Number()>& evaluate_restricted,
                               bool is_bidirectional = false);

  /// Returns -log(`overlap`), where `overlap` is a sum of products of powers of p and q.
  Number compute_negative_log(const Number& overlap);

  /// The divergence is infinite for parameter values at which `overlap` is zero.
  void record_overlap(const Number& overlap) const;

 private:
  Number record_infinity(std::string reason, Witness witness);

  QueryPlanner& planner_;
  NormalizedFormula first_;
  NormalizedFormula second_;
};

}  // namespace tractate
