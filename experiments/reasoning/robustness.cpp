// The questions about a classifier near one row: flip distances, smallest perturbations and noise.

#include <fmt/format.h>

#include <tractate/base/random.hpp>
#include <tractate/circuits/calculus/queries.hpp>
#include <tractate/circuits/robustness/robustness.hpp>
#include <tractate/experiments/reasoning/models.hpp>

namespace tractate::experiments::reasoning {
namespace {

constexpr std::string_view evasion_paper =
    "Kantchelian, Tygar and Joseph (2016), Evasion and Hardening of Tree Ensemble Classifiers";
constexpr std::string_view atlas_paper =
    "Vergari et al. (2021), A Compositional Atlas of Tractable Circuit Operations";
constexpr std::size_t random_search_sample_count = 1000;
constexpr std::size_t noise_sample_count = 10'000;

std::vector<Rational> to_rationals(std::span<const double> values) {
  return {std::from_range, values | std::views::transform(Rational::from_double)};
}

NamedState to_named_state(const Variables& variables, std::span<const double> row) {
  NamedState state;
  for (Variable v = 0; v < variables.size(); ++v)
    state.emplace_back(variables.name(v), Rational::from_double(row[v]));
  return state;
}

/// The distances from a row to the states of the grid that have another sign.
struct GridDistances {
  double nearest = HUGE_VAL;
  /// For each feature, the distance to the nearest such state that differs only in that feature.
  std::vector<double> by_feature;
};

GridDistances measure_grid_distances(const CensusModels& census, std::span<const double> row) {
  GridDistances distances{.by_feature = std::vector(row.size(), HUGE_VAL)};
  const double margin = census.predict(row);
  for (const CensusModels::JointState& state : census.states) {
    if (state.margin * margin > 0) continue;
    double largest = 0;
    double total = 0;
    std::size_t changed_column = 0;
    for (std::size_t column = 0; column < row.size(); ++column) {
      const double change = std::abs(state.values[column] - row[column]);
      largest = std::max(largest, change);
      total += change;
      if (change > 0) changed_column = column;
    }
    distances.nearest = std::min(distances.nearest, largest);
    if (total == largest)
      distances.by_feature[changed_column] = std::min(distances.by_feature[changed_column], total);
  }
  return distances;
}

/// Returns the standard deviation of each column, as a number with few digits.
std::vector<double> compute_deviations(const Table& table) {
  std::vector<double> deviations;
  const auto row_count = static_cast<double>(table.rows());
  for (std::size_t column = 0; column < table.columns(); ++column) {
    double mean = 0;
    double variance = 0;
    for (std::size_t row = 0; row < table.rows(); ++row) mean += table.at(row, column) / row_count;
    for (std::size_t row = 0; row < table.rows(); ++row)
      variance += std::pow(table.at(row, column) - mean, 2) / row_count;
    deviations.push_back(static_cast<float>(std::sqrt(variance)));
  }
  return deviations;
}

/// Returns the margin at `row` plus `scales` times independent draws of `draw_noise`.
double predict_with_noise(const Classifier& classifier, std::vector<double> row,
                          std::span<const double> scales,
                          const std::function<double()>& draw_noise) {
  for (const auto [value, scale] : std::views::zip(row, scales)) value += scale * draw_noise();
  return classifier.predict(row);
}

/// Returns the smallest radius at which random search changes the sign, or infinity. It samples the
/// corners of the neighborhood, and shrinks the radius after each success.
double search_randomly(const Classifier& classifier, const std::vector<double>& row,
                       std::span<const double> scales, Rng& rng) {
  const double margin = classifier.predict(row);
  double best = HUGE_VAL;
  for (std::size_t i = 0; i < random_search_sample_count; ++i) {
    const double radius = std::min(best, 2.0) * std::sqrt(rng.uniform());
    const auto draw_noise = [&] { return rng.below(2) == 0 ? radius : -radius; };
    if (predict_with_noise(classifier, row, scales, draw_noise) * margin <= 0) best = radius;
  }
  return best;
}

/// Returns whether tree traversal gives the witness another sign, at the reported distance.
bool confirm_witness(const Classifier& classifier, const std::vector<double>& row,
                     std::span<const double> scales, const Perturbation& perturbation) {
  if (perturbation.state.empty()) return false;
  std::vector<double> witness;
  bool is_near = true;
  for (const auto& [entry, center, scale] : std::views::zip(perturbation.state, row, scales)) {
    witness.push_back(Rational::parse(entry.second).value().to_double());
    // The witness is rounded away from the row, to a binary32 number.
    is_near &= std::abs(witness.back() - center) <=
               scale * to_double(perturbation.distance) + 0x1p-22 * std::abs(witness.back());
  }
  return is_near && classifier.predict(witness) * classifier.predict(row) <= 0;
}

/// Returns the fraction of `distances` that exceed each finite one.
plotting::Series make_survival_curve(std::string name, std::vector<double> distances) {
  std::ranges::sort(distances);
  plotting::Series series{std::move(name), {{0, 1}}};
  for (std::size_t i = 0; i < distances.size() && std::isfinite(distances[i]); ++i)
    series.points.push_back(
        {distances[i], 1 - static_cast<double>(i + 1) / static_cast<double>(distances.size())});
  return series;
}

double compute_median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// Compares the expected margin under Gaussian noise of a quarter of `deviations` with sampling.
Claim check_noise(const Classifier& wines, std::span<const double> deviations,
                  std::size_t row_count, Rng& rng) {
  std::vector<Rational> variances = to_rationals(deviations);
  for (Rational& variance : variances) variance = pow(variance / 4, 2);
  const Formula f(wines.circuit, "f");
  double max_z_score = 0;
  for (std::size_t i = 0; i < row_count; ++i) {
    const std::vector<double> row = copy_row(wines.data.test, i);
    QueryPlanner planner;
    const double mean = to_double(
        expect_under_noise(planner, f, to_named_state(wines.circuit.variables(), row), variances));
    double sum = 0;
    double sum_of_squares = 0;
    for (std::size_t j = 0; j < noise_sample_count; ++j) {
      const double error =
          predict_with_noise(wines, row, deviations, [&] { return rng.normal() / 4; }) - mean;
      sum += error;
      sum_of_squares += error * error;
    }
    max_z_score = std::max(max_z_score, std::abs(sum) / std::sqrt(sum_of_squares));
  }
  return {"The expected prediction under Gaussian noise can be computed exactly",
          "in polynomial time, for a compatible distribution and predictor",
          std::string(atlas_paper),
          fmt::format("on {} wines, the mean of {} samples is within {:.1f} standard errors of it",
                      row_count, noise_sample_count, max_z_score),
          Grade::exact,
          reproduced_if(max_z_score < 5)};
}

}  // namespace

void check_census_robustness(const CensusModels& census, const Settings& settings,
                             Findings& findings) {
  const auto f =
      std::get<Circuit>(query_objects("with_domains(f, p)", census.get_operands()).value);
  const Variables& variables = f.variables();
  const std::size_t row_count =
      std::min<std::size_t>(settings.scale == Scale::quick ? 10 : 200, census.data.test.rows());
  std::vector<std::size_t> flip_counts(variables.size());
  std::size_t agreement_count = 0;
  for (std::size_t i = 0; i < row_count; ++i) {
    const std::vector<double> row = copy_row(census.data.test, i);
    const Evidence point = make_evidence(to_named_state(variables, row), variables);
    const GridDistances expected = measure_grid_distances(census, row);
    const Perturbation nearest =
        find_min_perturbation(f, point, std::vector<Rational>(variables.size(), 1));
    const std::vector<double> distances(
        std::from_range, find_flip_distances(f, point) | std::views::transform(to_double));
    if (!nearest.lower_bound && to_double(nearest.distance) == expected.nearest &&
        distances == expected.by_feature)
      ++agreement_count;
    for (const auto [count, distance] : std::views::zip(flip_counts, distances))
      count += std::isfinite(distance) ? 1 : 0;
  }
  findings.claims.push_back(
      {"The smallest change of discrete features that flips a tree ensemble can be found exactly",
       "optimal evasion, by a mixed-integer program", std::string(evasion_paper),
       fmt::format("by branch and bound; it and the distance along each feature equal those from "
                   "enumeration on {} of {} rows",
                   agreement_count, row_count),
       Grade::exact, reproduced_if(agreement_count == row_count)});
  Listing listing{fmt::format("The test rows of {}, out of {}, whose predicted class can be "
                              "changed through one feature alone.",
                              census.data.name, row_count),
                  {"Feature", "Rows"}};
  for (Variable v = 0; v < variables.size(); ++v)
    listing.rows.push_back({std::string(variables.name(v)), std::to_string(flip_counts[v])});
  findings.listings.push_back(std::move(listing));
}

void check_wine_robustness(const Classifier& wines, const Settings& settings, Findings& findings) {
  const Variables& variables = wines.circuit.variables();
  const bool is_quick = settings.scale == Scale::quick;
  const std::size_t row_count = std::min<std::size_t>(is_quick ? 10 : 200, wines.data.test.rows());
  const std::vector<double> deviations = compute_deviations(wines.data.training);
  std::vector<double> exact;
  std::vector<double> sampled;
  std::vector<double> seconds;
  std::size_t confirmed_count = 0;
  Rng rng(settings.seed);
  for (std::size_t i = 0; i < row_count; ++i) {
    const std::vector<double> row = copy_row(wines.data.test, i);
    const Stopwatch stopwatch;
    const Perturbation nearest = find_min_perturbation(
        wines.circuit, make_evidence(to_named_state(variables, row), variables),
        to_rationals(deviations));
    seconds.push_back(stopwatch.elapsed_seconds());
    exact.push_back(to_double(nearest.distance));
    sampled.push_back(search_randomly(wines, row, deviations, rng));
    if (!nearest.lower_bound && confirm_witness(wines, row, deviations, nearest) &&
        sampled.back() >= exact.back() - 1e-12)
      ++confirmed_count;
  }
  findings.claims.push_back(
      {"The smallest perturbation of real features that flips a tree ensemble can be found exactly",
       "optimal evasion, by a mixed-integer program", std::string(evasion_paper),
       fmt::format("by branch and bound, in a median of {:.2f} s; on {} of {} rows, tree traversal "
                   "confirms it and {} random inputs find none smaller. The median is {:.3f} "
                   "standard deviations, and theirs is {:.3f}",
                   compute_median(seconds), confirmed_count, row_count, random_search_sample_count,
                   compute_median(exact), compute_median(sampled)),
       Grade::exact, reproduced_if(confirmed_count == row_count)});
  findings.figures.push_back(
      {{"Robustness on " + wines.data.name,
        {"radius, in standard deviations of each feature"},
        {"fraction of rows without a change of class"},
        {make_survival_curve("exact", exact), make_survival_curve("random search", sampled)}},
       "Random search misses perturbations, and so overstates the robustness."});
  findings.claims.push_back(
      check_noise(wines, deviations, std::min<std::size_t>(is_quick ? 2 : 20, row_count), rng));
}

}  // namespace tractate::experiments::reasoning
