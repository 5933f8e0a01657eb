#include <tractate/circuits/calculus/distribution_pair.hpp>

#include <fmt/format.h>

#include <tractate/algebra/decimal.hpp>
#include <tractate/algebra/symbolic.hpp>
#include <tractate/circuits/builder.hpp>
#include <tractate/circuits/calculus/support_containment.hpp>
#include <tractate/circuits/properties/counterexamples.hpp>
#include <tractate/circuits/properties/properties.hpp>

namespace tractate {
namespace {

constexpr std::string_view divergence_hardness =
    "this divergence is #P-hard without determinism (Vergari et al. 2021)";

}  // namespace

void refuse_large_circuit(const Formula& p, std::string_view hardness, std::string_view hint) {
  if (!has_large_circuit(p)) return;
  throw Refusal(fmt::format(
      "{} is not deterministic by construction, and is too large to unfold or enumerate: {}{}",
      p.str(), hardness, hint));
}

Formula tabulate_if_compact(QueryPlanner& planner, const Formula& p) {
  Formula nonnegative = planner.nonnegative(p);
  if (!nonnegative.has_compact_circuit()) return nonnegative;
  try {
    // A product of small circuits may be large.
    const CompactPointer product =
        nonnegative.compact() ? nullptr : planner.find_compact_form(nonnegative);
    return planner.tabulate_if_smaller(product ? Formula(product, nonnegative.str()) : nonnegative);
  } catch (const Refusal&) {
    return nonnegative;
  }
}

DistributionPair::DistributionPair(QueryPlanner& planner, const Formula& a, const Formula& b,
                                   QueryPlanner::ResultForm form)
    : planner_(planner), first_(planner, a, form), second_(planner, b, form) {
  const Variables all_variables = (a + b).variables();
  for (const Formula* side : {&first_.unnormalized, &second_.unnormalized}) {
    const Variables side_variables = side->variables();
    for (Variable v = 0; v < all_variables.size() && side_variables.size() < all_variables.size();
         ++v) {
      if (side_variables.find(all_variables.name(v)) == no_id)
        throw InputError(fmt::format("a divergence needs equal sets of variables, but {} lacks {}",
                                     side->str(), quote(all_variables.name(v))));
    }
  }
}

bool DistributionPair::is_identical() const {
  const CompactPointer first = planner_.find_compact_form(first_.unnormalized);
  const CompactPointer second = planner_.find_compact_form(second_.unnormalized);
  return first && second &&
         (first->is_identical(*second) || first->normalize()->is_identical(*second->normalize()));
}

DistributionPair DistributionPair::tabulate() const {
  if (!(p() + q()).has_compact_circuit()) return *this;
  const Formula first = tabulate_if_compact(planner_, first_.unnormalized);
  return {planner_, first, tabulate_if_compact(planner_, second_.unnormalized)};
}

void DistributionPair::refuse_if_large(std::string_view hint) const {
  refuse_large_circuit(second_.unnormalized, divergence_hardness, hint);
  refuse_large_circuit(first_.unnormalized, divergence_hardness, hint);
}

Number DistributionPair::detect_exact_zero(const Number& divergence) const {
  if (divergence.has_closed_form() || is_large() ||
      !divergence.enclose(Integrals::double_precision).contains_zero() ||
      !divergence.enclose(Number::min_computed_precision).contains_zero())
    return divergence;
  const Circuit p = planner_.build(first_.unnormalized);
  const Circuit q = planner_.build(second_.unnormalized);
  const Number ratio = planner_.sum(first_.unnormalized) / planner_.sum(second_.unnormalized);
  const Circuit scaled = ratio.rational() && !ratio.is_one()
                             ? planner_.build(Formula(ratio) * second_.unnormalized)
                             : q;
  return check_equivalent(p, scaled, planner_.deadline()).holds() ? 0 : divergence;
}

Number DistributionPair::evaluate_if_supported(const std::function<Number()>& evaluate_restricted,
                                               bool is_bidirectional) {
  std::optional<Witness> state =
      planner_.find_uncovered(first_.unnormalized, second_.unnormalized, divergence_hardness);
  const bool is_reversed = !state && is_bidirectional;
  if (is_reversed)
    state = planner_.find_uncovered(second_.unnormalized, first_.unnormalized, divergence_hardness);
  if (!state) return evaluate_restricted();
  const NormalizedFormula& nonzero_side = is_reversed ? second_ : first_;
  const NormalizedFormula& zero_side = is_reversed ? first_ : second_;
  planner_.record_assumptions(support(nonzero_side.unnormalized));
  const std::optional<QueryPlan::Caveat> previous_restriction = planner_.plan.restricted;
  // These values are only diagnostics, so failing to compute them does not change the result.
  try {
    const Number common_mass = sum(nonzero_side.p * support(zero_side.unnormalized));
    state->values = {{"escaped mass", format_short(simplify(1 - common_mass))}};
    if (!common_mass.is_zero())
      state->values.emplace_back("restricted value", format_short(simplify(evaluate_restricted())));
  } catch (const Refusal& cause) {
    state->values.emplace_back("not computed", cause.what());
  }
  planner_.plan.restricted = previous_restriction;
  return record_infinity(fmt::format("{} is 0 at {}, where {} is not", zero_side.unnormalized.str(),
                                     describe_state(*state), nonzero_side.unnormalized.str()),
                         *state);
}

Number DistributionPair::compute_negative_log(const Number& overlap) {
  record_overlap(overlap);
  if (overlap.differs_from_zero() != false) return -log(overlap);
  CircuitBuilder builder;
  const std::optional<Witness> state =
      is_large() ? std::nullopt
                 : find_uncovered_state(planner_.expand(first_.unnormalized).circuit(),
                                        builder.build(builder.add_sum({})), planner_.deadline());
  return record_infinity(fmt::format("{} and {} are nowhere both nonzero",
                                     first_.unnormalized.str(), second_.unnormalized.str()),
                         state.value_or(Witness()));
}

void DistributionPair::record_overlap(const Number& overlap) const {
  planner_.plan.conditions.add_assumption(
      {fmt::format("the overlap of {} and {}", first_.unnormalized.str(),
                   second_.unnormalized.str()),
       {overlap},
       "!=",
       true});
}

Number DistributionPair::record_infinity(std::string reason, Witness witness) {
  planner_.plan.infinite = {std::move(reason), std::move(witness)};
  return Number::infinity();
}

}  // namespace tractate
