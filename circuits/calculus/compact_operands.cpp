// The steps of the planner that keep a compact circuit, such as a trained model, in its own
// representation. Each declines if it cannot, and the planner then unfolds the circuit.

#include <cmath>
#include <mutex>

#include <fmt/format.h>

#include <tractate/circuits/builder.hpp>
#include <tractate/circuits/calculus/query_planner.hpp>
#include <tractate/circuits/operations/operations.hpp>
#include <tractate/circuits/properties/properties.hpp>

namespace tractate {
namespace {

/// A sum is a fraction by default if that takes about a tenth of a second.
constexpr double max_default_exact_operation_count = 3e8;
/// A lower bound on the speed of a pass in doubles, which predicts that one would time out.
constexpr double multiplications_per_second = 4e9;
/// A circuit up to this unfolded size may be enumerated or regrouped if its layers do not suffice.
constexpr double max_fallback_size = 1e6;
constexpr long max_compact_exponent = 16;

/// The enclosures that several Numbers share. A request for a higher precision recomputes all.
class SharedEnclosures {
 public:
  explicit SharedEnclosures(std::shared_ptr<const Integrals> integrals)
      : integrals_(std::move(integrals)) {}

  Ball enclose(std::size_t index, long precision) {
    const std::scoped_lock lock(mutex_);
    if (precision > precision_) {
      if (precision > Integrals::double_precision)
        precision = std::max(precision, Integrals::double_double_precision);
      balls_ = integrals_->enclose(precision);
      precision_ = precision;
    }
    return balls_[index];
  }

 private:
  std::shared_ptr<const Integrals> integrals_;
  std::mutex mutex_;
  long precision_ = 0;
  std::vector<Ball> balls_;
};

/// Runs the pass in doubles, and returns `count` Numbers that raise the precision on demand.
std::vector<Number> make_enclosed_numbers(std::shared_ptr<const Integrals> integrals,
                                          std::size_t count, bool is_real) {
  const auto shared = std::make_shared<SharedEnclosures>(std::move(integrals));
  std::vector<Number> numbers(count);
  for (std::size_t index = 0; index < count; ++index) {
    if (shared->enclose(index, Integrals::double_precision).is_zero()) continue;
    numbers[index] = Number::from_enclosure(
        [shared, index](long precision) { return shared->enclose(index, precision); }, is_real,
        Integrals::double_precision);
  }
  return numbers;
}

/// Returns `exponent` if it is an integer from 1 to `max_compact_exponent`, and otherwise 0.
long to_repetition_count(const Rational& exponent) {
  const long count = exponent.to_long().value_or(0);
  return count > 0 && count <= max_compact_exponent ? count : 0;
}

/// Returns `product` times `factor`^`count`, where a null `product` is 1. Returns null if that has
/// no compact form.
CompactPointer multiply_repeatedly(CompactPointer product, const CompactPointer& factor,
                                   long count) {
  for (long i = 0; i < count; ++i) {
    try {
      product = product ? product->multiply(*factor) : factor;
    } catch (const Refusal&) {
      if (product->estimate_unfolded_size() + factor->estimate_unfolded_size() > max_fallback_size)
        throw;
      return nullptr;
    }
    if (!product) return nullptr;
  }
  return product;
}

}  // namespace

CompactPointer QueryPlanner::find_compact_form(const Formula& formula) {
  if (formula.compact() || !formula.has_compact_circuit()) return formula.compact();
  if (formula.kind() == Formula::Kind::power) {
    const long count = to_repetition_count(*formula.number().rational());
    const CompactPointer base = count > 0 ? find_compact_form(formula.operands()[0]) : nullptr;
    return base ? multiply_repeatedly(nullptr, base, count) : nullptr;
  }
  if (formula.kind() != Formula::Kind::product) return nullptr;
  CompactPointer product;
  for (const Formula& operand : formula.operands()) {
    if (!operand.has_compact_circuit()) continue;
    const CompactPointer factor = find_compact_form(operand);
    product = factor ? multiply_repeatedly(product, factor, 1) : nullptr;
    if (!product) return nullptr;
  }
  for (const Formula& operand : formula.operands()) {
    if (operand.has_compact_circuit() || !product) continue;
    product = operand.kind() == Formula::Kind::constant ? product->scale(operand.number())
                                                        : product->multiply(build(operand));
  }
  return product;
}

bool QueryPlanner::is_nonnegative_polynomial(const Formula& formula) {
  if (formula.compact()) return formula.compact()->is_nonnegative();
  if (!formula.is_real()) return false;
  if (!formula.has_compact_circuit()) {
    const Circuit circuit = build(formula);
    return !circuit.has_parameters() && is_nonnegative_by_construction(circuit);
  }
  if (!formula.is_polynomial()) return false;
  return (formula.kind() == Formula::Kind::power &&
          (*formula.number().rational() / 2).is_integer()) ||
         std::ranges::all_of(formula.operands(), [&](const Formula& operand) {
           return is_nonnegative_polynomial(operand);
         });
}

std::optional<std::vector<Number>> QueryPlanner::integrate(const Formula& model, const Graph& graph,
                                                           std::span<const NodeId> functions,
                                                           const NamedState& evidence,
                                                           ResultForm form) {
  const Deadline step_deadline = deadline();
  const CompactCircuit& circuit = *model.compact();
  std::shared_ptr<const Integrals> integrals =
      circuit.schedule_integrals(graph, functions, evidence);
  if (!integrals) return std::nullopt;
  const auto [multiplication_count, exact_operation_count] = integrals->estimate_cost();
  if (multiplication_count > multiplications_per_second * step_deadline.timeout_seconds()) {
    throw Refusal(
        fmt::format("summing {} layer by layer takes {:.1e} multiplications, too many for the "
                    "`timeout` of {} s",
                    model.str(), multiplication_count, step_deadline.timeout_seconds()));
  }
  const Arithmetic arithmetic = options().arithmetic;
  const bool is_exact = arithmetic == Arithmetic::exact
                            ? std::isfinite(exact_operation_count)
                            : arithmetic == Arithmetic::automatic && form == ResultForm::fraction &&
                                  exact_operation_count <= max_default_exact_operation_count;
  std::vector<Number> sums =
      is_exact ? integrals->compute_exactly()
               : make_enclosed_numbers(std::move(integrals), functions.size(), circuit.is_real());
  operands_.record_step({.operation = fmt::format("sum {} layer by layer", model.str()),
                         .requirements = "compatible",
                         .cost = "product of widths",
                         .size = static_cast<std::size_t>(multiplication_count),
                         .unit = "multiplications"},
                        step_deadline);
  return sums;
}

std::optional<Number> QueryPlanner::sum_compact_term(const Monomial& term,
                                                     const NamedState& evidence, ResultForm form) {
  std::vector<Formula> compact_factors;
  std::vector<Formula> scalar_factors;
  std::vector<std::pair<const void*, Rational>> key;
  for (const auto& [operand, exponent, log_weight, is_singular] : term.factors) {
    if (!log_weight.is_zero() || (operand.has_compact_circuit() && !operand.compact()))
      return std::nullopt;
    (operand.compact() ? compact_factors : scalar_factors).push_back(pow(operand, exponent));
    key.emplace_back(operand.identity(), exponent);
  }
  if (compact_factors.empty()) return std::nullopt;
  // Equal sums are the same Number, so that they cancel exactly.
  std::ranges::sort(key);
  for (const CompactSum& cached : compact_sums_) {
    if (cached.key == key && cached.evidence == evidence && cached.form == form) return cached.sum;
  }
  const Formula product(Formula::Kind::product, compact_factors);
  const CompactPointer circuit = find_compact_form(product);
  if (!circuit) return std::nullopt;
  if (circuit->is_normalized() && scalar_factors.empty() && evidence.empty()) return 1;

  CircuitBuilder builder;
  std::vector<NodeId> factors;
  std::string name = product.str();
  for (const Formula& factor : scalar_factors) {
    const Circuit function = operands_.get_operand(factor).circuit;
    factors.push_back(builder.add_circuit(as_arithmetic(function, deadline())));
    name += " * " + factor.str();
  }
  const NodeId function = builder.add_product(factors);
  std::optional<std::vector<Number>> sums;
  try {
    sums = integrate(Formula(circuit, name), builder, {&function, 1}, evidence, form);
  } catch (const Refusal&) {
    if (circuit->estimate_unfolded_size() > max_fallback_size) throw;
  }
  if (!sums) return std::nullopt;
  compact_sums_.push_back({std::move(key), term, evidence, form, sums->front()});
  return sums->front();
}

std::vector<Number> QueryPlanner::sum_each(const Formula& formula, const CircuitBuilder& builder,
                                           std::span<const NodeId> functions,
                                           const NamedState& evidence) {
  if (const CompactPointer circuit = find_compact_form(formula)) {
    if (auto sums = integrate(Formula(circuit, formula.str()), builder, functions, evidence,
                              ResultForm::fraction))
      return std::move(*sums);
  }
  std::vector<Number> sums;
  for (const NodeId function : functions)
    sums.push_back(sum(formula * Formula(builder.build(function), "a function"), evidence));
  return sums;
}

std::optional<Formula> QueryPlanner::tabulate_compact(const Formula& formula) {
  const CompactPointer circuit = find_compact_form(formula);
  if (!circuit || !options().enumerate) return std::nullopt;
  const Variables& variables = circuit->variables();
  if (variables.count_joint_states() > max_tabulated_state_count) return std::nullopt;
  const Stopwatch stopwatch;
  const Circuit table = tabulate(variables, [&](std::span<const Variable> order) {
    CircuitBuilder builder(variables);
    std::vector<NodeId> states{builder.add_product({})};
    for (const Variable v : order) {
      std::vector<NodeId> indicators;
      for (State s = 0; s < variables.state_count(v); ++s)
        indicators.push_back(builder.add_indicator(v, s));
      for (const NodeId prefix : std::exchange(states, {})) {
        for (const NodeId last : indicators) states.push_back(builder.add_product({prefix, last}));
      }
    }
    return sum_each(Formula(circuit, formula.str()), builder, states, {});
  });
  plan.enumerated = true;
  Operand& operand = operands_.add(
      table.with_facts({.deterministic = true, .nonnegative = circuit->is_nonnegative()}),
      formula.str(), {"enumerate " + formula.str(), {}, "enumerable state space", "states"},
      stopwatch);
  operand.table = operand.expanded = &operand;
  operand.is_distribution = circuit->is_nonnegative();
  return operands_.to_formula(operand);
}

}  // namespace tractate
