#include <tractate/circuits/calculus/conditional_queries.hpp>

#include <fmt/format.h>

#include <tractate/algebra/bounds.hpp>
#include <tractate/algebra/decimal.hpp>

namespace tractate {
namespace {

/// Returns `value`. If it is known only by bounds, they are intersected with `range`, and a Refusal
/// is thrown unless the options accept bounds. `subject` names the value.
Number accept_bounds(const QueryPlanner& planner, const Number& value, std::string_view subject,
                     const NumberBounds& range = {}) {
  if (value.is_refinable()) return value;
  auto [lower, upper] = compute_bounds(value);
  if (range.lower) lower = std::max(lower.value_or(*range.lower), *range.lower);
  if (range.upper) upper = std::min(upper.value_or(*range.upper), *range.upper);
  Number bounded = make_bounded_number({lower, upper});
  if (planner.options().bounds) return bounded;
  throw Refusal(fmt::format(
      "the search over boxes did not finish within the `timeout` of {} s and its memory limit; {} "
      "is in {}. Set `bounds` to accept such a result",
      planner.options().timeout, subject, format_short(bounded)));
}

}  // namespace

std::vector<Number> ConditionalQueries::compute_mass_and_means(std::span<const Formula> functions,
                                                               const Event& given) {
  std::vector<Number> sums = integrator_.sum(
      integrator_.rebind_product(given.list_factors(given.values)), functions, given.values);
  const Number& mass = sums.front();
  const std::optional<bool> is_nonzero = mass.is_symbolic() ? true : mass.differs_from_zero();
  if (!is_nonzero)
    throw Refusal(
        fmt::format("a probability cannot be distinguished from zero: the evidence has "
                    "the mass {}",
                    format_short(mass)));
  if (!*is_nonzero) {
    // This throws if the partition function is zero too.
    if (!std::exchange(has_checked_mass_, true))
      static_cast<void>(
          planner_.positive_sum(integrator_.model(), {}, QueryPlanner::ResultForm::enclosure));
    throw ImpossibleEvidence(given, integrator_.variables());
  }
  planner_.plan.conditions.assume_nonzero(mass);
  for (Number& sum : std::span(sums).subspan(1)) sum = sum / mass;
  return sums;
}

Number ConditionalQueries::compute_positive_mass(const Event& given) {
  return accept_bounds(planner_, compute_mass_and_means({}, given).front(),
                       "the mass of the evidence");
}

Number ConditionalQueries::compute_probability(const Event& event, const Event& given) {
  const std::optional<NamedState> values = merge_states(given.values, event.values);
  std::vector<Formula> factors = event.list_factors(values.value_or(NamedState()));
  Number probability;
  if (values && values->size() == given.values.size() && !factors.empty()) {
    const std::array functions{integrator_.rebind_product(factors)};
    probability = compute_mass_and_means(functions, given).back();
  } else {
    const Number mass = compute_mass_and_means({}, given).front();
    if (!values) return 0;
    if (values->size() == given.values.size()) return 1;
    factors.append_range(given.list_factors(*values));
    probability = integrator_.sum(integrator_.rebind_product(factors), {}, *values).front() / mass;
  }
  const bool is_density = make_evidence(event.values, integrator_.variables()).has_real_value();
  return accept_bounds(planner_, probability, is_density ? "the density" : "the probability",
                       is_density ? NumberBounds{0} : NumberBounds{0, 1});
}

Number ConditionalQueries::compute_moment(const Formula& f, long order, const Event& given) {
  if (order < 1)
    throw InputError(
        fmt::format("the order of a moment must be a positive integer, got {}", order));
  const std::array functions{pow(integrator_.rebind(f), order)};
  return accept_bounds(planner_, compute_mass_and_means(functions, given).back(),
                       "the expectation");
}

Number ConditionalQueries::compute_covariance(const Formula& f, const Formula& g,
                                              const Event& given) {
  const bool is_variance = f.identity() == g.identity();
  std::vector functions{integrator_.rebind(f)};
  if (!is_variance) functions.push_back(integrator_.rebind(g));
  functions.push_back(functions.front() * functions.back());
  const std::vector<Number> means = compute_mass_and_means(functions, given);
  const Number covariance = means.back() - means[1] * means[is_variance ? 1 : 2];
  return is_variance ? accept_bounds(planner_, covariance, "the variance", {0})
                     : accept_bounds(planner_, covariance, "the covariance");
}

Number ConditionalQueries::compute_fairness_gap(const Formula& f, const std::string& attribute,
                                                const Event& given) {
  const Variables& variables = integrator_.variables();
  if (variables.state_count(variables.at(attribute)) != 2)
    throw InputError(fmt::format(
        "a protected attribute has two states, but {} is in {}; subtract two expectations instead",
        quote(attribute), variables.domain(variables.at(attribute)).str()));
  if (std::ranges::contains(given.values, attribute, &NamedState::value_type::first))
    throw InputError(
        fmt::format("the protected attribute {} cannot be part of the evidence", quote(attribute)));
  const std::array functions{integrator_.rebind(f)};
  const auto expect_in_group = [&](State group) {
    return compute_mass_and_means(functions, given.with_values({{attribute, group}})).back();
  };
  const Number first = expect_in_group(0);
  return accept_bounds(planner_, first - expect_in_group(1), "the gap");
}

Number compute_event_mass(QueryPlanner& planner, const Formula& p, const Event& event) {
  const std::vector<Formula> factors = event.list_factors(event.values);
  if (factors.empty()) return planner.sum(p, event.values);
  FunctionIntegrator integrator(planner, p);
  const Number mass = integrator.sum(integrator.rebind_product(factors), {}, event.values).front();
  return accept_bounds(planner, mass, "the mass");
}

}  // namespace tractate
