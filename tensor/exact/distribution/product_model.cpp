#include <tractate/tensor/exact/distribution/product_model.hpp>

#include <ranges>

#include <fmt/format.h>

#include <tractate/base/parallel.hpp>
#include <tractate/base/progress.hpp>
#include <tractate/circuits/properties/properties.hpp>
#include <tractate/circuits/queries/data_set.hpp>
#include <tractate/circuits/queries/distribution.hpp>
#include <tractate/tensor/exact/bounds/layered_marginals.hpp>
#include <tractate/tensor/exact/distribution/joint_distribution.hpp>
#include <tractate/tensor/exact/distribution/marginal_model.hpp>
#include <tractate/tensor/exact/distribution/mask_values.hpp>
#include <tractate/tensor/exact/enclosures.hpp>
#include <tractate/tensor/exact/properties/layered_properties.hpp>

namespace tractate::tensor {
namespace {

/// The accuracy of a marginal whose logarithm is returned in floating point, and of one in an
/// audit.
constexpr long float_accurate_bits = 24;
constexpr long audit_accurate_bits = 60;
/// The number of samples that a thread draws together, ancestrally or by the chain rule.
constexpr std::size_t ancestral_chunk_size = 256;
constexpr std::size_t chain_rule_chunk_size = 4;
constexpr double max_unfolded_fallback_size = 1e7;

[[noreturn]] void reject_zero_mass() {
  throw InputError("the model has mass 0, so it is no distribution");
}

[[noreturn]] void reject_impossible_evidence(const Evidence& given, const Variables& variables) {
  throw InputError(fmt::format("the evidence {} is impossible: its probability is 0",
                               to_string(given.to_named_values(variables))));
}

/// Returns the variables that a row must observe for its score to be the product of the scores of
/// the factors and the values of the masks. Returns nullopt if that is so for no row.
std::optional<std::vector<Variable>> find_coupled_variables(const LayeredCircuit& circuit) {
  std::map<std::pair<std::string_view, VariableCopy>, std::size_t> use_counts;
  for (const Factor& factor : circuit.product().factors) {
    if (factor.part != Factor::Part::function) return std::nullopt;
    const NameTable& names = factor.network->signature().names;
    for (Variable v = 0; v < names.size(); ++v) ++use_counts[{names[v], factor.get_copy(names[v])}];
  }
  for (const Mask& mask : circuit.product().masks) ++use_counts[{mask.variable, mask.copy}];
  std::vector<Variable> coupled_variables;
  for (const auto& [occurrence, use_count] : use_counts) {
    if (use_count == 1) continue;
    if (occurrence.second != visible_copy) return std::nullopt;
    coupled_variables.push_back(circuit.variables().at(occurrence.first));
  }
  return coupled_variables;
}

/// The distribution of any product that is non-negative by construction.
class ProductModel final : public Model {
 public:
  /// The scale and the divisors of `circuit` must be positive, so that they cancel.
  ProductModel(const LayeredCircuit& circuit, Arithmetic arithmetic)
      : circuit_(std::make_shared<const LayeredCircuit>(
            Product{circuit.product().factors, merge_masks(circuit.product().masks)},
            circuit.backend())),
        contraction_(circuit_->product().factors),
        arithmetic_(arithmetic),
        mass_(enclose_marginal(*circuit_, {}, float_accurate_bits)) {
    if (mass_.is_zero()) reject_zero_mass();
  }

  [[nodiscard]] const Variables& variables() const override { return circuit_->variables(); }
  [[nodiscard]] std::vector<std::size_t> shape() const override {
    const Signature& signature = contraction_.structure().signature();
    return signature.size() == variables().size() ? signature.shape : std::vector<std::size_t>();
  }

  [[nodiscard]] Number probability(const Evidence& event, const Evidence& given) const override {
    const Number evidence_mass = compute_score(given);
    if (evidence_mass.is_zero()) reject_impossible_evidence(given, variables());
    const std::optional<Evidence> joint = merge_evidence(variables(), given, event);
    return joint ? compute_score(*joint) / evidence_mass : Number(0);
  }

  [[nodiscard]] RowValues probabilities(const Table& table) const override {
    const Data data = encode_rows(table, "their probability is 0");
    const Number mass = compute_score(Evidence(variables()));
    RowValues result{std::vector<Number>(data.rows()), std::vector<std::size_t>(data.rows())};
    Progress progress("evaluating", data.rows());
    parallel_for(data.rows(), [&](std::size_t row, unsigned) {
      if (!data.has_unknown_value(row))
        result.values[row] = compute_score(read_row(data, row)) / mass;
      result.value_index_by_row[row] = row;
      progress.advance();
    });
    return result;
  }

  [[nodiscard]] std::vector<double> log_probabilities(const Table& table) const override {
    const Data data = encode_rows(table, "their probability is 0");
    const auto coupled_variables = find_coupled_variables(*circuit_);
    std::vector<std::uint32_t> separable_rows;
    std::vector<std::uint32_t> coupled_rows;
    for (std::uint32_t row = 0; row < data.rows(); ++row) {
      if (data.has_unknown_value(row)) continue;
      const auto is_missing = [&](Variable v) { return std::isnan(data.at(row, v)); };
      const bool is_separable =
          coupled_variables && std::ranges::none_of(*coupled_variables, is_missing);
      (is_separable ? separable_rows : coupled_rows).push_back(row);
    }
    std::vector<double> logs(data.rows(), -HUGE_VAL);
    if (!separable_rows.empty()) write_separable_scores(data, separable_rows, logs);
    Progress progress("evaluating", coupled_rows.size());
    parallel_for(coupled_rows.size(), [&](std::size_t i, unsigned) {
      logs[coupled_rows[i]] =
          enclose_score(data, coupled_rows[i], float_accurate_bits).approximate().log();
      progress.advance();
    });
    for (double& score : logs) score -= mass_.approximate().log();
    return logs;
  }

  [[nodiscard]] std::vector<Ball> enclosures(const Table& table,
                                             const Deadline& deadline) const override {
    const Data data = encode_rows(table, std::nullopt);
    const Ball mass = enclose_marginal(*circuit_, {}, audit_accurate_bits);
    Progress progress("auditing", data.rows());
    std::vector<Ball> balls;
    for (std::size_t row = 0; row < data.rows() && (row == 0 || !deadline.has_expired()); ++row) {
      balls.push_back(data.has_unknown_value(row)
                          ? Ball(0)
                          : enclose_score(data, row, audit_accurate_bits) / mass);
      progress.advance();
    }
    return balls;
  }

  void conditionals(const Table& table, const SampleSink& sink) const override {
    const Data data = encode_rows(table, "such values are not conditioned on");
    Progress progress("conditioning", data.rows());
    for (std::size_t row = 0; row < data.rows(); ++row, progress.advance()) {
      const Evidence evidence = read_row(data, row);
      if (const auto distribution = try_joint_distribution(evidence)) {
        sink(distribution->compute_conditionals(), 1);
      } else {
        Table single_row(variables().size());
        push_evidence(single_row, evidence);
        get_unfolded_distribution().conditionals(single_row, sink);
      }
    }
  }

  void sample(std::size_t count, const Evidence& given, std::uint64_t seed,
              const SampleSink& sink) const override {
    const auto distribution = try_joint_distribution(given);
    if (!distribution) return get_unfolded_distribution().sample(count, given, seed, sink);
    if (distribution->is_impossible()) reject_impossible_evidence(given, variables());
    const std::size_t chunk_size =
        is_monotone(contraction_.terms()[0]) ? ancestral_chunk_size : chain_rule_chunk_size;
    Progress progress("sampling", count);
    for (std::size_t first = 0; first < count; first += thread_count() * chunk_size) {
      const std::size_t batch_size = std::min(thread_count() * chunk_size, count - first);
      std::vector<std::vector<double>> chunks((batch_size + chunk_size - 1) / chunk_size);
      parallel_for(chunks.size(), [&](std::size_t i, unsigned) {
        chunks[i] = distribution->draw_samples(seed, first + i * chunk_size,
                                               std::min(chunk_size, batch_size - i * chunk_size));
      });
      sink(chunks | std::views::join | std::ranges::to<std::vector>(), batch_size);
      progress.advance(batch_size);
    }
  }

  void complete(const Table& table, std::uint64_t seed, const SampleSink& sink) const override {
    const Data data = encode_rows(table, "such values are not conditioned on");
    Progress progress("sampling", data.rows());
    for (std::size_t row = 0; row < data.rows(); ++row, progress.advance()) {
      const Evidence evidence = read_row(data, row);
      const auto distribution = try_joint_distribution(evidence);
      if (distribution ? distribution->is_impossible() : compute_score(evidence).is_zero())
        throw InputError(
            data.format_row_error(row, "the evidence is impossible: its probability is 0"));
      distribution ? sink(distribution->draw_samples(seed, row, 1), 1)
                   : get_unfolded_distribution().sample(1, evidence, hash_mix(seed, row), sink);
    }
  }

 private:
  /// Returns null if the joint tensors are refused and the circuit is small enough to unfold
  /// instead.
  [[nodiscard]] std::unique_ptr<JointDistribution> try_joint_distribution(
      const Evidence& evidence) const {
    try {
      return std::make_unique<JointDistribution>(*circuit_, contraction_, evidence);
    } catch (const Refusal&) {
      if (circuit_->estimate_unfolded_size() > max_unfolded_fallback_size) throw;
      return nullptr;
    }
  }

  [[nodiscard]] const Distribution& get_unfolded_distribution() const {
    const std::scoped_lock lock(mutex_);
    if (!unfolded_) unfolded_ = std::make_unique<Distribution>(circuit_->unfold(Deadline()));
    return *unfolded_;
  }

  /// If `consequence` is given, values that training did not see are reported with that text.
  [[nodiscard]] Data encode_rows(const Table& table,
                                 std::optional<std::string_view> consequence) const {
    Data data(EncodedTable(table, variables().to_schema(), UnknownValues::mark),
              variables().names());
    if (consequence) data.report_unknown_values(*consequence);
    return data;
  }

  /// Returns the exact value of a cell that is not missing.
  [[nodiscard]] static Rational read_cell(const Data& data, std::size_t row, Variable v) {
    const std::optional<std::string> text = data.spelling(row, v);
    return text ? Rational::parse(*text).value() : Rational::from_double(data.at(row, v));
  }

  [[nodiscard]] Evidence read_row(const Data& data, std::size_t row) const {
    Evidence evidence(variables());
    for (Variable v = 0; v < variables().size(); ++v) {
      if (!std::isnan(data.at(row, v))) evidence.observe(variables(), v, read_cell(data, row, v));
    }
    return evidence;
  }

  [[nodiscard]] Number compute_score(const Evidence& evidence) const {
    return compute_marginal(circuit_, to_named_state(evidence, variables()), arithmetic_);
  }

  [[nodiscard]] Ball enclose_score(const Data& data, std::size_t row, long accurate_bits) const {
    return enclose_marginal(*circuit_, to_named_state(read_row(data, row), variables()),
                            accurate_bits);
  }

  /// Writes to `logs` the log-score of each of `rows`, which must observe the coupled variables.
  void write_separable_scores(const Data& data, std::span<const std::uint32_t> rows,
                              std::span<double> logs) const {
    for (const std::uint32_t row : rows) logs[row] = 0;
    for (const Factor& factor : circuit_->product().factors) {
      Table table = make_factor_table(data.table(), data.columns(), variables(), factor);
      table.set_encoded();
      const Data factor_data(table, factor.network->signature());
      Inference inference(*factor.network, make_ball_evaluator, circuit_->backend());
      const std::vector<double> factor_logs =
          inference.compute_log_likelihoods({&factor_data, rows});
      for (std::size_t i = 0; i < rows.size(); ++i)
        logs[rows[i]] += factor_logs[i] + inference.compute_log_mass();
    }
    for (const Mask& mask : circuit_->product().masks) {
      const Variable v = variables().at(mask.variable);
      for (const std::uint32_t row : rows)
        logs[row] += approximate_mask(mask, read_cell(data, row, v)).log();
    }
  }

  /// The factors and the merged masks of the model.
  std::shared_ptr<const LayeredCircuit> circuit_;
  Contraction contraction_;
  Arithmetic arithmetic_;
  Ball mass_;
  mutable std::mutex mutex_;
  mutable std::unique_ptr<Distribution> unfolded_;
};

}  // namespace

std::unique_ptr<Model> make_model(const std::shared_ptr<const LayeredCircuit>& circuit,
                                  Arithmetic arithmetic, const Deadline& deadline) {
  if (!circuit->is_nonnegative()) {
    // Only the unfolded circuit can prove this.
    require(check_nonnegative(AnyCircuit(circuit), deadline), "non-negative",
            "its values are probabilities");
    return std::make_unique<Distribution>(
        circuit->unfold(deadline).with_facts({.nonnegative = true}), arithmetic, deadline);
  }
  if (circuit->product().scale.differs_from_zero() != true) reject_zero_mass();
  if (auto model = make_marginal_model(*circuit, arithmetic)) return model;
  return std::make_unique<ProductModel>(*circuit, arithmetic);
}

}  // namespace tractate::tensor
