#include <tractate/tensor/exact/bounds/leverage_bounds.hpp>

#include <tractate/algebra/dense/blas.hpp>
#include <tractate/algebra/dense/kernels.hpp>
#include <tractate/algebra/elementary.hpp>
#include <tractate/circuits/builder.hpp>
#include <tractate/tensor/exact/bounds/input_magnitudes.hpp>
#include <tractate/tensor/exact/bounds/layered_marginals.hpp>

namespace tractate::tensor {
namespace {

constexpr long min_accurate_bits = 16;
constexpr int weight_iteration_count = 8;
/// The weights converge to leverages below the reciprocal of this, so that they end below 1.
constexpr double leverage_margin = 1.1;
/// The error that the certificate of a leverage tolerates in each of its two matrix products.
constexpr double whitening_tolerance = 0x1p-20;

double compute_frobenius_norm(const dense::Matrix<double>& a) {
  return std::sqrt(dense::dot(a.values(), a.values()));
}

/// Returns Aᵀ diag(`weights`) A.
dense::Matrix<double> compute_weighted_gram(const dense::Matrix<double>& a,
                                            std::span<const double> weights) {
  dense::Matrix<double> weighted = a;
  for (std::size_t i = 0; i < a.row_count(); ++i) {
    for (double& entry : weighted[i]) entry *= weights[i];
  }
  dense::Matrix<double> gram(a.column_count(), a.column_count());
  dense::add_transposed_product(gram, weighted, a);
  return gram;
}

/// Returns an upper bound on the leverage of each row of `features` under `weights`, which are from
/// 0 to 1. Returns nullopt if the features are nearly dependent.
std::optional<std::vector<double>> bound_row_leverages(const dense::Matrix<double>& features,
                                                       std::span<const double> weights) {
  const std::size_t dimension = features.column_count();
  dense::Matrix<double> whitening = compute_weighted_gram(features, weights);
  if (dense::factor_cholesky(whitening) != 0) return std::nullopt;
  dense::invert_lower_triangle(whitening);
  for (std::size_t i = 0; i < dimension; ++i) std::ranges::fill(whitening[i].subspan(i + 1), 0);

  // A change of basis keeps the leverages, however inaccurate `whitening` is. If both products are
  // within the tolerance, the weighted rows in the new basis have singular values above 1 - 2^-18.
  const dense::Matrix<double> rows = dense::multiply(features, dense::transpose(whitening));
  dense::Matrix<double> defect = compute_weighted_gram(rows, weights);
  for (std::size_t i = 0; i < dimension; ++i) defect(i, i) -= 1;
  const double row_error = static_cast<double>(dimension + 1) * 0x1p-52 *
                           compute_frobenius_norm(features) * compute_frobenius_norm(whitening);
  const bool is_certified =
      row_error <= whitening_tolerance && compute_frobenius_norm(defect) <= whitening_tolerance;
  if (!is_certified) return std::nullopt;
  std::vector<double> leverages;
  for (std::size_t i = 0; i < rows.row_count(); ++i) {
    const double norm = std::sqrt(dense::dot(rows[i], rows[i])) + whitening_tolerance;
    leverages.push_back(norm * norm * (1 + 0x1p-16));
  }
  return leverages;
}

/// Returns the largest leverage of each state of the input `layer` in any square. A complex unit
/// counts as two real ones.
std::optional<std::vector<double>> bound_state_leverages(const Network& network, LayerId layer,
                                                         std::span<const double> weights) {
  std::vector<double> maxima(weights.size());
  for (const Component& component : network.squares()) {
    const Block& block = component.blocks[layer];
    if (block.columns() >= block.rows) return std::nullopt;
    dense::Matrix<double> features(block.rows, block.columns());
    for (std::size_t i = 0; i < block.rows; ++i)
      std::copy_n(network.row(block, i), block.columns(), features[i].begin());
    const std::optional<std::vector<double>> leverages = bound_row_leverages(features, weights);
    if (!leverages) return std::nullopt;
    std::ranges::transform(maxima, *leverages, maxima.begin(),
                           [](double a, double b) { return std::max(a, b); });
  }
  return maxima;
}

/// Returns weights for which Q(f(y)) <= Σ w(x) Q(f(x)) at each state y, by Titterington's
/// iteration.
std::optional<std::vector<double>> find_dominating_weights(const Network& network, LayerId layer) {
  std::vector<double> weights(network.structure().input(layer).size, 1);
  for (int iteration = 0;; ++iteration) {
    const std::optional<std::vector<double>> leverages =
        bound_state_leverages(network, layer, weights);
    if (!leverages) return std::nullopt;
    const bool is_last = iteration == weight_iteration_count;
    // A state of weight 1 is dominated by its own term, and raising a weight raises no leverage.
    std::ranges::transform(weights, *leverages, weights.begin(),
                           [&](double weight, double leverage) {
                             return !is_last ? std::min(1.0, weight * leverage * leverage_margin)
                                    : leverage > 1 ? 1
                                                   : weight;
                           });
    if (is_last) return weights;
  }
}

/// Returns lower bounds on -log of each leverage under unit weights.
std::optional<std::vector<double>> bound_conditional_surprisals(const Network& network,
                                                                LayerId layer) {
  auto values = bound_state_leverages(
      network, layer, std::vector<double>(network.structure().input(layer).size, 1));
  if (!values) return std::nullopt;
  for (double& value : *values) value = std::max(0.0, -compute_log(WideFloat(value)) - 0x1p-40);
  return values;
}

/// Adds to `builder` a leaf with the values `make_table(network, layer)` for each variable that
/// has a lookup table, no mask and no evidence, and returns the leaves.
template <class MakeTable>
std::vector<NodeId> add_leverage_tables(CircuitBuilder& builder, const LayeredCircuit& circuit,
                                        const Evidence& given, MakeTable make_table) {
  const Product& product = circuit.product();
  const Network& network = *product.factors[0].network;
  std::vector<NodeId> leaves;
  if (product.factors.size() > 1 || network.monotone() != nullptr) return leaves;
  for (LayerId layer = 0; layer < network.structure().size(); ++layer) {
    check_interrupt();
    if (!network.structure()[layer].children.empty()) continue;
    const Input& input = network.structure().input(layer);
    const std::string_view name = network.signature().names[network.structure()[layer].variable];
    const Variable v = circuit.variables().find(name);
    if (v == no_id || given.is_observed(v) || !input.is_table() ||
        !multiply_mask_values(product, name, visible_copy, input.size).empty())
      continue;
    if (const std::optional<std::vector<double>> table = make_table(network, layer)) {
      leaves.push_back(builder.add_table(
          v, std::vector<Number>(std::from_range,
                                 *table | std::views::transform(Rational::from_double))));
    }
  }
  return leaves;
}

/// Returns the mean under `circuit` of `function` times the indicator of `given`.
std::optional<Ball> enclose_leverage_mean(const LayeredCircuit& circuit,
                                          const CircuitBuilder& builder, NodeId function,
                                          const Evidence& given) {
  const auto integrals = circuit.schedule_integrals(builder, {&function, 1},
                                                    to_named_state(given, circuit.variables()));
  Ball sum = integrals->enclose(Integrals::double_precision)[0];
  if (sum.accurate_bits() < min_accurate_bits)
    sum = integrals->enclose(Integrals::double_double_precision)[0];
  Ball mean = sum / enclose_marginal(circuit, {}, min_accurate_bits);
  return mean.is_finite() ? std::optional(std::move(mean)) : std::nullopt;
}

}  // namespace

std::optional<double> bound_entropy_by_leverage(const LayeredCircuit& circuit) {
  if (circuit.variables().has_real_variable()) return std::nullopt;
  CircuitBuilder builder(circuit.variables());
  const Evidence no_evidence(circuit.variables());
  std::vector<WeightedInput> terms;
  for (const NodeId leaf :
       add_leverage_tables(builder, circuit, no_evidence, bound_conditional_surprisals))
    terms.push_back({leaf});
  if (terms.empty()) return std::nullopt;
  return enclose_leverage_mean(circuit, builder, builder.add_sum(terms), no_evidence)
      .transform(
          [](const Ball& mean) { return std::nextafter(mean.lower().to_double(), -HUGE_VAL); });
}

std::optional<Ball> bound_maximum_by_leverage(const LayeredCircuit& circuit,
                                              const Evidence& given) {
  for (Variable v = 0; v < circuit.variables().size(); ++v) {
    if (circuit.variables().is_real(v) && !given.is_observed(v)) return std::nullopt;
  }
  CircuitBuilder builder(circuit.variables());
  const std::vector<NodeId> factors =
      add_leverage_tables(builder, circuit, given, find_dominating_weights);
  if (factors.empty()) return std::nullopt;
  return enclose_leverage_mean(circuit, builder, builder.add_product(factors), given);
}

}  // namespace tractate::tensor
