#include <tractate/experiments/reasoning/data_sets.hpp>

#include <filesystem>

#include <tractate/base/error.hpp>
#include <tractate/base/random.hpp>

namespace tractate::experiments::reasoning {
namespace {

constexpr std::size_t training_row_count = 4000;
constexpr std::size_t test_row_count = 1000;

using RowSampler = std::vector<double> (*)(Rng& rng);

/// Returns a row of discretized correlated Gaussians. Income depends on age, education, hours and
/// `male`.
std::vector<double> sample_census_row(Rng& rng) {
  const auto discretize = [&](double mean, double state_count) {
    return std::clamp(std::round(mean + rng.normal()), 0.0, state_count - 1);
  };
  const double male = discretize(0.7, 2);
  const double white = discretize(1, 2);
  const double age = discretize(2, 5);
  const double education = discretize(1 + 0.3 * age + 0.5 * white, 5);
  const double married = discretize(0.4 * age - 0.3, 2);
  const double hours = discretize(0.3 * education + 0.5 * male, 3);
  const double high_income =
      discretize(0.3 * age + 0.5 * education + 0.4 * hours + 0.4 * male - 2, 2);
  return {age, education, married, hours, white, male, high_income};
}

/// Returns a row whose quality is a noisy, nonlinear function of correlated measurements.
std::vector<double> sample_wine_row(Rng& rng) {
  const double red = rng.below(2);
  const double acidity = 0.5 * red + rng.normal();
  const double sugar = rng.normal() - 0.5 * red;
  const double sulphates = 0.4 * acidity + rng.normal();
  const double alcohol = rng.normal() - 0.4 * sugar;
  const double quality =
      5.5 + 0.6 * alcohol - 0.4 * acidity + 0.3 * sugar * sulphates + 0.5 * rng.normal();
  return {acidity, sugar, sulphates, alcohol, std::round(quality)};
}

/// Returns the columns of `table` before `target`.
Table select_features(const Table& table, const std::string& target) {
  const std::vector header(table.header().begin(), std::ranges::find(table.header(), target));
  if (header.size() == table.header().size())
    throw InputError(table.name() + " has no column " + quote(target));
  std::vector<std::vector<double>> rows;
  while (rows.size() < table.rows())
    rows.emplace_back(copy_row(table, rows.size())).resize(header.size());
  return make_table(header, rows);
}

/// The label is whether the column `name` is at least `threshold`.
struct Target {
  std::string name;
  double threshold;
};

DataSet make_data_set(std::string name, const Table& training, const Table& test,
                      const Target& target, bool is_synthetic) {
  DataSet data{std::move(name),
               select_features(training, target.name),
               {},
               select_features(test, target.name),
               is_synthetic};
  for (std::size_t row = 0; row < training.rows(); ++row)
    data.training_labels.push_back(training.at(row, data.training.columns()) >= target.threshold);
  return data;
}

/// Reads tabular/NAME.train.csv.gz and its test set, or else samples rows with this `header`.
DataSet load_or_sample(const Settings& settings, const std::string& name, const Target& target,
                       const std::vector<std::string>& header, RowSampler sample_row) {
  const std::string stem = (std::filesystem::path(settings.data) / "tabular" / name).string();
  if (!settings.data.empty() && std::filesystem::exists(stem + ".train.csv.gz"))
    return make_data_set("the UCI set " + name, read_table(stem + ".train.csv.gz"),
                         read_table(stem + ".test.csv.gz"), target, false);
  Rng rng(settings.seed, header.size());
  const auto sample_table = [&](std::size_t row_count) {
    std::vector<std::vector<double>> rows;
    while (rows.size() < row_count) rows.push_back(sample_row(rng));
    return make_table(header, rows);
  };
  const Table training = sample_table(training_row_count);
  return make_data_set("a synthetic substitute for " + name, training, sample_table(test_row_count),
                       target, true);
}

}  // namespace

std::vector<double> copy_row(const Table& table, std::size_t row) {
  std::vector<double> values;
  while (values.size() < table.columns()) values.push_back(table.at(row, values.size()));
  return values;
}

Table make_table(const std::vector<std::string>& header,
                 std::span<const std::vector<double>> rows) {
  Table table(header.size());
  table.set_header(header);
  for (const std::vector<double>& row : rows) table.push_all(row);
  return table;
}

DataSet load_census(const Settings& settings) {
  return load_or_sample(settings, "adult", {"high_income", 1},
                        {"age", "education", "married", "hours", "white", "male", "high_income"},
                        sample_census_row);
}

DataSet load_wines(const Settings& settings) {
  return load_or_sample(settings, "wine", {"quality", 6},
                        {"acidity", "sugar", "sulphates", "alcohol", "quality"}, sample_wine_row);
}

}  // namespace tractate::experiments::reasoning
