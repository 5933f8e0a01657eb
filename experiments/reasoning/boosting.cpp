#include <tractate/experiments/reasoning/boosting.hpp>

#include <algorithm>
#include <cassert>
#include <cmath>
#include <numeric>

#include <tractate/base/interrupt.hpp>

namespace tractate::experiments::reasoning {
namespace {

constexpr double learning_rate = 0.3;
constexpr std::size_t max_bin_count = 256;
constexpr double l2_penalty = 1;
constexpr double min_child_hessian = 1;

/// The first two derivatives of the loss of some rows with respect to their margin.
struct Derivatives {
  double gradient = 0;
  double hessian = 0;

  void add(const Derivatives& other) {
    gradient += other.gradient;
    hessian += other.hessian;
  }
  [[nodiscard]] double get_newton_step() const { return -gradient / (hessian + l2_penalty); }
  [[nodiscard]] double get_gain() const { return -gradient * get_newton_step(); }
};

/// Histogram-based Newton boosting: each feature is binned at its quantiles, and each tree is grown
/// greedily on the derivatives of the loss of the trees before it.
class Booster {
 public:
  Booster(const Table& table, const std::vector<bool>& labels)
      : labels_(labels),
        margins_(table.rows()),
        derivatives_(table.rows()),
        thresholds_(table.columns()),
        bins_(table.columns()) {
    for (std::size_t column = 0; column < table.columns(); ++column) {
      std::vector<double> sorted;
      for (std::size_t row = 0; row < table.rows(); ++row) sorted.push_back(table.at(row, column));
      std::ranges::sort(sorted);
      std::vector<double>& thresholds = thresholds_[column];
      for (std::size_t i = 1; i < max_bin_count; ++i) {
        const auto next =
            std::ranges::upper_bound(sorted, sorted[sorted.size() * i / max_bin_count]);
        if (next != sorted.end() && (thresholds.empty() || thresholds.back() < next[-1]))
          thresholds.push_back(std::midpoint(next[-1], *next));
      }
      for (std::size_t row = 0; row < table.rows(); ++row)
        bins_[column].push_back(std::ranges::upper_bound(thresholds, table.at(row, column)) -
                                thresholds.begin());
    }
  }

  Ensemble fit(int tree_count, int depth) {
    std::vector<std::size_t> rows(labels_.size());
    Ensemble ensemble;
    while (std::ssize(ensemble.trees) < tree_count) {
      check_interrupt();
      std::ranges::iota(rows, 0);
      for (const std::size_t row : rows) {
        const double probability = 1 / (1 + std::exp(-margins_[row]));
        derivatives_[row] = {probability - (labels_[row] ? 1 : 0), probability * (1 - probability)};
      }
      grow_subtree(ensemble.trees.emplace_back(), rows, depth);
    }
    return ensemble;
  }

 private:
  /// Returns the column and the last left bin of the split that most reduces the loss of `rows`,
  /// whose derivatives sum to `total`, or nullopt if no split reduces it.
  [[nodiscard]] std::optional<std::pair<std::size_t, std::size_t>> find_best_split(
      std::span<const std::size_t> rows, const Derivatives& total) const {
    std::optional<std::pair<std::size_t, std::size_t>> best;
    double best_gain = total.get_gain();
    for (std::size_t column = 0; column < thresholds_.size(); ++column) {
      std::vector<Derivatives> histogram(thresholds_[column].size() + 1);
      for (const std::size_t row : rows) histogram[bins_[column][row]].add(derivatives_[row]);
      Derivatives left;
      for (std::size_t bin = 0; bin < thresholds_[column].size(); ++bin) {
        left.add(histogram[bin]);
        const Derivatives right{total.gradient - left.gradient, total.hessian - left.hessian};
        if (std::min(left.hessian, right.hessian) < min_child_hessian) continue;
        if (const double gain = left.get_gain() + right.get_gain(); gain > best_gain)
          std::tie(best_gain, best) = std::pair(gain, std::pair(column, bin));
      }
    }
    return best;
  }

  /// Appends a subtree for `rows`, which it reorders, to `tree`. Returns the index of its root.
  std::uint32_t grow_subtree(RegressionTree& tree, std::span<std::size_t> rows, int depth) {
    const auto node_index = static_cast<std::uint32_t>(tree.size());
    tree.emplace_back();
    Derivatives total;
    for (const std::size_t row : rows) total.add(derivatives_[row]);
    const auto split = depth > 0 ? find_best_split(rows, total) : std::nullopt;
    if (!split) {
      const double value = static_cast<float>(learning_rate * total.get_newton_step());
      for (const std::size_t row : rows) margins_[row] += value;
      tree[node_index].value = Rational::from_double(value);
      return node_index;
    }
    const auto right_rows = std::ranges::partition(
        rows, [&](std::size_t row) { return bins_[split->first][row] <= split->second; });
    const std::uint32_t yes = grow_subtree(tree, {rows.begin(), right_rows.begin()}, depth - 1);
    const std::uint32_t no = grow_subtree(tree, right_rows, depth - 1);
    tree[node_index] = {
        static_cast<Variable>(split->first),
        0,
        {{std::nullopt, Rational::from_double(thresholds_[split->first][split->second])}},
        yes,
        no};
    return node_index;
  }

  const std::vector<bool>& labels_;
  std::vector<double> margins_;
  std::vector<Derivatives> derivatives_;
  std::vector<std::vector<double>> thresholds_;
  std::vector<std::vector<std::size_t>> bins_;
};

}  // namespace

std::function<double(std::span<const double>)> Ensemble::make_predictor() const {
  struct Node {
    Variable feature;
    double threshold_or_value;  // An internal node has a threshold, and a leaf has a value.
    std::array<std::uint32_t, 2> children;
  };
  std::vector<std::vector<Node>> flat_trees;
  for (const RegressionTree& tree : trees) {
    flat_trees.emplace_back();
    for (const auto& [feature, value, test, yes, no] : tree)
      flat_trees.back().push_back(
          {feature, (test.empty() ? value : test[0].upper.value()).to_double(), {yes, no}});
  }
  return [flat_trees](std::span<const double> row) {
    double sum = 0;
    for (const std::vector<Node>& tree : flat_trees) {
      const Node* node = tree.data();
      while (node->feature != no_id)
        node = &tree[node->children[row[node->feature] < node->threshold_or_value ? 0 : 1]];
      sum += node->threshold_or_value;
    }
    return sum;
  };
}

Circuit Ensemble::make_circuit(const Table& features) const {
  Variables variables;
  for (const std::string& name : features.header()) variables.declare(name, Domain::real());
  return make_tree_ensemble(variables, trees, 0);
}

Ensemble fit_ensemble(const Table& features, const std::vector<bool>& labels, int tree_count,
                      int depth) {
  assert(features.rows() > 0 && labels.size() == features.rows());
  return Booster(features, labels).fit(tree_count, depth);
}

}  // namespace tractate::experiments::reasoning
