#include <tractate/experiments/reasoning/models.hpp>

#include <cmath>

#include <tractate/tensor/fit/fit.hpp>

namespace tractate::experiments::reasoning {
namespace {

constexpr int ensemble_tree_count = 200;
constexpr int ensemble_depth = 6;

Object fit_distribution(const Table& training, const Settings& settings) {
  tensor::FitOptions options;
  options.settings.seed = settings.seed;
  if (settings.scale == Scale::quick) options.epochs = 5;
  return make_layered(tensor::fit(training, options).network);
}

/// Returns every combination of the states of `variables`.
std::vector<std::vector<double>> list_joint_states(const Variables& variables) {
  std::vector<std::vector<double>> rows(1);
  for (Variable v = 0; v < variables.size(); ++v) {
    for (const std::vector<double>& prefix : std::exchange(rows, {})) {
      for (const long code : variables.domain(v).values())
        rows.emplace_back(prefix).push_back(static_cast<double>(code));
    }
  }
  return rows;
}

}  // namespace

Classifier::Classifier(DataSet data_set)
    : data(std::move(data_set)),
      ensemble(
          fit_ensemble(data.training, data.training_labels, ensemble_tree_count, ensemble_depth)),
      circuit(ensemble.make_circuit(data.training)),
      predict(ensemble.make_predictor()) {}

CensusModels::CensusModels(const Settings& settings)
    : Classifier(load_census(settings)), distribution(fit_distribution(data.training, settings)) {
  const std::vector<std::vector<double>> rows = list_joint_states(get_variables(distribution));
  const std::vector<double> logs =
      make_distribution(distribution)->log_probabilities(make_table(data.training.header(), rows));
  for (const auto& [row, log_probability] : std::views::zip(rows, logs))
    states.push_back({row, std::exp(log_probability), predict(row)});
}

std::vector<CensusModels::JointState> CensusModels::condition_states(
    std::span<const double> evidence) const {
  const auto agrees = [](double given, double value) {
    return std::isnan(given) || given == value;
  };
  std::vector<JointState> matches;
  double total = 0;
  for (const JointState& state : states) {
    if (std::ranges::equal(evidence, state.values, agrees))
      total += matches.emplace_back(state).probability;
  }
  for (JointState& state : matches) state.probability /= total;
  return matches;
}

double compute_expectation(std::span<const CensusModels::JointState> states,
                           const std::function<double(double)>& function) {
  double sum = 0;
  for (const CensusModels::JointState& state : states)
    sum += state.probability * function(state.margin);
  return sum;
}

}  // namespace tractate::experiments::reasoning
