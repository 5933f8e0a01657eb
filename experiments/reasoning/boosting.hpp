#pragma once

// A gradient-boosted classifier with XGBoost's objective and default settings, so that the
// experiment needs no external library.

#include <tractate/base/io/table.hpp>
#include <tractate/circuits/models/predictors.hpp>

namespace tractate::experiments::reasoning {

/// A classifier whose margin, the logit of the positive class, is the sum of the trees' outputs.
struct Ensemble {
  std::vector<RegressionTree> trees;

  /// Returns a function that computes a row's margin by traversing the trees in floating point.
  [[nodiscard]] std::function<double(std::span<const double> row)> make_predictor() const;
  /// Returns the margin as an exact circuit, with a real variable for each column of `features`.
  [[nodiscard]] Circuit make_circuit(const Table& features) const;
};

/// Returns `tree_count` trees of at most `depth` levels that minimize the logistic loss of
/// `labels`, which has one entry for each row of `features`. There must be a row.
[[nodiscard]] Ensemble fit_ensemble(const Table& features, const std::vector<bool>& labels,
                                    int tree_count, int depth);

}  // namespace tractate::experiments::reasoning
