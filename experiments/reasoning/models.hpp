#pragma once

// The models that the experiment reasons about, and the reference computations that it is checked
// against. Those use only tree traversal and floating-point likelihoods.

#include <tractate/experiments/reasoning/boosting.hpp>
#include <tractate/experiments/reasoning/data_sets.hpp>
#include <tractate/language/language.hpp>

namespace tractate::experiments::reasoning {

/// An ensemble of 200 trees of depth 6, fitted to `data`.
struct Classifier {
  explicit Classifier(DataSet data_set);

  DataSet data;
  Ensemble ensemble;
  /// The margin as a circuit, and by tree traversal.
  Circuit circuit;
  std::function<double(std::span<const double>)> predict;
};

/// A classifier of census records with a layered circuit of their distribution.
struct CensusModels : Classifier {
  /// One combination of the features' codes.
  struct JointState {
    std::vector<double> values;
    double probability = 0;
    double margin = 0;
  };

  explicit CensusModels(const Settings& settings);

  /// Returns the states that agree with `evidence`, which has NaN for each missing feature, with
  /// their conditional probabilities.
  [[nodiscard]] std::vector<JointState> condition_states(std::span<const double> evidence) const;
  /// Returns the operands of a query: the distribution `p` and the margin `f`.
  [[nodiscard]] NamedObjects get_operands() const { return {{"p", distribution}, {"f", circuit}}; }

  Object distribution;
  std::vector<JointState> states;
};

/// Returns the sum over `states` of the probability times `function` of the margin.
[[nodiscard]] double compute_expectation(std::span<const CensusModels::JointState> states,
                                         const std::function<double(double)>& function);

/// Returns `x` as a double, which is infinite if `x` is.
[[nodiscard]] inline double to_double(const Number& x) {
  return x.is_infinite() ? HUGE_VAL : x.approximate().to_double();
}

/// Adds the claims about the robustness of `census` on its grid of codes to `findings`.
void check_census_robustness(const CensusModels& census, const Settings& settings,
                             Findings& findings);
/// Adds the claims about the robustness of `wines` to perturbations and to noise to `findings`.
void check_wine_robustness(const Classifier& wines, const Settings& settings, Findings& findings);

}  // namespace tractate::experiments::reasoning
