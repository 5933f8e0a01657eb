// Combines the rigorous bounds on entropies and divergences, and keeps the tightest.

#include <tractate/algebra/elementary.hpp>
#include <tractate/circuits/calculus/marginal_bounds.hpp>

namespace tractate {
namespace {

/// The fraction of the timeout that the sums of one method may take.
constexpr double method_time_fraction = 0.25;

/// Returns `a` - `b`, rounded toward `limit`.
double subtract_toward(double a, double b, double limit) {
  return std::isfinite(a - b) ? std::nextafter(a - b, limit) : limit;
}

/// Returns `compute(deadline)`, which is a pass over the compact circuit of `p`, and records it.
template <class Compute>
auto run_compact_method(QueryPlanner& planner, const Approximand& p, const std::string& name,
                        Compute compute) {
  const Deadline deadline = planner.deadline();
  auto result = compute(deadline);
  planner.plan.steps.push_back(
      {.operation = "bound " + name,
       .size = static_cast<std::size_t>(p.formula().compact()->estimate_unfolded_size()),
       .seconds = deadline.elapsed_seconds()});
  return result;
}

/// Tightens `bounds` with the variational upper bound on the cross entropy of compact circuits.
void tighten_by_variational_bound(QueryPlanner& planner, const Approximand& p, const Approximand& q,
                                  ProvedBounds& bounds) {
  if (p.approximator() == nullptr || q.approximator() == nullptr) return;
  const auto compute = [&](const Deadline& deadline) {
    return p.approximator()->bound_cross_entropy_above(*q.approximator(), deadline);
  };
  bounds.tighten_upper(run_compact_method(planner, p, "by variational inference", compute),
                       "variational inference");
}

/// Returns the bounds of what `compute` returns, or infinite bounds if it is refused. It gets its
/// own planner, with a shorter timeout, whose steps are appended to the plan as one.
ProvedBounds try_method(QueryPlanner& planner, const std::string& name,
                        const std::function<Number(QueryPlanner&)>& compute) {
  const Deadline deadline = planner.deadline();
  QueryPlanner method_planner({.arithmetic = Arithmetic::ball,
                               .timeout = method_time_fraction * planner.options().timeout});
  try {
    const ProvedBounds bounds = to_proved_bounds(compute(method_planner));
    QueryPlan::Step step{.operation = "bound by " + name, .unit = "operations"};
    for (const QueryPlan::Step& part : method_planner.plan.steps) step.size += part.size;
    step.seconds = deadline.elapsed_seconds();
    planner.plan.steps.push_back(std::move(step));
    return bounds;
  } catch (const Refusal&) {
    return {};
  }
}

/// Returns -log Σ pq, which is at most the cross entropy by Jensen's inequality. If `q` is `p`, it
/// is the Rényi entropy of order 2.
Number compute_collision_surprisal(QueryPlanner& planner, const Approximand& p,
                                   const Approximand& q) {
  const Number overlap =
      planner.sum(p.formula() * q.formula(), {}, QueryPlanner::ResultForm::enclosure) /
      (p.mass() * q.mass());
  const Ball ball = overlap.enclose(Integrals::double_precision);
  if (ball.sign() == 1) return -log(overlap);
  if (!ball.is_finite() || ball.upper().sign() <= 0) throw Refusal("the overlap has no logarithm");
  return -log(Number(ball.upper()));
}

/// Tightens `bounds` on the cross entropy with the methods that need no bound on the divergence.
void tighten_cross_entropy(QueryPlanner& planner, const Approximand& p, const Approximand& q,
                           ProvedBounds& bounds) {
  const auto collision = [&](QueryPlanner& method) {
    return compute_collision_surprisal(method, p, q);
  };
  bounds.tighten_lower(try_method(planner, "the overlap", collision).lower, "Jensen's inequality");
  tighten_by_variational_bound(planner, p, q, bounds);
  if (q.approximator() == nullptr || std::isfinite(bounds.upper) ||
      p.variables().has_real_variable())
    return;
  const auto mean_field = [&](QueryPlanner& method) -> Number {
    const double bound = q.approximator()->bound_mean_surprisal_above(
        [&] { return enclose_grouped_marginals(method, p); }, planner.deadline());
    if (!std::isfinite(bound)) throw Refusal("the mean-field bound is infinite");
    return Rational::from_double(bound);
  };
  bounds.tighten_upper(try_method(planner, "a mean field", mean_field).upper, "a mean field");
}

/// Returns bounds on the divergence, and tightens `cross`, the bounds on the cross entropy. Each is
/// bounded directly, and then through the identity cross entropy = entropy + divergence.
ProvedBounds bound_divergence(QueryPlanner& planner, const Approximand& p, const Approximand& q,
                              ProvedBounds& cross) {
  const ProvedBounds self = bound_entropy(planner, p);
  tighten_cross_entropy(planner, p, q, cross);
  ProvedBounds bounds{0, "non-negativity"};
  const auto variational = [&](QueryPlanner& method) {
    return compute_donsker_varadhan_bound(method, p, q);
  };
  bounds.tighten_lower(try_method(planner, "the marginals", variational).lower,
                       "the Donsker-Varadhan inequality");
  if (p.approximator() != nullptr && q.approximator() != nullptr) {
    const auto joint = [&](const Deadline& deadline) {
      return p.approximator()->bound_kl_above(*q.approximator(), deadline);
    };
    bounds.tighten_upper(run_compact_method(planner, p, "by the joint distributions", joint),
                         "the divergence of the joint distributions");
  }
  const ProvedBounds direct = bounds;
  bounds.tighten_lower(subtract_toward(cross.lower, self.upper, -HUGE_VAL),
                       cross.lower_method + " with " + self.upper_method);
  bounds.tighten_upper(subtract_toward(cross.upper, self.lower, HUGE_VAL),
                       cross.upper_method + " with " + self.lower_method);
  cross.tighten_lower(subtract_toward(self.lower, -direct.lower, -HUGE_VAL),
                      self.lower_method + " with " + direct.lower_method);
  cross.tighten_upper(subtract_toward(self.upper, -direct.upper, HUGE_VAL),
                      self.upper_method + " with " + direct.upper_method);
  return bounds;
}

}  // namespace

ProvedBounds bound_entropy(QueryPlanner& planner, const Approximand& p) {
  ProvedBounds bounds;
  const bool is_discrete = !p.variables().has_real_variable();
  if (p.approximator() != nullptr) {
    bounds = run_compact_method(planner, p, "by conditioning", [&](const Deadline& deadline) {
      return p.approximator()->bound_entropy_below(deadline);
    });
  }
  const bool has_compact_bound = bounds.lower > 0;
  tighten_by_variational_bound(planner, p, p, bounds);
  if (is_discrete) bounds.tighten_lower(0, "non-negativity");
  const ProposedMarginals marginals = propose_marginals(p, p.variables());
  const auto factorized = [&](QueryPlanner& method) {
    return compute_factorized_cross_entropy(method, p, marginals);
  };
  bounds.tighten_upper(try_method(planner, "the marginals", factorized).upper, "subadditivity");
  const auto collision = [&](QueryPlanner& method) {
    return compute_collision_surprisal(method, p, p);
  };
  bounds.tighten_lower(try_method(planner, "the collision probability", collision).lower,
                       "the Rényi entropy of order 2");
  // The remaining bounds are weak.
  if (has_compact_bound) return bounds;
  if (is_discrete) {
    const auto largest = [&](QueryPlanner& method) {
      return compute_largest_marginal_entropy(method, p, marginals);
    };
    bounds.tighten_lower(try_method(planner, "one marginal", largest).lower, "data processing");
  }
  if (p.approximator() == nullptr) return bounds;
  const WideFloat max_probability =
      p.approximator()->make_relaxation(Evidence(p.variables()))->solve({}, {}).bound;
  const double min_entropy = -compute_log(max_probability);
  bounds.tighten_lower(min_entropy - 2 * elementary_error * (1 + std::abs(min_entropy)),
                       "the min-entropy");
  return bounds;
}

ProvedBounds bound_cross_entropy(QueryPlanner& planner, const Approximand& p,
                                 const Approximand& q) {
  ProvedBounds bounds;
  bound_divergence(planner, p, q, bounds);
  return bounds;
}

ProvedBounds bound_kl(QueryPlanner& planner, const Approximand& p, const Approximand& q,
                      ProvedBounds cross_entropy_bounds) {
  return bound_divergence(planner, p, q, cross_entropy_bounds);
}

}  // namespace tractate
