#include <tractate/circuits/calculus/marginal_bounds.hpp>

#include <numeric>

#include <tractate/algebra/elementary.hpp>
#include <tractate/circuits/builder.hpp>
#include <tractate/circuits/calculus/queries.hpp>
#include <tractate/circuits/queries/data_set.hpp>

namespace tractate {
namespace {

/// Proposed probabilities are raised to this value, so that their logarithms are finite.
constexpr double min_proposed_probability = 1e-12;
/// The number of samples from which the mean and the variance of a real variable are proposed.
constexpr std::size_t proposal_sample_count = 64;
/// The number of marginal probabilities that one pass encloses for the mean-field bound.
constexpr std::size_t max_state_group_count = 4096;

/// Returns the means of `functions` under `p`.
std::vector<Number> compute_means(QueryPlanner& planner, const Approximand& p,
                                  const CircuitBuilder& builder,
                                  std::span<const NodeId> functions) {
  std::vector<Number> means = planner.sum_each(p.formula(), builder, functions);
  for (Number& mean : means) mean = mean / p.mass();
  return means;
}

NodeId add_double_table(CircuitBuilder& builder, Variable v, std::span<const double> values) {
  std::vector<Number> entries;
  for (const double value : values) entries.emplace_back(Rational::from_double(value));
  return builder.add_table(v, entries);
}

/// Returns an upper bound on exp(`x`), for |`x`| <= 700.
double bound_exp_above(double x) { return compute_exp(x) * (1 + 2 * elementary_error); }

/// Returns `x` rounded to a multiple of 2^-16, so that many table entries are the same constant.
double quantize_logarithm(double x) { return std::round(x * 0x1p16) * 0x1p-16; }

/// Returns a Gaussian that approximates each real variable of `p`.
std::map<Variable, Gaussian> propose_gaussians(const Approximand& p) {
  const Variables& variables = p.variables();
  std::map<Variable, Gaussian> gaussians;
  if (!variables.has_real_variable()) return gaussians;
  std::vector<double> samples;
  p.model().sample(proposal_sample_count, Evidence(variables), 0,
                   [&](auto rows, std::size_t) { samples.append_range(rows); });
  for (Variable v = 0; v < variables.size(); ++v) {
    if (!variables.is_real(v)) continue;
    double mean = 0;
    double variance = 0;
    for (std::size_t i = v; i < samples.size(); i += variables.size())
      mean += samples[i] / proposal_sample_count;
    for (std::size_t i = v; i < samples.size(); i += variables.size())
      variance += (samples[i] - mean) * (samples[i] - mean) / proposal_sample_count;
    gaussians[v] = {Rational::from_double(mean),
                    Rational::from_double(std::clamp(variance, 1e-200, 1e200))};
  }
  return gaussians;
}

/// Returns the index of the largest of `scores`, which must not be empty.
Variable find_best_variable(const std::vector<double>& scores) {
  return static_cast<Variable>(std::ranges::max_element(scores) - scores.begin());
}

}  // namespace

ProposedMarginals propose_marginals(const Approximand& p, const Variables& variables) {
  const Variables& source = p.variables();
  Table row(source.size());
  push_evidence(row, Evidence(source));
  std::vector<double> values;
  try {
    p.model().conditionals(row,
                           [&](auto marginals, std::size_t) { values.assign_range(marginals); });
  } catch (const Refusal&) {
    values.clear();
  }
  ProposedMarginals marginals(variables.size());
  for (std::size_t index = 0, v = 0; v < source.size(); ++v) {
    const State state_count = source.state_count(static_cast<Variable>(v));
    std::vector<double>& marginal = marginals[variables.at(source.name(static_cast<Variable>(v)))];
    for (State s = 0; s < state_count; ++s, ++index) {
      marginal.push_back(values.empty() ? 1.0 / state_count
                                        : std::fmax(values[index], min_proposed_probability));
    }
  }
  return marginals;
}

Number compute_factorized_cross_entropy(QueryPlanner& planner, const Approximand& p,
                                        const ProposedMarginals& marginals) {
  CircuitBuilder builder(p.variables());
  std::vector<WeightedInput> surprisals;
  Ball log_normalizer;
  for (const auto& [v, gaussian] : propose_gaussians(p)) {
    const Polynomial deviation{-gaussian.mean, 1};
    surprisals.push_back({builder.add_piece(v, {deviation * deviation}),
                          builder.intern(1 / (2 * gaussian.variance))});
    log_normalizer += log(Ball::pi(64) * Ball(2 * gaussian.variance, 64)) / Ball(2);
  }
  for (Variable v = 0; v < marginals.size(); ++v) {
    std::vector<double> table;
    Rational normalizer;
    for (const double probability : marginals[v]) {
      table.push_back(quantize_logarithm(-std::log(probability)));
      normalizer += Rational::from_double(bound_exp_above(-table.back()));
    }
    if (table.empty()) continue;
    surprisals.push_back({add_double_table(builder, v, table)});
    log_normalizer += log(Ball(normalizer, 64));
  }
  const NodeId function = builder.add_sum(surprisals);
  return compute_means(planner, p, builder, {&function, 1})[0] + log_normalizer.upper();
}

Number compute_largest_marginal_entropy(QueryPlanner& planner, const Approximand& p,
                                        const ProposedMarginals& marginals) {
  std::vector<double> entropies(marginals.size());
  for (Variable v = 0; v < marginals.size(); ++v) {
    for (const double probability : marginals[v])
      entropies[v] -= probability * std::log(probability);
  }
  const std::string name(p.variables().name(find_best_variable(entropies)));
  return entropy(planner, marginal(planner, p.formula(), {name}));
}

Number compute_donsker_varadhan_bound(QueryPlanner& planner, const Approximand& p,
                                      const Approximand& q) {
  const Variables& variables = p.variables();
  const ProposedMarginals first = propose_marginals(p, variables);
  ProposedMarginals log_ratios = propose_marginals(q, variables);
  std::vector<double> divergences(variables.size());
  std::vector<Variable> discrete_variables;
  for (Variable v = 0; v < variables.size(); ++v) {
    if (!variables.is_real(v)) discrete_variables.push_back(v);
    for (std::size_t s = 0; s < first[v].size(); ++s) {
      log_ratios[v][s] = quantize_logarithm(std::log(first[v][s] / log_ratios[v][s]));
      divergences[v] += first[v][s] * log_ratios[v][s];
    }
  }
  if (discrete_variables.empty()) return 0;
  Variable best_variable = find_best_variable(divergences);
  if (variables.is_real(best_variable)) best_variable = discrete_variables[0];

  CircuitBuilder builder(variables);
  const auto add_exponential = [&](Variable v, double multiple) {
    std::vector<double> table;
    for (const double x : log_ratios[v]) table.push_back(bound_exp_above(multiple * x));
    return add_double_table(builder, v, table);
  };
  std::vector<WeightedInput> terms;
  for (const Variable v : discrete_variables)
    terms.push_back({add_double_table(builder, v, log_ratios[v])});
  const std::vector<Number> means =
      compute_means(planner, p, builder,
                    std::array{add_double_table(builder, best_variable, log_ratios[best_variable]),
                               builder.add_sum(terms)});
  std::vector<Number> gains{means[0]};
  std::vector<NodeId> exponentials{add_exponential(best_variable, 1)};
  for (const double multiple : {1.0, 0.25, 0.0625}) {
    std::vector<NodeId> factors;
    for (const Variable v : discrete_variables) factors.push_back(add_exponential(v, multiple));
    exponentials.push_back(builder.add_product(factors));
    gains.push_back(Rational::from_double(multiple) * means[1]);
  }
  const std::vector<Number> penalties = compute_means(planner, q, builder, exponentials);
  double bound = 0;
  for (std::size_t i = 0; i < gains.size(); ++i)
    bound = std::max(bound, to_proved_bounds(gains[i] - log(penalties[i])).lower);
  return Rational::from_double(bound);
}

GroupedMarginals enclose_grouped_marginals(QueryPlanner& planner, const Approximand& p) {
  const Variables& variables = p.variables();
  const ProposedMarginals proposals = propose_marginals(p, variables);
  const std::size_t group_count =
      std::max<std::size_t>(2, max_state_group_count / variables.size());
  GroupedMarginals marginals;
  CircuitBuilder builder(variables);
  std::vector<NodeId> indicators;
  std::vector<StateGroup*> indicated_groups;
  for (Variable v = 0; v < variables.size(); ++v) {
    std::vector<State> states(proposals[v].size());
    std::ranges::iota(states, 0);
    std::ranges::stable_sort(states, std::greater(), [&](State s) { return proposals[v][s]; });
    std::vector<StateGroup>& groups = marginals[std::string(variables.name(v))];
    groups.resize(std::min(group_count, states.size()));
    for (std::size_t rank = 0; rank < states.size(); ++rank)
      groups[std::min(rank, group_count - 1)].states.push_back(states[rank]);
    for (StateGroup& group : groups) {
      std::vector<ConstantId> entries(states.size(), zero_constant);
      for (const State s : group.states) entries[s] = one_constant;
      indicators.push_back(builder.add_table(v, entries));
      indicated_groups.push_back(&group);
    }
  }
  const std::vector<Number> probabilities = compute_means(planner, p, builder, indicators);
  for (std::size_t i = 0; i < indicators.size(); ++i)
    indicated_groups[i]->max_probability = std::min(1.0, to_proved_bounds(probabilities[i]).upper);
  return marginals;
}

}  // namespace tractate
