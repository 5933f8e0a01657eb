// Monte Carlo estimates of means of log-probabilities.

#include <fmt/format.h>

#include <tractate/circuits/calculus/approximation.hpp>

namespace tractate {
namespace {

constexpr std::string_view monte_carlo_method =
    "Monte Carlo, approximate 95% confidence interval (Student's t)";
constexpr std::size_t first_batch_size = 32;
/// The number of values in all samples of one batch.
constexpr std::size_t max_batch_value_count = std::size_t{1} << 21U;
/// The relative error that a floating-point log-probability is allowed.
constexpr double log_probability_tolerance = 1e-9;

/// Returns the 97.5% quantile of Student's t distribution to 0.2%, by its Cornish-Fisher expansion.
double compute_t_quantile(double degrees_of_freedom) {
  if (degrees_of_freedom < 3) return degrees_of_freedom < 2 ? 12.7062 : 4.3027;
  const double x = 1 / degrees_of_freedom;
  return 1.959964 + x * (2.372272 + x * (2.822499 + x * (2.555850 + x * 1.589534)));
}

/// Returns the log-probability that `term` gives to each row of `samples`, whose columns are
/// `variables`.
std::vector<double> evaluate_logarithm_term(const LogarithmTerm& term, const Variables& variables,
                                            std::span<const double> samples) {
  std::vector<bool> is_kept(variables.size(), !term.variables);
  for (const std::string& name : term.variables.value_or(std::vector<std::string>()))
    is_kept[variables.at(name)] = true;
  std::vector<std::string> header;
  for (Variable v = 0; v < variables.size(); ++v) header.emplace_back(variables.name(v));
  Table table(variables.size());
  table.set_header(std::move(header));
  table.set_encoded();
  for (std::size_t i = 0; i < samples.size(); ++i)
    table.push(is_kept[i % variables.size()] ? samples[i] : Table::missing);
  return term.distribution->model().log_probabilities(table);
}

/// The mean and the sum of squared deviations of a stream of values, by Welford's algorithm.
struct RunningMoments {
  double count = 0;
  double mean = 0;
  double squared_deviations = 0;

  void add(double value) {
    const double deviation = value - mean;
    mean += deviation / ++count;
    squared_deviations += deviation * (value - mean);
  }
};

/// Throws a Refusal if, at the rate of the first `drawn_count` samples, all would take too long.
void require_sampling_time(const Deadline& deadline, std::size_t drawn_count,
                           std::size_t sample_count) {
  const double elapsed = deadline.elapsed_seconds();
  if (drawn_count == 0 || elapsed < deadline.timeout_seconds() / 10) return;
  const double total =
      elapsed * static_cast<double>(sample_count) / static_cast<double>(drawn_count);
  if (total <= deadline.timeout_seconds()) return;
  throw Refusal(fmt::format(
      "the {} samples of `estimate` would take about {:.0f} s, more than the `timeout` of {} s",
      sample_count, std::ceil(total), deadline.timeout_seconds()));
}

/// Returns the proof that a divergence is infinite, since `q` is zero at a `sample` of `p`.
QueryPlan::Caveat describe_impossible_sample(const Approximand& p, const Approximand& q,
                                             std::span<const double> sample) {
  Evidence state(p.variables());
  for (Variable v = 0; v < sample.size(); ++v)
    state.observe(p.variables(), v, Rational::from_double(sample[v]));
  return {fmt::format("{} is 0 at a sample of {}", q.formula().str(), p.formula().str()),
          {.state = state.to_named_values(p.variables())}};
}

}  // namespace

Number estimate_mean(QueryPlanner& planner, const Approximand& p,
                     const std::vector<LogarithmTerm>& terms) {
  const std::size_t max_batch_size = 1 + max_batch_value_count / (p.variables().size() + 1);
  const std::size_t sample_count = planner.options().estimate;
  if (sample_count < 2)
    throw InputError(fmt::format("`estimate` must be at least 2, got {}", sample_count));
  const Variables& variables = p.variables();
  const Deadline deadline = planner.deadline();
  RunningMoments moments;
  // The batches double in size, so that a request that would time out is refused early.
  for (std::size_t first = 0, batch_size = 0; first < sample_count; first += batch_size) {
    require_sampling_time(deadline, first, sample_count);
    batch_size =
        std::min({std::max(first, first_batch_size), max_batch_size, sample_count - first});
    std::vector<double> values(batch_size);
    std::vector<double> samples;
    p.model().sample(
        values.size(), Evidence(variables), hash_mix(planner.options().seed, first),
        [&](std::span<const double> rows, std::size_t) { samples.append_range(rows); });
    for (const LogarithmTerm& term : terms) {
      const std::vector<double> logs = evaluate_logarithm_term(term, variables, samples);
      for (std::size_t row = 0; row < values.size(); ++row) {
        values[row] += term.weight * logs[row];
        if (std::isfinite(logs[row])) continue;
        if (term.distribution == &p)
          throw Refusal("rounding moved a sample to a point at which its density is 0");
        planner.plan.infinite = describe_impossible_sample(
            p, *term.distribution,
            std::span(samples).subspan(row * variables.size(), variables.size()));
        return Number::infinity();
      }
    }
    for (const double value : values) moments.add(value);
  }
  const auto [count, mean, squared_deviations] = moments;
  const Rational radius = Rational::from_double(
      compute_t_quantile(count - 1) * std::sqrt(squared_deviations / (count - 1) / count) +
      log_probability_tolerance * (1 + std::abs(mean)));
  planner.plan.steps.push_back({.operation = "sample " + p.formula().str(),
                                .cost = "linear for each sample",
                                .size = sample_count,
                                .unit = "samples",
                                .seconds = deadline.elapsed_seconds()});
  if (!planner.plan.approximation.contains(monte_carlo_method)) {
    planner.plan.approximation += planner.plan.approximation.empty() ? "" : "; ";
    planner.plan.approximation += monte_carlo_method;
  }
  planner.plan.sample_count = sample_count;
  const Rational estimate = Rational::from_double(mean);
  return Number::from_bounds(estimate - radius, estimate + radius);
}

}  // namespace tractate
