// The questions about a classifier under a distribution: missing values and fairness.

#include <tractate/experiments/reasoning/reasoning.hpp>

#include <fmt/format.h>

#include <tractate/base/random.hpp>
#include <tractate/experiments/reasoning/models.hpp>
#include <tractate/language/row_queries.hpp>

namespace tractate::experiments::reasoning {
namespace {

constexpr std::string_view expected_predictions_paper =
    "Khosravi, Choi, Liang, Vergari and Van den Broeck (2019), On Tractable Computation of "
    "Expected Predictions";
constexpr std::string_view fairness_paper =
    "Choi, Dang and Van den Broeck (2021), Group Fairness by Probabilistic Modeling with Latent "
    "Fair Decisions";
/// The reference takes its probabilities from single-precision likelihoods.
constexpr double reference_tolerance = 1e-4;

double compute_relative_error(double actual, double expected) {
  return std::abs(actual - expected) / (1 + std::abs(expected));
}

/// The results on test rows whose features are each hidden with one probability.
struct MissingValueResults {
  double mean_seconds = 0;
  double variance_seconds = 0;
  /// The largest relative difference of a mean or a variance from enumeration.
  double max_error = 0;
  /// The root-mean-square distances from the margin of the complete row.
  double expectation_distance = 0;
  double imputation_distance = 0;
};

MissingValueResults hide_features(const CensusModels& census, std::size_t row_count,
                                  double missing_rate, Rng& rng) {
  const Table& test = census.data.test;
  std::vector<std::vector<double>> rows;
  while (rows.size() < row_count) {
    for (double& value : rows.emplace_back(copy_row(test, rows.size()))) {
      if (rng.uniform() < missing_rate) value = Table::missing;
    }
  }
  const Table evidence = make_table(test.header(), rows);
  const auto answer_rows = [&](std::string_view expression, double& seconds) {
    const Stopwatch stopwatch;
    const Answer answer = query_rows(expression, census.get_operands(), evidence);
    std::vector<double> values;
    for (const std::optional<Number>& value : std::get<RowNumbers>(answer.value).rows)
      values.push_back(to_double(value.value()));
    seconds = stopwatch.elapsed_seconds();
    return values;
  };
  MissingValueResults results;
  const std::vector<double> means = answer_rows("expect(p, f)", results.mean_seconds);
  const std::vector<double> variances = answer_rows("variance(p, f)", results.variance_seconds);
  const double weight = 1 / std::sqrt(static_cast<double>(row_count));
  for (std::size_t row = 0; row < row_count; ++row) {
    const auto states = census.condition_states(rows[row]);
    const double mean = compute_expectation(states, std::identity());
    const double variance =
        compute_expectation(states, [&](double margin) { return std::pow(margin - mean, 2); });
    results.max_error = std::max({results.max_error, compute_relative_error(means[row], mean),
                                  compute_relative_error(variances[row], variance)});
    const double complete = census.predict(copy_row(test, row));
    const double imputed =
        std::ranges::max_element(states, {}, &CensusModels::JointState::probability)->margin;
    results.expectation_distance =
        std::hypot(results.expectation_distance, weight * (means[row] - complete));
    results.imputation_distance =
        std::hypot(results.imputation_distance, weight * (imputed - complete));
  }
  return results;
}

void check_missing_values(const CensusModels& census, const Settings& settings,
                          Findings& findings) {
  const std::size_t row_count =
      std::min<std::size_t>(settings.scale == Scale::quick ? 50 : 1000, census.data.test.rows());
  Listing listing{
      fmt::format("Missing values in {} test rows of {}. The last two columns are root-mean-square "
                  "distances from the margin of the complete row.",
                  row_count, census.data.name),
      {"Missing", "All means, s", "All variances, s", "Expected margin", "MAP imputation"}};
  plotting::Series expectation{"expected margin"};
  plotting::Series imputation{"MAP imputation"};
  double max_error = 0;
  std::size_t win_count = 0;
  Rng rng(settings.seed);
  for (const double rate : {0.25, 0.5, 0.75}) {
    const MissingValueResults results = hide_features(census, row_count, rate, rng);
    max_error = std::max(max_error, results.max_error);
    win_count += results.expectation_distance < results.imputation_distance ? 1 : 0;
    expectation.points.push_back({rate, results.expectation_distance});
    imputation.points.push_back({rate, results.imputation_distance});
    listing.rows.push_back({fmt::format("{:.0f}%", 100 * rate),
                            fmt::format("{:.2f}", results.mean_seconds),
                            fmt::format("{:.2f}", results.variance_seconds),
                            fmt::format("{:.3f}", results.expectation_distance),
                            fmt::format("{:.3f}", results.imputation_distance)});
  }
  findings.claims.push_back(
      {"The mean and the variance of a prediction with missing features can be computed exactly",
       "every moment, for a compatible distribution and regressor",
       std::string(expected_predictions_paper),
       fmt::format("on {} rows, both are within {:.0e} of a floating-point sum over {} states",
                   row_count * listing.rows.size(), max_error, census.states.size()),
       Grade::exact, reproduced_if(max_error < reference_tolerance)});
  findings.claims.push_back(
      {"With features missing, the expected prediction beats imputing their most probable values",
       "a lower error", std::string(expected_predictions_paper),
       fmt::format("it is nearer to the margin of the complete row at {} of {} rates; with half of "
                   "the features missing, by {:.2f} against {:.2f} (root mean square)",
                   win_count, listing.rows.size(), expectation.points[1].y, imputation.points[1].y),
       Grade::tested, reproduced_if(win_count == listing.rows.size()), Scale::standard,
       census.data.is_synthetic ? "tabular/adult" : ""});
  findings.listings.push_back(std::move(listing));
  findings.figures.push_back({{"Prediction with missing features",
                               {"probability that a feature is missing"},
                               {"root-mean-square distance"},
                               {expectation, imputation}},
                              "The distance is from the margin of the complete row."});
}

/// A quantity of each group: the query that gives it, and the function of the margin whose mean it
/// is.
struct GroupMetric {
  std::string_view query_prefix;
  double (*function)(double margin);
};

constexpr std::array group_metrics{
    GroupMetric{"prob(p, f > 0", [](double margin) { return margin > 0 ? 1.0 : 0.0; }},
    GroupMetric{"expect(p, sigmoid(f)", [](double margin) { return 1 / (1 + std::exp(-margin)); }},
    GroupMetric{"expect(p, f", [](double margin) { return margin; }}};

/// Returns the mean of `metric` on the test rows in which `column` is `group`.
double compute_test_mean(const CensusModels& census, const GroupMetric& metric, std::size_t column,
                         int group) {
  double sum = 0;
  double count = 0;
  for (std::size_t row = 0; row < census.data.test.rows(); ++row) {
    if (census.data.test.at(row, column) != group) continue;
    sum += metric.function(census.predict(copy_row(census.data.test, row)));
    ++count;
  }
  return sum / count;
}

void check_fairness(const CensusModels& census, Findings& findings) {
  Listing listing{fmt::format("The classifier on each group of {}. Demographic parity requires "
                              "equal values of prob(p, f > 0) in both groups.",
                              census.data.name),
                  {"Query", "Value", "Seconds", "Enumeration", "Mean on the test rows"}};
  double max_error = 0;
  std::vector<double> values;
  for (const auto& [metric, attribute, group] : std::views::cartesian_product(
           group_metrics, std::array{"male", "white"}, std::array{0, 1})) {
    const std::string expression =
        fmt::format("{} | {}={})", metric.query_prefix, attribute, group);
    const Stopwatch stopwatch;
    values.push_back(
        to_double(std::get<Number>(query_objects(expression, census.get_operands()).value)));
    const double seconds = stopwatch.elapsed_seconds();
    const Variable column = census.circuit.variables().at(attribute);
    std::vector<double> evidence(census.data.test.columns(), Table::missing);
    evidence[column] = group;
    const double expected = compute_expectation(census.condition_states(evidence), metric.function);
    max_error = std::max(max_error, compute_relative_error(values.back(), expected));
    listing.rows.push_back(
        {expression, fmt::format("{:.6f}", values.back()), fmt::format("{:.2f}", seconds),
         fmt::format("{:.6f}", expected),
         fmt::format("{:.3f}", compute_test_mean(census, metric, column, group))});
  }
  findings.claims.push_back(
      {"The demographic parity of a classifier can be computed under a learned distribution",
       "a difference of conditional probabilities under a circuit", std::string(fairness_paper),
       fmt::format("the positive rate is {:.4f} for male=0 and {:.4f} for male=1; {} rates, mean "
                   "sigmoids and mean margins are within {:.0e} of enumeration",
                   values[0], values[1], values.size(), max_error),
       Grade::exact, reproduced_if(max_error < reference_tolerance)});
  findings.listings.push_back(std::move(listing));
}

}  // namespace

Findings run(const Settings& settings) {
  Findings findings;
  const CensusModels census(settings);
  check_missing_values(census, settings, findings);
  check_fairness(census, findings);
  check_census_robustness(census, settings, findings);
  check_wine_robustness(Classifier(load_wines(settings)), settings, findings);
  return findings;
}

}  // namespace tractate::experiments::reasoning
