// Converts a circuit with few joint states to a decision tree, by enumeration.

#include <numeric>

#include <fmt/format.h>

#include <tractate/algebra/symbolic.hpp>
#include <tractate/base/parallel.hpp>
#include <tractate/circuits/builder.hpp>
#include <tractate/circuits/evaluation.hpp>
#include <tractate/circuits/operations/operations.hpp>
#include <tractate/circuits/properties/properties.hpp>
#include <tractate/circuits/queries/marginals.hpp>

namespace tractate {
namespace {

/// Cost limits in machine-word operations. The batch evaluator is several times faster than the
/// scalar pass.
constexpr double max_batch_cost = 2e10;
constexpr double max_scalar_cost = 1e8;

bool supports_batch_evaluation(const Circuit& circuit) {
  return !circuit.facts().logical && circuit.is_rational_and_discrete() &&
         circuit.variables().size() > 0 && check_decomposable(circuit).holds();
}

/// Returns the value at each joint state. The last variable of `order` varies fastest.
std::vector<Number> evaluate_all_states(const Circuit& circuit, std::span<const Variable> order,
                                        std::size_t count) {
  const Variables& variables = circuit.variables();
  const auto decode_state = [&](std::size_t index) {
    Evidence state(variables);
    for (std::size_t i = order.size(); i-- > 0; index /= variables.state_count(order[i]))
      state.set_state(order[i], static_cast<State>(index % variables.state_count(order[i])));
    return state;
  };
  std::vector<Number> values(count);
  if (!supports_batch_evaluation(circuit)) {
    parallel_for(count, [&](std::size_t index, unsigned) {
      values[index] = simplify(evaluate_at(circuit, decode_state(index)));
    });
    return values;
  }
  Table table(variables.size());
  std::vector<std::string> header;
  for (Variable v = 0; v < variables.size(); ++v) header.emplace_back(variables.name(v));
  table.set_header(header);
  for (std::size_t index = 0; index < count; ++index) push_evidence(table, decode_state(index));
  const RowValues rows = Marginals(circuit, Arithmetic::exact)(DataSet(table, variables));
  for (std::size_t index = 0; index < count; ++index) values[index] = rows[index];
  return values;
}

}  // namespace

std::optional<std::size_t> count_enumerable_states(const Circuit& circuit) {
  const double state_count = circuit.variables().count_joint_states();
  if (state_count > max_tabulated_state_count) return std::nullopt;
  const double cost_factor = circuit.has_only_complex_rationals() ? 1 : 30;
  const double cost =
      state_count * (estimate_exact_cost(circuit) + circuit.node_count()) * cost_factor;
  if (cost > (supports_batch_evaluation(circuit) ? max_batch_cost : max_scalar_cost))
    return std::nullopt;
  return static_cast<std::size_t>(state_count);
}

Circuit tabulate(const Circuit& circuit,
                 const std::function<Number(const Number&)>& transform_value) {
  const std::optional<std::size_t> count = count_enumerable_states(circuit);
  if (!count)
    throw Refusal(fmt::format(
        "the circuit has too many states to enumerate: variable_count={}, edge_count={}; the limit "
        "is 2^18 discrete joint states, and lower for a large circuit",
        circuit.variables().size(), circuit.edge_count()));
  return tabulate(circuit.variables(), [&](std::span<const Variable> order) {
    std::vector<Number> values = evaluate_all_states(circuit, order, count.value());
    if (transform_value) std::ranges::transform(values, values.begin(), transform_value);
    return values;
  });
}

Circuit tabulate(
    const Variables& variables,
    const std::function<std::vector<Number>(std::span<const Variable>)>& compute_values) {
  std::vector<Variable> order(variables.size());
  std::ranges::iota(order, 0);
  std::ranges::sort(order, {}, [&](Variable v) { return variables.name(v); });

  CircuitBuilder builder(variables);
  std::vector<WeightedInput> level;
  for (const Number& value : compute_values(order)) level.push_back({no_id, builder.intern(value)});
  for (std::size_t depth = order.size(); depth-- > 0;) {
    const Variable v = order[depth];
    const auto width = static_cast<std::size_t>(variables.state_count(v));
    std::vector<NodeId> indicators;
    for (State s = 0; s < variables.state_count(v); ++s)
      indicators.push_back(builder.add_indicator(v, s));
    for (std::size_t first = 0; first < level.size(); first += width) {
      std::vector<WeightedInput> inputs;
      for (std::size_t s = 0; s < width; ++s) {
        const auto [subtree, weight] = level[first + s];
        if (weight != zero_constant)
          inputs.push_back(
              {subtree == no_id ? indicators[s] : builder.add_product({indicators[s], subtree}),
               weight});
      }
      level[first / width] = {builder.add_sum(inputs),
                              inputs.empty() ? zero_constant : one_constant};
    }
    level.resize(level.size() / width);
  }
  const NodeId root = order.empty()
                          ? builder.add_constant(Number(builder.constant(level[0].weight)))
                          : level[0].node;
  return builder.build(root, {.deterministic = true});
}

}  // namespace tractate
