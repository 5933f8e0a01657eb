// Entropies and divergences.

#include <fmt/format.h>

#include <tractate/circuits/calculus/approximation.hpp>
#include <tractate/circuits/calculus/distribution_pair.hpp>
#include <tractate/circuits/calculus/queries.hpp>

namespace tractate {
namespace {

constexpr auto enclosure = QueryPlanner::ResultForm::enclosure;

constexpr std::string_view entropy_hardness =
    "without determinism, an entropy is coNP-hard (Vergari et al. 2021)";
constexpr std::string_view real_order_hardness =
    "without determinism, a Rényi entropy is #P-hard unless its order is a natural number (Vergari "
    "et al. 2021), which is limited to 16";
constexpr std::string_view other_queries_hint =
    ". `bounds` and `estimate` apply only to entropy, cross_entropy, kl and mutual_information";

/// Returns `compute_exactly()`. If that is refused, returns the approximation that the options ask
/// for, or else throws the Refusal with a hint.
Number compute_or_approximate(QueryPlanner& planner, const std::function<Number()>& compute_exactly,
                              const std::function<Number()>& estimate,
                              const std::function<ProvedBounds()>& bound) {
  const bool was_enumerated = planner.plan.enumerated;
  try {
    return compute_exactly();
  } catch (const Refusal& cause) {
    if (planner.options().estimate == 0 && !planner.options().bounds) {
      throw Refusal(fmt::format("{}. Use `bounds` for rigorous bounds, or `estimate` for a Monte "
                                "Carlo estimate",
                                cause.what()),
                    cause.witness());
    }
  }
  planner.plan.enumerated = was_enumerated;
  return planner.options().estimate > 0 ? estimate() : record_bounds(planner.plan, bound());
}

void require_order(const Rational& order) {
  if (order.sign() < 0)
    throw InputError("the order of a Rényi entropy or divergence must not be negative, got " +
                     order.str());
}

Number compute_exact_entropy(QueryPlanner& planner, const Formula& p) {
  const Formula table = tabulate_if_compact(planner, p);
  refuse_large_circuit(table, entropy_hardness);
  const auto [unnormalized, normalized] = NormalizedFormula(planner, table);
  planner.record_assumptions(log(unnormalized));
  return -planner.sum(normalized * log(normalized), {}, enclosure);
}

/// Returns the cross entropy of a large p with a small q, as the mean of the circuit of log(q).
Number compute_mean_surprisal(QueryPlanner& planner, const DistributionPair& pair) {
  if (has_large_circuit(pair.unnormalized_q())) pair.refuse_if_large();
  const auto previous_restriction = std::exchange(planner.plan.restricted, std::nullopt);
  const Formula logarithm = log(pair.unnormalized_q());
  const Formula circuit(planner.build(logarithm), logarithm.str());
  if (std::exchange(planner.plan.restricted, previous_restriction)) {
    throw Refusal(fmt::format("{} is 0 at some states, and {} is too large to check that it is too",
                              pair.unnormalized_q().str(), pair.unnormalized_p().str()));
  }
  return log(pair.sum(pair.unnormalized_q())) - pair.sum(pair.p() * circuit);
}

Number compute_exact_cross_entropy(QueryPlanner& planner, DistributionPair pair) {
  if (pair.is_large()) return compute_mean_surprisal(planner, pair);
  planner.record_assumptions(log(pair.unnormalized_q()));
  return pair.evaluate_if_supported([&] { return -pair.sum(pair.p() * log(pair.q())); });
}

Number compute_exact_kl(QueryPlanner& planner, DistributionPair pair) {
  pair.refuse_if_large();
  planner.record_assumptions(log(pair.unnormalized_p()));
  planner.record_assumptions(log(pair.unnormalized_q()));
  return pair.detect_exact_zero(
      pair.evaluate_if_supported([&] { return pair.sum(pair.p() * log(pair.p() / pair.q())); }));
}

/// Returns the estimate of Σ p (`self_weight` log(p) - log(q)).
Number estimate_divergence(QueryPlanner& planner, const DistributionPair& pair,
                           double self_weight) {
  const Approximand p(planner, pair.unnormalized_p());
  const Approximand q(planner, pair.unnormalized_q());
  std::vector<LogarithmTerm> terms{{&q, -1}};
  if (self_weight != 0) terms.push_back({&p, self_weight});
  return estimate_mean(planner, p, terms);
}

/// Returns bounds on the entropy of `p`, which are tight if it is tractable.
ProvedBounds enclose_entropy(QueryPlanner& planner, const Formula& p) {
  try {
    return to_proved_bounds(compute_exact_entropy(planner, p));
  } catch (const Refusal&) {
    return bound_entropy(planner, Approximand(planner, planner.nonnegative(p)));
  }
}

/// Returns bounds on H(`first`) + H(`second`) - H(`joint`), where the first two are marginals of
/// the third.
ProvedBounds bound_mutual_information(QueryPlanner& planner, const Formula& joint,
                                      const Formula& first, const Formula& second) {
  constexpr std::string_view method = "bounds on three entropies";
  const std::array entropies{enclose_entropy(planner, first), enclose_entropy(planner, second),
                             enclose_entropy(planner, joint)};
  ProvedBounds bounds =
      to_proved_bounds(to_bounded_number(entropies[0]) + to_bounded_number(entropies[1]) -
                           to_bounded_number(entropies[2]),
                       method);
  const std::array variables{first.variables(), second.variables()};
  for (std::size_t i = 0; i < 2; ++i) {
    if (!variables[i].has_real_variable())
      bounds.tighten_upper(entropies[i].upper, "the entropy of one side");
  }
  bounds.tighten_lower(0, "non-negativity");
  return bounds;
}

}  // namespace

Number entropy(QueryPlanner& planner, const Formula& p) {
  const Formula nonnegative = planner.nonnegative(p);
  return compute_or_approximate(
      planner, [&] { return compute_exact_entropy(planner, nonnegative); },
      [&] {
        const Approximand distribution(planner, nonnegative);
        return estimate_mean(planner, distribution, {{&distribution, -1}});
      },
      [&] { return bound_entropy(planner, Approximand(planner, nonnegative)); });
}

Number renyi_entropy(QueryPlanner& planner, const Formula& p, const Rational& order) {
  require_order(order);
  if (order.is_one()) return entropy(planner, p);
  const bool is_product = order.is_integer() && order > 1 && order <= 16;
  const Formula operand = is_product ? p : tabulate_if_compact(planner, p);
  if (!is_product) refuse_large_circuit(operand, real_order_hardness, other_queries_hint);
  const auto [unnormalized, normalized] = NormalizedFormula(planner, operand);
  planner.record_assumptions(pow(unnormalized, order));
  return log(planner.sum(pow(normalized, order), {}, enclosure)) / (1 - order);
}

Number mutual_information(QueryPlanner& planner, const Formula& p,
                          const std::vector<std::string>& first,
                          const std::vector<std::string>& second) {
  std::vector<std::string> all_names = first;
  for (const std::string& name : second) all_names.push_back(name);
  const Formula nonnegative = planner.nonnegative(p);
  const Formula joint = marginal(planner, nonnegative, all_names);
  const Variables variables = joint.variables();
  for (const std::string& name : first) {
    if (!variables.is_real(variables.at(name)) || !std::ranges::contains(second, name)) continue;
    static_cast<void>(planner.positive_sum(nonnegative, {}, enclosure));
    planner.plan.infinite = {fmt::format("both sets contain the real variable {}", name), {}};
    return Number::infinity();
  }
  return compute_or_approximate(
      planner,
      [&] {
        // A compact circuit is summed out faster than the table of its values.
        const Formula source =
            joint.has_compact_circuit() ? joint : planner.tabulate_if_smaller(joint);
        const Formula table =
            source.has_compact_circuit() ? tabulate_if_compact(planner, source) : source;
        refuse_large_circuit(table, entropy_hardness);
        const Number first_entropy =
            compute_exact_entropy(planner, marginal(planner, source, first));
        const Number second_entropy =
            compute_exact_entropy(planner, marginal(planner, source, second));
        return first_entropy + second_entropy - compute_exact_entropy(planner, table);
      },
      [&] {
        const Approximand distribution(planner, nonnegative);
        return estimate_mean(planner, distribution,
                             {{&distribution, 1, all_names},
                              {&distribution, -1, first},
                              {&distribution, -1, second}});
      },
      [&] {
        const Formula first_marginal = marginal(planner, joint, first);
        return bound_mutual_information(planner, joint, first_marginal,
                                        marginal(planner, joint, second));
      });
}

Number cross_entropy(QueryPlanner& planner, const Formula& p, const Formula& q) {
  const DistributionPair pair(planner, p, q);
  return compute_or_approximate(
      planner, [&] { return compute_exact_cross_entropy(planner, pair.tabulate()); },
      [&] { return estimate_divergence(planner, pair, 0); },
      [&] {
        const Approximand first(planner, pair.unnormalized_p());
        return bound_cross_entropy(planner, first, Approximand(planner, pair.unnormalized_q()));
      });
}

Number kl(QueryPlanner& planner, const Formula& p, const Formula& q) {
  const DistributionPair pair(planner, p, q);
  if (p.identity() == q.identity() || pair.is_identical()) return 0;
  return compute_or_approximate(
      planner, [&] { return compute_exact_kl(planner, pair.tabulate()); },
      [&] { return estimate_divergence(planner, pair, 1); },
      [&] {
        ProvedBounds cross;
        try {
          const Number exact = compute_exact_cross_entropy(planner, pair);
          if (exact.is_infinite()) return ProvedBounds{HUGE_VAL};
          cross = to_proved_bounds(exact, "the exact cross entropy");
        } catch (const Refusal&) {
          cross = {};
        }
        const Approximand first(planner, pair.unnormalized_p());
        return bound_kl(planner, first, Approximand(planner, pair.unnormalized_q()), cross);
      });
}

Number renyi_divergence(QueryPlanner& planner, const Formula& p, const Formula& q,
                        const Rational& order) {
  require_order(order);
  if (order.is_one()) return kl(planner, p, q);
  const DistributionPair operands(planner, p, q);
  if (operands.is_identical()) return 0;
  DistributionPair pair = operands.tabulate();
  pair.refuse_if_large(other_queries_hint);
  planner.record_assumptions(pow(pair.unnormalized_p(), order));
  planner.record_assumptions(pow(pair.unnormalized_q(), 1 - order));
  const auto value = [&] {
    return pair.compute_negative_log(pair.sum(pow(pair.p(), order) * pow(pair.q(), 1 - order))) /
           (1 - order);
  };
  return pair.detect_exact_zero(order > 1 ? pair.evaluate_if_supported(value) : value());
}

Number cauchy_schwarz(QueryPlanner& planner, const Formula& p, const Formula& q) {
  DistributionPair pair(planner, p, q);
  if (pair.is_identical()) return 0;
  const Number overlap = pair.sum(pair.p() * pair.q());
  if (overlap.differs_from_zero() == false) return pair.compute_negative_log(overlap);
  pair.record_overlap(overlap);
  const Number first = pair.sum(pow(pair.p(), 2));
  return pair.detect_exact_zero(log(first * pair.sum(pow(pair.q(), 2)) / (overlap * overlap)) / 2);
}

Number itakura_saito(QueryPlanner& planner, const Formula& p, const Formula& q) {
  const DistributionPair operands(planner, p, q);
  if (operands.is_identical()) return 0;
  DistributionPair pair = operands.tabulate();
  pair.refuse_if_large(other_queries_hint);
  planner.record_assumptions(log(pair.unnormalized_p()));
  planner.record_assumptions(log(pair.unnormalized_q()));
  const Formula ratio = pair.p() / pair.q();
  const std::optional<QueryPlan::Caveat> previous_restriction = planner.plan.restricted;
  Number value = pair.evaluate_if_supported(
      [&] { return pair.sum(ratio - log(ratio) - support(ratio)); }, true);
  // A state at which both distributions are zero has no term, so the sum omits nothing.
  planner.plan.restricted = previous_restriction;
  return pair.detect_exact_zero(value);
}

Number squared_loss(QueryPlanner& planner, const Formula& p, const Formula& q) {
  const DistributionPair pair(planner, p, q, QueryPlanner::ResultForm::fraction);
  if (pair.is_identical()) return 0;
  return planner.sum(pow(pair.p() - pair.q(), 2));
}

}  // namespace tractate
