#pragma once

// Bounds and Monte Carlo estimates of the information quantities that are intractable.

#include <tractate/circuits/calculus/approximator.hpp>
#include <tractate/circuits/calculus/query_planner.hpp>

namespace tractate {

/// Returns whether `formula` has a compact circuit that is too large for a query to unfold.
[[nodiscard]] bool has_large_circuit(const Formula& formula);

/// A distribution whose queries are approximated, whether its circuit is scalar or compact.
class Approximand {
 public:
  /// `formula` must come from `planner.nonnegative`. Throws a Refusal if it has a large circuit but
  /// no compact form, as a sum of two trained models does.
  Approximand(QueryPlanner& planner, Formula formula);

  /// Returns the unnormalized function.
  [[nodiscard]] const Formula& formula() const { return formula_; }
  [[nodiscard]] const Number& mass() const { return mass_; }
  [[nodiscard]] const Model& model() const { return *model_; }
  [[nodiscard]] const Variables& variables() const { return model_->variables(); }
  /// Returns the algorithms of a compact circuit, or null if the circuit is scalar.
  [[nodiscard]] const Approximator* approximator() const { return approximator_.get(); }

 private:
  Formula formula_;
  Number mass_;
  std::shared_ptr<const Approximator> approximator_;
  std::unique_ptr<Model> compact_model_;
  const Model* model_ = nullptr;
};

/// Returns the bounds of the real number `x`, rounded outward, with `method` for both.
[[nodiscard]] ProvedBounds to_proved_bounds(const Number& x, std::string_view method = {});
/// Returns a number that is known only to be within `bounds`. It is infinity if the lower bound is.
[[nodiscard]] Number to_bounded_number(const ProvedBounds& bounds);
/// Returns `to_bounded_number(bounds)`, and records the methods in `plan`.
[[nodiscard]] Number record_bounds(QueryPlan& plan, const ProvedBounds& bounds);

// These return the tightest bounds of all methods that apply. `p` and `q` must have the same
// variables. An endpoint is infinite if no method bounds it.
[[nodiscard]] ProvedBounds bound_entropy(QueryPlanner& planner, const Approximand& p);
[[nodiscard]] ProvedBounds bound_cross_entropy(QueryPlanner& planner, const Approximand& p,
                                               const Approximand& q);
/// `cross_entropy_bounds` has what is known of the cross entropy beforehand.
[[nodiscard]] ProvedBounds bound_kl(QueryPlanner& planner, const Approximand& p,
                                    const Approximand& q, ProvedBounds cross_entropy_bounds = {});

/// The term `weight` * log(`distribution`), of the marginal on `variables` if those are given.
struct LogarithmTerm {
  const Approximand* distribution = nullptr;
  double weight = 1;
  std::optional<std::vector<std::string>> variables{};
};

/// Returns an approximate 95% confidence interval for the mean of the sum of `terms` under `p`,
/// from as many samples as the option `estimate` asks for, and records that in the plan. Returns
/// infinity if a distribution is zero at a sample, so one that may be must have a negative weight.
[[nodiscard]] Number estimate_mean(QueryPlanner& planner, const Approximand& p,
                                   const std::vector<LogarithmTerm>& terms);

}  // namespace tractate
