// Prepares the contraction of a product, estimates its cost, and runs it at each precision.

#include <tractate/tensor/exact/contraction/layered_integrals.hpp>

#include <cmath>

#include <fmt/format.h>

#include <tractate/tensor/exact/contraction/contraction_pass.hpp>

namespace tractate::tensor {
namespace {

constexpr double max_tensor_entry_count = 1 << 25;

/// Returns the rules of the variable `name`, whose basis is `functions`.
std::vector<InputRule> make_variable_rules(std::string_view name, std::span<const Mode> modes,
                                           const Product& product,
                                           std::vector<Univariate> functions,
                                           std::span<const Mask* const> masks,
                                           const std::optional<Rational>& observed) {
  std::map<VariableCopy, std::vector<std::uint32_t>> modes_by_copy;
  for (std::uint32_t mode = 0; mode < modes.size(); ++mode)
    modes_by_copy[product.factors[modes[mode].factor].get_copy(name)].push_back(mode);
  std::vector<InputRule> rules;
  for (auto& [copy, copy_modes] : modes_by_copy) {
    std::vector<Input> inputs;
    for (const std::uint32_t mode : copy_modes) {
      const Signature& signature = modes[mode].network->signature();
      inputs.push_back(signature.inputs[signature.names.find(name)]);
    }
    std::vector<const Mask*> copy_masks(std::from_range, masks);
    std::erase_if(copy_masks, [&](const Mask* mask) { return mask->copy != copy; });
    rules.push_back(make_input_rule(inputs, std::exchange(functions, {}), copy_masks,
                                    copy == visible_copy ? observed : std::nullopt));
    rules.back().modes = std::move(copy_modes);
  }
  return rules;
}

ContractionProblem make_problem(const Product& product, const Graph& graph,
                                std::span<const NodeId> functions, const NamedState& evidence) {
  Contraction contraction(product.factors);
  RegionBases bases = find_region_bases(contraction, graph, functions, evidence);
  const NameTable& names = contraction.structure().signature().names;
  std::vector<std::optional<Rational>> observed(names.size());
  for (const auto& [name, value] : evidence) {
    if (names.find(name) != no_id) observed[names.find(name)] = value;
  }
  std::vector<std::vector<const Mask*>> masks(names.size());
  for (const Mask& mask : product.masks) masks[names.find(mask.variable)].push_back(&mask);
  std::vector<std::vector<InputRule>> rules;
  for (Variable v = 0; v < names.size(); ++v) {
    rules.push_back(make_variable_rules(names[v], contraction.terms()[0], product,
                                        std::move(bases.univariates[v]), masks[v], observed[v]));
  }
  return {std::move(contraction), std::move(bases), std::move(rules)};
}

/// Estimates the cost of a ContractionPass, and checks the sizes of its tensors.
class CostEstimator {
 public:
  CostEstimator(const ContractionProblem& problem, std::span<const Mode> term)
      : problem_(problem), term_(term) {}

  void add_cost(Integrals::Cost& cost) const {
    // Signed weights double the products, for the radii, and complex ones quadruple them again.
    double field_factor = 1;
    for (const Mode& mode : term_) {
      const Field field = mode.component->field;
      field_factor = std::max(field_factor, field == Field::complex ? 8.
                                            : field == Field::real  ? 2.
                                                                    : 1.);
    }
    for (const ContractionStep& step : problem_.contraction.steps()) {
      const double count = count_multiplications(step);
      cost.multiplication_count += field_factor * count;
      // An exact value has about two words for each mode and variable.
      const auto word_count =
          static_cast<double>(2 * term_.size() * problem_.contraction.get_region_size(step.region));
      cost.exact_operation_count += field_factor * count * (16 + word_count);
    }
  }

 private:
  /// The time of one entry in ball arithmetic, and of one in a pass over a tensor, in units of a
  /// multiplication inside a matrix product.
  static constexpr double gaussian_entry_cost = 3e4;
  static constexpr double binomial_entry_cost = 2e3;
  static constexpr double elementwise_cost = 8;

  [[nodiscard]] double count_entries(const ContractionStep& step) const {
    double count = 1;
    for (const std::size_t width : get_mode_widths(term_, step))
      count *= static_cast<double>(width);
    return count;
  }

  void check_size(const ContractionStep& step, double entry_count) const {
    if (entry_count <= max_tensor_entry_count) return;
    throw Refusal(fmt::format("at layer {}, a product of {} circuits needs a tensor of {:.1e} "
                              "entries, which exceeds the limit of 2^25",
                              step.layers[0], term_.size(), entry_count),
                  {.nodes = {{step.layers[0], "layer"}}});
  }

  [[nodiscard]] double count_rule_multiplications(const ContractionStep& step,
                                                  const InputRule& rule) const {
    const auto node_count = static_cast<double>(rule.node_count());
    double width = 1;
    double count = 0;
    bool has_gaussian = false;
    for (const std::uint32_t mode : rule.modes) {
      const Family family = term_[mode].network->structure().input(step.layers[mode]).family;
      const double unit_count = term_[mode].component->units[step.layers[mode]];
      width *= unit_count;
      has_gaussian = has_gaussian || family == Family::gaussian;
      if (family == Family::binomial && (rule.modes.size() > 1 || !rule.coefficients.empty()))
        count += binomial_entry_cost * node_count * unit_count;
    }
    const auto function_count = static_cast<double>(rule.function_count);
    check_size(step,
               node_count * (rule.states.empty() ? width : std::sqrt(width * function_count)));
    return count + node_count * width * (function_count + (has_gaussian ? gaussian_entry_cost : 0));
  }

  [[nodiscard]] double count_multiplications(const ContractionStep& step) const {
    const double width = count_entries(step);
    const double size = width * static_cast<double>(problem_.bases.sizes[step.region]);
    check_size(step, size);
    double count = elementwise_cost * size * static_cast<double>(1 + step.children.size());
    if (step.kind == ContractionStep::Kind::sum) {
      count += size * term_[step.mode].component->blocks[step.layers[step.mode]].rows;
    } else if (step.kind == ContractionStep::Kind::product) {
      count +=
          elementwise_cost * width * static_cast<double>(problem_.get_partition(step).terms.size());
      for (const std::uint32_t child : step.children) {
        const std::uint32_t region = problem_.contraction.steps()[child].region;
        check_size(step, width * static_cast<double>(problem_.bases.sizes[region]));
      }
    } else if (step.kind == ContractionStep::Kind::input) {
      for (const InputRule& rule : problem_.get_rules(step))
        count += count_rule_multiplications(step, rule);
    }
    return count;
  }

  const ContractionProblem& problem_;
  std::span<const Mode> term_;
};

bool has_gaussian_leaf(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [&](NodeId node) {
    return graph.kind(node) == NodeKind::piece && graph.piece(node).gaussian;
  });
}

class LayeredIntegrals final : public Integrals {
 public:
  LayeredIntegrals(Product product, bool is_real, const Graph& graph,
                   std::span<const NodeId> functions, const NamedState& evidence)
      : product_(std::move(product)),
        is_real_(is_real),
        problem_(make_problem(product_, graph, functions, evidence)) {
    for (const std::vector<Mode>& term : problem_.contraction.terms())
      CostEstimator(problem_, term).add_cost(cost_);
    for (const auto& divisor : product_.divisors) {
      divisor_masses_.push_back(divisor->schedule_mass());
      cost_.exact_operation_count += divisor_masses_.back()->estimate_cost().exact_operation_count;
    }
    const auto has_gaussian_input = [](const Factor& factor) {
      return std::ranges::contains(factor.network->signature().inputs, Family::gaussian,
                                   &Input::family);
    };
    if (product_.scale.rational() == nullptr || !graph.has_only_complex_rationals() ||
        has_gaussian_leaf(graph) || std::ranges::any_of(product_.factors, has_gaussian_input))
      cost_.exact_operation_count = HUGE_VAL;
  }

  [[nodiscard]] Cost estimate_cost() const override { return cost_; }

  [[nodiscard]] std::vector<Ball> enclose(long precision) const override {
    const std::scoped_lock lock(mutex_);
    if (precision <= cached_precision_) return cached_balls_;
    if (precision <= double_double_precision) {
      const bool is_double_double = precision > double_precision;
      precision = is_double_double ? double_double_precision : double_precision;
      cached_balls_ = enclose_outputs(DoubleArithmetic{is_double_double}, precision);
    } else {
      cached_balls_ = enclose_outputs(BallArithmetic{precision}, precision);
    }
    cached_precision_ = precision;
    return cached_balls_;
  }

  [[nodiscard]] std::vector<Number> compute_exactly() const override {
    assert(std::isfinite(cost_.exact_operation_count));
    Number scale = product_.scale;
    for (const auto& mass : divisor_masses_) scale = scale / mass->compute_exactly()[0];
    const std::vector<Number> sums =
        sum_terms<Number>(BallArithmetic{BallArithmetic::exact_precision},
                          BallArithmetic::to_rational, Number::imaginary_unit());
    std::vector<Number> outputs;
    for (const auto& [coefficient, index] : problem_.bases.outputs)
      outputs.push_back(scale * coefficient * sums[index]);
    return outputs;
  }

 private:
  /// Returns the sum of all terms against each basis function of the root.
  template <class Scalar, class Arithmetic, class Convert>
  std::vector<Scalar> sum_terms(Arithmetic arithmetic, Convert convert,
                                const Scalar& imaginary_unit) const {
    std::vector<Scalar> sums;
    for (const std::vector<Mode>& term : problem_.contraction.terms()) {
      const auto root = ContractionPass(problem_, term, arithmetic).run();
      sums.resize(root.size());
      for (std::size_t i = 0; i < sums.size(); ++i) {
        sums[i] += convert(root.re, i);
        if (root.im && !is_real_)
          sums[i] += imaginary_unit * Scalar(root.sign) * convert(*root.im, i);
      }
    }
    return sums;
  }

  template <class Arithmetic>
  [[nodiscard]] std::vector<Ball> enclose_outputs(Arithmetic arithmetic, long precision) const {
    Ball scale = product_.scale.enclose(precision);
    for (const auto& mass : divisor_masses_) scale /= mass->enclose(precision)[0];
    const std::vector<Ball> sums = sum_terms<Ball>(
        arithmetic, [&](const auto& array, std::size_t i) { return arithmetic.to_ball(array, i); },
        Ball::complex(Ball(0), Ball(1)));
    std::vector<Ball> outputs;
    for (const auto& [coefficient, index] : problem_.bases.outputs)
      outputs.push_back(scale * coefficient.enclose(precision) * sums[index]);
    return outputs;
  }

  Product product_;
  bool is_real_;
  ContractionProblem problem_;
  std::vector<std::shared_ptr<const Integrals>> divisor_masses_;
  Cost cost_;
  mutable std::mutex mutex_;
  mutable long cached_precision_ = 0;
  mutable std::vector<Ball> cached_balls_;
};

}  // namespace

std::shared_ptr<const Integrals> make_layered_integrals(Product product, bool is_real,
                                                        const Graph& graph,
                                                        std::span<const NodeId> functions,
                                                        const NamedState& evidence) {
  assert(!product.is_normalized);
  return std::make_shared<const LayeredIntegrals>(std::move(product), is_real, graph, functions,
                                                  evidence);
}

}  // namespace tractate::tensor
