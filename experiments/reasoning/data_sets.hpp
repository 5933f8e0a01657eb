#pragma once

// The two data sets of the experiment. Each is synthetic if the public files are absent.

#include <tractate/base/io/table.hpp>
#include <tractate/experiments/experiment.hpp>

namespace tractate::experiments::reasoning {

/// The features of the training rows and of the test rows of a binary classification task.
struct DataSet {
  /// The name that the report prints.
  std::string name;
  Table training;
  std::vector<bool> training_labels;
  Table test;
  bool is_synthetic = false;
};

/// Returns the Adult census data, whose label is a high income. Each feature has the codes 0, 1 and
/// so on. They include `male` and `white`, which are binary.
[[nodiscard]] DataSet load_census(const Settings& settings);
/// Returns the Wine Quality data, whose label is a rating of 6 or more. Its features are real.
[[nodiscard]] DataSet load_wines(const Settings& settings);

/// Returns the values of one row of `table`.
[[nodiscard]] std::vector<double> copy_row(const Table& table, std::size_t row);
/// Returns a table with the columns `header` and the given `rows`.
[[nodiscard]] Table make_table(const std::vector<std::string>& header,
                               std::span<const std::vector<double>> rows);

}  // namespace tractate::experiments::reasoning
