// Probabilities, marginals and expectations.

#include <cassert>

#include <fmt/format.h>

#include <tractate/circuits/builder.hpp>
#include <tractate/circuits/calculus/conditional_queries.hpp>
#include <tractate/circuits/calculus/queries.hpp>

namespace tractate {

Number probability(QueryPlanner& planner, const Formula& p, const NamedState& event,
                   const NamedState& given) {
  return ConditionalQueries(planner, p).compute_probability({event}, {given});
}

Formula marginal(QueryPlanner& planner, const Formula& p,
                 const std::vector<std::string>& kept_names) {
  const Variables variables = p.variables();
  std::vector<bool> is_kept(variables.size());
  for (const std::string& name : kept_names) is_kept[variables.at(name)] = true;
  std::vector<std::string> removed;
  for (Variable v = 0; v < variables.size(); ++v) {
    if (!is_kept[v]) removed.emplace_back(variables.name(v));
  }
  return removed.empty() ? p : planner.marginalize(p, removed);
}

Number moment(QueryPlanner& planner, const Formula& p, const Formula& f, long order,
              const NamedState& given) {
  return ConditionalQueries(planner, p).compute_moment(f, order, {given});
}

std::vector<std::pair<std::string, Number>> conditional_means(QueryPlanner& planner,
                                                              const Formula& p,
                                                              const NamedState& given) {
  const Formula distribution = planner.nonnegative(p);
  const Variables variables = distribution.variables();
  const Evidence evidence = make_evidence(given, variables);
  const Number inverse_mass = 1 / planner.positive_sum(distribution, given);
  CircuitBuilder builder(variables);
  std::vector<NodeId> functions;
  std::vector<std::pair<std::string, Number>> means;
  for (Variable v = 0; v < variables.size(); ++v) {
    const auto labels = variables.domain(v).labels;
    if (evidence.is_observed(v) || (labels && labels->type() == StateLabels::Type::text)) continue;
    means.emplace_back(variables.name(v), inverse_mass);
    functions.push_back(
        variables.is_real(v)
            ? builder.add_piece(v, {Polynomial{0, 1}})
            : builder.add_table(
                  v, std::vector<Number>(std::from_range, variables.get_numeric_values(v))));
  }
  if (functions.empty()) return means;
  const std::vector<Number> sums = planner.sum_each(distribution, builder, functions, given);
  for (std::size_t i = 0; i < sums.size(); ++i) means[i].second *= sums[i];
  return means;
}

Number covariance(QueryPlanner& planner, const Formula& p, const Formula& f, const Formula& g,
                  const NamedState& given) {
  return ConditionalQueries(planner, p).compute_covariance(f, g, {given});
}

Number fairness_gap(QueryPlanner& planner, const Formula& p, const Formula& f,
                    const std::string& attribute, const NamedState& given) {
  return ConditionalQueries(planner, p).compute_fairness_gap(f, attribute, {given});
}

Number expect_under_noise(QueryPlanner& planner, const Formula& f, const NamedState& point,
                          std::span<const Rational> variances) {
  assert(variances.size() >= point.size());
  const Variables function_variables = f.variables();
  CircuitBuilder builder;
  std::vector<NodeId> factors;
  NamedState noiseless_values;
  for (std::size_t i = 0; i < point.size(); ++i) {
    const auto& [name, value] = point[i];
    const Domain domain = function_variables.domain(function_variables.at(name));
    const Variable v = builder.declare(name, domain);
    if (variances[i].is_zero()) {
      noiseless_values.push_back(point[i]);
    } else if (domain == Domain::real()) {
      factors.push_back(builder.add_piece(v, {.gaussian = Gaussian{value, variances[i]}}));
    } else {
      throw InputError(
          fmt::format("noise needs a variable that is declared `in real`, but {} is in {}",
                      quote(name), domain.str()));
    }
  }
  const Formula noise(builder.build(builder.add_product(factors)), "the noise");
  return planner.sum(noise * rebind_formula(f, builder.variables()), noiseless_values);
}

}  // namespace tractate
