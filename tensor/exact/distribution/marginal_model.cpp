#include <tractate/tensor/exact/distribution/marginal_model.hpp>

#include <tractate/tensor/exact/distribution/mask_values.hpp>
#include <tractate/tensor/exact/tensor_model.hpp>

namespace tractate::tensor {
namespace {

bool is_foldable_mask(const Mask& mask, const Signature& signature) {
  return signature.inputs[signature.names.find(mask.variable)].is_table() &&
         std::ranges::all_of(mask.values,
                             [](const Rational& x) { return x.is_zero() || x.is_one(); });
}

/// Returns the only network of `product`, with zero input weights for the states that its masks
/// remove.
Network fold_masks(const Product& product) {
  const std::vector<Mask> masks = merge_masks(product.masks);
  const Factor& factor = product.factors.front();
  Network network = *factor.network;
  network.for_each_block([&](const Component&, LayerId id, const Block& block) {
    const Layer& layer = network.structure()[id];
    if (layer.operation != Operation::input) return;
    const std::string_view name = network.signature().names[layer.variable];
    const Mask* mask = find_merged_mask(masks, name, factor.get_copy(name));
    for (std::size_t state = 0; mask != nullptr && state < block.rows; ++state) {
      if (mask->values[state].is_zero()) std::fill_n(network.row(block, state), block.columns(), 0);
    }
  });
  return network;
}

/// The distribution of the visible variables of a network.
class MarginalModel final : public Model {
 public:
  MarginalModel(std::unique_ptr<Model> joint, Factor factor, Variables variables)
      : joint_(std::move(joint)), factor_(std::move(factor)), variables_(std::move(variables)) {
    const std::vector<std::size_t> offsets = compute_state_offsets(factor_.network->signature());
    for (Variable v = 0; v < variables_.size(); ++v) {
      const Variable joint_variable = joint_->variables().at(variables_.name(v));
      joint_variables_.push_back(joint_variable);
      for (std::size_t i = offsets[joint_variable]; i < offsets[joint_variable + 1]; ++i)
        joint_states_.push_back(i);
    }
  }

  [[nodiscard]] const Variables& variables() const override { return variables_; }

  [[nodiscard]] Number probability(const Evidence& event, const Evidence& given) const override {
    return joint_->probability(to_joint_evidence(event), to_joint_evidence(given));
  }
  [[nodiscard]] RowValues probabilities(const Table& data) const override {
    return joint_->probabilities(to_joint_table(data));
  }
  [[nodiscard]] std::vector<double> log_probabilities(const Table& data) const override {
    return joint_->log_probabilities(to_joint_table(data));
  }
  [[nodiscard]] std::vector<Ball> enclosures(const Table& data,
                                             const Deadline& deadline) const override {
    return joint_->enclosures(to_joint_table(data), deadline);
  }
  void conditionals(const Table& data, const SampleSink& sink) const override {
    joint_->conditionals(to_joint_table(data), make_projection(joint_states_, sink));
  }
  void sample(std::size_t count, const Evidence& given, std::uint64_t seed,
              const SampleSink& sink) const override {
    joint_->sample(count, to_joint_evidence(given), seed, make_projection(joint_variables_, sink));
  }
  void complete(const Table& data, std::uint64_t seed, const SampleSink& sink) const override {
    joint_->complete(to_joint_table(data), seed, make_projection(joint_variables_, sink));
  }

 private:
  [[nodiscard]] Table to_joint_table(const Table& data) const {
    return make_factor_table(data, match_columns(data, variables_.names()), variables_, factor_);
  }

  [[nodiscard]] Evidence to_joint_evidence(const Evidence& evidence) const {
    Evidence joint_evidence(joint_->variables());
    for (Variable v = 0; v < variables_.size(); ++v) {
      if (evidence.is_observed(v))
        joint_evidence.observe(joint_->variables(), static_cast<Variable>(joint_variables_[v]),
                               evidence.value(v));
    }
    return joint_evidence;
  }

  /// Returns a sink that passes the `columns` of each row to `sink`. It refers to both.
  static SampleSink make_projection(std::span<const std::size_t> columns, const SampleSink& sink) {
    return [columns, &sink](std::span<const double> values, std::size_t row_count) {
      std::vector<double> projected;
      projected.reserve(row_count * columns.size());
      for (std::size_t row = 0; row < row_count; ++row) {
        const std::span<const double> cells = values.subspan(row * (values.size() / row_count));
        for (const std::size_t column : columns) projected.push_back(cells[column]);
      }
      sink(projected, row_count);
    };
  }

  std::unique_ptr<Model> joint_;
  Factor factor_;
  Variables variables_;
  /// The index of each visible variable in a sample of `joint_`.
  std::vector<std::size_t> joint_variables_;
  /// The index of each of their states in a row of its conditionals.
  std::vector<std::size_t> joint_states_;
};

}  // namespace

std::unique_ptr<Model> make_marginal_model(const LayeredCircuit& circuit, Arithmetic arithmetic) {
  const Product& product = circuit.product();
  const Factor& factor = product.factors.front();
  if (product.factors.size() > 1 || factor.part != Factor::Part::function ||
      !std::ranges::all_of(product.masks, [&](const Mask& mask) {
        return is_foldable_mask(mask, factor.network->signature());
      }))
    return nullptr;
  auto joint = std::make_unique<TensorModel>(
      product.masks.empty() ? factor.network : std::make_shared<const Network>(fold_masks(product)),
      arithmetic, circuit.backend());
  if (factor.hidden.empty()) return joint;
  return std::make_unique<MarginalModel>(std::move(joint), factor, circuit.variables());
}

Table make_factor_table(const Table& table, const Columns& columns, const Variables& variables,
                        const Factor& factor) {
  const NameTable& names = factor.network->signature().names;
  std::vector<std::optional<std::size_t>> source_columns(names.size());
  for (Variable v = 0; v < names.size(); ++v) {
    if (factor.get_copy(names[v]) == visible_copy)
      source_columns[v] = columns.of_variable[variables.at(names[v])];
  }
  Table result(names.size(), table.name(), table.numbers());
  if (table.is_boolean()) result.set_boolean();
  if (table.is_encoded()) result.set_encoded();
  for (std::size_t row = 0; row < table.rows(); ++row) {
    check_interrupt();
    result.push_line(table.line(row));
    for (const auto& column : source_columns)
      result.push(column ? table.cell(row, *column) : Cell());
  }
  return result;
}

}  // namespace tractate::tensor
