// Upper bounds on the cross entropy of latent-variable models. Let C(i, j) bound the cross entropy
// of unit i of p and unit j of q. It adds up over a product and averages over a sum of p. Over a
// sum of q with the weights w, the convexity of log-sum-exp gives -log Σ_j w_j exp(-C(i, j)).
// Keeping only the term j = i gives the cross entropy of the joint distributions.

#include <tractate/tensor/exact/bounds/latent_model.hpp>

namespace tractate::tensor {
namespace {

/// The number of pairs of Tucker inputs, in all layers, that take a few seconds.
constexpr double max_tucker_pair_count = 3e8;

enum class UnitPairing : std::uint8_t {
  all,      ///< C is a matrix, with a row for each unit of p.
  matched,  ///< C is one row, the diagonal of that matrix.
};

/// What is known of the cross entropies of the units of one layer.
struct LayerCrossEntropy {
  /// The distributions of the units of p and q, if the region has few joint states.
  std::optional<std::pair<Surprisals, Surprisals>> tables{};
  /// Otherwise the bounds C.
  Surprisals bounds{};
};

bool have_same_layers(const LatentModel& p, const LatentModel& q, UnitPairing pairing) {
  const auto is_same_layer = [&](LayerId id) {
    const Layer& a = p.structure()[id];
    const Layer& b = q.structure()[id];
    if (a.operation != b.operation || a.children != b.children ||
        (pairing == UnitPairing::matched && p.get_unit_count(id) != q.get_unit_count(id)))
      return false;
    if (!a.children.empty()) return true;
    const Input& first = p.structure().input(id);
    const Input& second = q.structure().input(id);
    return p.get_variable_name(id) == q.get_variable_name(id) &&
           (first.is_real() || second.is_real() ? first == second : first.size == second.size);
  };
  return p.structure().size() == q.structure().size() &&
         std::ranges::all_of(std::views::iota(0U, p.structure().size()), is_same_layer);
}

/// Computes C for each layer of two models that have the same layers.
class CrossEntropyRecursion {
 public:
  CrossEntropyRecursion(const LatentModel& p, const LatentModel& q, UnitPairing pairing,
                        std::size_t max_table_size)
      : p_(p),
        q_(q),
        is_matched_(pairing == UnitPairing::matched),
        max_table_size_(max_table_size) {}

  [[nodiscard]] std::optional<Surprisals> run(const Deadline& deadline) const {
    return p_
        .fold_layers<LayerCrossEntropy>(
            deadline, [&](LayerId layer, auto children) { return visit(layer, children); })
        .transform([&](const LayerCrossEntropy& root) { return to_bounds(root); });
  }

 private:
  [[nodiscard]] LayerCrossEntropy visit(LayerId layer,
                                        std::span<LayerCrossEntropy> children) const {
    const Operation operation = p_.structure()[layer].operation;
    if (operation == Operation::hadamard) return multiply(children[0], children[1], false);
    if (p_.is_visible_input(layer, Family::gaussian)) return {.bounds = compare_gaussians(layer)};
    std::pair<Surprisals, Surprisals> choices{p_.compute_choices(layer), {}};
    choices.second = &p_ == &q_ ? choices.first : q_.compute_choices(layer);
    if (p_.is_visible_input(layer, Family::spline))
      return mix({.bounds = compare_splines(layer)}, choices);
    if (operation == Operation::input) return {std::move(choices)};
    if (operation == Operation::sum) return mix(children[0], choices);
    if (operation == Operation::tucker)
      return mix(multiply(children[0], children[1], true), choices);
    return {.bounds = mix_partitions(children, choices.first, choices.second)};
  }

  [[nodiscard]] Surprisals to_bounds(const LayerCrossEntropy& layer) const {
    if (!layer.tables) return layer.bounds;
    const auto& [first, second] = *layer.tables;
    return is_matched_ ? average_matching_columns(first, second)
                       : average_all_columns(first, second);
  }

  [[nodiscard]] LayerCrossEntropy multiply(const LayerCrossEntropy& a, const LayerCrossEntropy& b,
                                           bool is_kronecker) const {
    if (a.tables && b.tables &&
        a.tables->first.row_count() * b.tables->first.row_count() <= max_table_size_) {
      return {std::pair(add_row_pairs(a.tables->first, b.tables->first, is_kronecker),
                        add_row_pairs(a.tables->second, b.tables->second, is_kronecker))};
    }
    return {.bounds = is_kronecker ? add_row_pairs(to_bounds(a), to_bounds(b), true)
                                   : to_bounds(a) + to_bounds(b)};
  }

  [[nodiscard]] LayerCrossEntropy mix(const LayerCrossEntropy& inputs,
                                      const std::pair<Surprisals, Surprisals>& choices) const {
    const auto& [first, second] = choices;
    if (inputs.tables) {
      const Surprisals table = multiply_probabilities(inputs.tables->first, first);
      return {std::pair(
          table, &p_ == &q_ ? table : multiply_probabilities(inputs.tables->second, second))};
    }
    return {.bounds =
                is_matched_
                    ? average_matching_columns(first, second + transpose(inputs.bounds))
                    : average_all_columns(first, multiply_probabilities(inputs.bounds, second))};
  }

  /// Bounds a mixing layer by letting q choose the same child as p.
  [[nodiscard]] Surprisals mix_partitions(std::span<const LayerCrossEntropy> children,
                                          const Surprisals& first, const Surprisals& second) const {
    std::vector<Surprisals> bounds;
    for (const LayerCrossEntropy& child : children) bounds.push_back(to_bounds(child));
    if (is_matched_) return average_matching_columns(first, second + stack_rows(bounds));
    const double error = std::ranges::max_element(bounds, {}, &Surprisals::error)->error();
    std::vector<Surprisals> rows;
    for (std::size_t unit = 0; unit < first.column_count(); ++unit) {
      const Surprisals weights(bounds.size(), 1, first.error(),
                               [&](std::size_t child, std::size_t) { return first(child, unit); });
      const Surprisals values(
          bounds.size(), second.column_count(), error,
          [&](std::size_t child, std::size_t j) { return bounds[child](unit, j); });
      rows.push_back(average_all_columns(weights, values + second));
    }
    return stack_rows(rows);
  }

  /// Returns the cross entropies of Gaussians: the entropy of the second, minus 1/2, plus half the
  /// first's second moment in the second's standard units.
  [[nodiscard]] Surprisals compare_gaussians(LayerId layer) const {
    const auto get_parameters = [&](const LatentModel& model, std::size_t unit) {
      const Block& block = model.get_block(layer);
      return std::pair<double, double>(model.network().row(block, 0)[unit],
                                       model.network().row(block, 1)[unit]);
    };
    const Surprisals moments(
        is_matched_ ? 1 : p_.get_unit_count(layer), q_.get_unit_count(layer), 0,
        [&](std::size_t i, std::size_t j) {
          const auto [mean, deviation] = get_parameters(p_, is_matched_ ? j : i);
          const auto [center, scale] = get_parameters(q_, j);
          return (deviation * deviation + (mean - center) * (mean - center)) / (2 * scale * scale) -
                 0.5;
        });
    return moments + compute_basis_entropies(q_, layer);
  }

  /// Returns the cross entropies of the B-splines, with infinity for two different ones.
  [[nodiscard]] Surprisals compare_splines(LayerId layer) const {
    Surprisals entropies = compute_basis_entropies(p_, layer);
    if (is_matched_) return entropies;
    return {entropies.column_count(), entropies.column_count(), entropies.error(),
            [&](std::size_t i, std::size_t j) { return i == j ? entropies(0, j) : HUGE_VAL; }};
  }

  const LatentModel& p_;
  const LatentModel& q_;
  bool is_matched_;
  std::size_t max_table_size_;
};

}  // namespace

double bound_latent_cross_entropy(const LatentModel& p, const LatentModel& q,
                                  const Deadline& deadline, std::size_t max_table_size) {
  if (!have_same_layers(p, q, UnitPairing::all)) return HUGE_VAL;
  double pair_count = 0;
  for (LayerId layer = 0; layer < p.structure().size(); ++layer) {
    if (p.structure()[layer].operation == Operation::tucker)
      pair_count += static_cast<double>(p.get_block(layer).rows) * q.get_block(layer).rows;
  }
  const UnitPairing pairing =
      pair_count > max_tucker_pair_count ? UnitPairing::matched : UnitPairing::all;
  if (!have_same_layers(p, q, pairing)) return HUGE_VAL;
  const auto root = CrossEntropyRecursion(p, q, pairing, max_table_size).run(deadline);
  return root ? root->get_upper_bound() : HUGE_VAL;
}

double bound_joint_divergence(const LatentModel& p, const LatentModel& q, const Deadline& deadline,
                              std::size_t max_table_size) {
  if (!have_same_layers(p, q, UnitPairing::matched)) return HUGE_VAL;
  const auto cross =
      CrossEntropyRecursion(p, q, UnitPairing::matched, max_table_size).run(deadline);
  const auto self = CrossEntropyRecursion(p, p, UnitPairing::matched, max_table_size).run(deadline);
  return cross && self ? (*cross - *self).get_upper_bound() : HUGE_VAL;
}

double bound_by_mean_field(const LatentModel& q, const GroupedMarginals& marginals,
                           const Deadline& deadline) {
  const auto bound_input = [&](LayerId layer, const Surprisals& table) {
    const auto entry = marginals.find(q.get_variable_name(layer));
    if (entry == marginals.end()) return table;
    const std::vector<StateGroup>& groups = entry->second;
    // The surprisal of a state is not negative, so an upper bound on its probability suffices.
    const auto group_count = static_cast<double>(groups.size());
    return Surprisals(
        1, table.column_count(),
        group_count * (table.error() + group_count * elementary_error * table.magnitude()),
        [&](std::size_t, std::size_t unit) {
          double mean = 0;
          for (const auto& [states, max_probability] : groups) {
            double max_surprisal = 0;
            for (const State state : states)
              max_surprisal = std::max(max_surprisal, table(state, unit));
            if (max_probability > 0) mean += max_probability * max_surprisal;
          }
          return mean;
        });
  };
  const auto visit = [&](LayerId layer, std::span<Surprisals> children) {
    const Operation operation = q.structure()[layer].operation;
    if (operation == Operation::hadamard) return children[0] + children[1];
    const Surprisals choices = q.compute_choices(layer);
    if (operation == Operation::input) return bound_input(layer, choices);
    if (operation == Operation::mixing)
      return multiply_probabilities(Surprisals::make_zeros(1, children.size()),
                                    choices + stack_rows(children));
    return multiply_probabilities(
        operation == Operation::sum ? children[0] : add_row_pairs(children[0], children[1], true),
        choices);
  };
  const std::optional<Surprisals> root = q.fold_layers<Surprisals>(deadline, visit);
  return root ? root->get_upper_bound() : HUGE_VAL;
}

}  // namespace tractate::tensor
