// A lower bound on the entropy of a latent-variable model. Each layer has a statistic T, which is a
// function of its variables X with few values, so that H(X | unit) = H(T | unit) + H(X | T, unit).
// The first term is computed from a table, and conditioning on a sum's choice bounds the second. A
// constant statistic would give H(X | all latent variables).

#include <tractate/algebra/dense/kernels.hpp>
#include <tractate/tensor/exact/bounds/latent_model.hpp>
#include <tractate/tensor/model/spline.hpp>

namespace tractate::tensor {
namespace {

constexpr int clustering_iteration_count = 3;

struct LayerStatistic {
  /// The distribution of T, with a row for each value and a column for each unit.
  Surprisals table;
  /// A lower bound on H(X | T, unit), as one row.
  Surprisals residual;

  [[nodiscard]] Surprisals bound_entropies() const {
    return residual + average_matching_columns(table, table);
  }
};

/// Sets `logs` to the logarithms of `counts`, which are smoothed and normalized.
void set_log_posterior(std::span<double> logs, std::span<const double> counts) {
  constexpr double smoothing = 1e-4;
  const double total = std::ranges::fold_left(counts, 1e-200, std::plus());
  for (std::size_t unit = 0; unit < counts.size(); ++unit)
    logs[unit] = compute_log(WideFloat(counts[unit] / total + smoothing));
}

/// Assigns each row of `table` to one of `cluster_count` clusters that keep much of the information
/// about the unit, by k-means in the KL divergence. Any assignment gives a valid bound.
std::vector<std::size_t> cluster_statistic_values(const Surprisals& table,
                                                  std::size_t cluster_count) {
  const std::size_t unit_count = table.column_count();
  dense::Matrix<double> joint(table.row_count(), unit_count);
  // The cross entropy of each row with its own posterior, and with that of its cluster.
  std::vector<double> posterior_costs(table.row_count());
  std::vector<double> costs(table.row_count(), HUGE_VAL);
  for (std::size_t i = 0; i < table.row_count(); ++i) {
    double total = 0;
    for (std::size_t unit = 0; unit < unit_count; ++unit) {
      total += joint(i, unit) = to_probability(table(i, unit));
      if (joint(i, unit) > 0) posterior_costs[i] += joint(i, unit) * table(i, unit);
    }
    if (total > 0) posterior_costs[i] += total * compute_log(WideFloat(total));
  }
  std::vector<std::size_t> clusters(table.row_count());
  std::vector<double> logs(unit_count);
  const auto assign_to_cluster = [&](std::size_t cluster, std::span<const double> counts) {
    set_log_posterior(logs, counts);
    for (std::size_t i = 0; i < clusters.size(); ++i) {
      if (const double cost = -dense::dot(joint[i], logs); cost < costs[i])
        std::tie(costs[i], clusters[i]) = std::pair(cost, cluster);
    }
  };
  // Each seed is the row that the earlier ones fit worst.
  for (std::size_t cluster = 0; cluster < cluster_count; ++cluster) {
    const std::size_t seed =
        std::ranges::max(std::views::iota(std::size_t{0}, clusters.size()), {},
                         [&](std::size_t i) { return costs[i] - posterior_costs[i]; });
    assign_to_cluster(cluster, joint[seed]);
  }
  for (int iteration = 0; iteration < clustering_iteration_count; ++iteration) {
    dense::Matrix<double> counts(cluster_count, unit_count);
    for (std::size_t i = 0; i < clusters.size(); ++i)
      dense::add_scaled(counts[clusters[i]].data(), 1, joint[i].data(), unit_count);
    std::ranges::fill(costs, HUGE_VAL);
    for (std::size_t cluster = 0; cluster < cluster_count; ++cluster)
      assign_to_cluster(cluster, counts[cluster]);
  }
  return clusters;
}

/// Replaces the statistic with a function of it that has at most `value_count` values.
void coarsen_statistic(LayerStatistic& statistic, std::size_t value_count) {
  if (statistic.table.row_count() <= value_count) return;
  const std::vector<std::size_t> clusters = cluster_statistic_values(statistic.table, value_count);
  const Surprisals membership(
      value_count, clusters.size(), 0,
      [&](std::size_t cluster, std::size_t i) { return clusters[i] == cluster ? 0 : HUGE_VAL; });
  const Surprisals entropies = statistic.bound_entropies();
  statistic.table = multiply_probabilities(membership, statistic.table);
  statistic.residual = entropies - average_matching_columns(statistic.table, statistic.table);
}

/// Returns the pair of the statistics of two independent regions, with at most `max_table_size`
/// values.
LayerStatistic pair_statistics(LayerStatistic& a, LayerStatistic& b, bool is_kronecker,
                               std::size_t max_table_size) {
  const auto square_root = static_cast<std::size_t>(std::sqrt(static_cast<double>(max_table_size)));
  coarsen_statistic(a, std::max(square_root, max_table_size / b.table.row_count()));
  coarsen_statistic(b, max_table_size / a.table.row_count());
  return {add_row_pairs(a.table, b.table, is_kronecker),
          add_row_pairs(a.residual, b.residual, is_kronecker)};
}

LayerStatistic mix_statistic(const LayerStatistic& inputs, const Surprisals& choices) {
  return {multiply_probabilities(inputs.table, choices),
          transpose(average_all_columns(choices, transpose(inputs.residual)))};
}

/// Returns the statistic of the B-splines of an input layer, which is the interval of the variable.
LayerStatistic make_spline_statistic(const LatentModel& p, LayerId layer) {
  const std::uint32_t interval_count = p.structure().input(layer).size;
  Surprisals table(interval_count, interval_count + 2, elementary_error,
                   [&](std::size_t i, std::size_t j) {
                     if (j < i || j > i + 2) return HUGE_VAL;
                     const double sixths =
                         get_spline_integral_sixths(static_cast<std::uint32_t>(j), interval_count);
                     return to_surprisal(WideFloat((j == i + 1 ? 4 : 1) / sixths));
                   });
  Surprisals residual = compute_basis_entropies(p, layer) - average_matching_columns(table, table);
  return {std::move(table), std::move(residual)};
}

}  // namespace

double bound_latent_entropy(const LatentModel& p, const Deadline& deadline,
                            std::size_t max_table_size) {
  const auto visit = [&](LayerId layer, std::span<LayerStatistic> children) -> LayerStatistic {
    const Operation operation = p.structure()[layer].operation;
    const Surprisals zeros = Surprisals::make_zeros(1, p.get_unit_count(layer));
    if (operation == Operation::hadamard)
      return pair_statistics(children[0], children[1], false, max_table_size);
    if (p.is_visible_input(layer, Family::gaussian))
      return {zeros, compute_basis_entropies(p, layer)};
    Surprisals choices = p.compute_choices(layer);
    if (p.is_visible_input(layer, Family::spline))
      return mix_statistic(make_spline_statistic(p, layer), choices);
    if (operation == Operation::input) return {std::move(choices), zeros};
    if (operation == Operation::sum) return mix_statistic(children[0], choices);
    if (operation == Operation::tucker)
      return mix_statistic(pair_statistics(children[0], children[1], true, max_table_size),
                           choices);
    // The children of a mixing layer have different statistics, so its own is constant.
    std::vector<Surprisals> entropies;
    for (const LayerStatistic& child : children) entropies.push_back(child.bound_entropies());
    return {zeros, average_matching_columns(choices, stack_rows(entropies))};
  };
  const std::optional<LayerStatistic> root = p.fold_layers<LayerStatistic>(deadline, visit);
  return root ? root->bound_entropies().get_lower_bound() : -HUGE_VAL;
}

}  // namespace tractate::tensor
