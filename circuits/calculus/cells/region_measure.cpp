#include <tractate/circuits/calculus/cells/region_measure.hpp>

#include <cassert>
#include <numeric>

#include <fmt/format.h>

#include <tractate/circuits/builder.hpp>
#include <tractate/circuits/evaluation.hpp>
#include <tractate/circuits/operations/operations.hpp>
#include <tractate/circuits/queries/float/evaluator.hpp>
#include <tractate/circuits/queries/marginals.hpp>
#include <tractate/circuits/scopes.hpp>

namespace tractate::cells {
namespace {

/// The memory of a pass over a compact circuit is proportional to its number of functions.
constexpr std::size_t max_pass_region_count = 1 << 14;
/// Fewer regions fit in one pass, so their order does not matter.
constexpr std::size_t min_sorted_region_count = 1024;
/// Irrational masses of more regions are enclosed without an attempt at closed forms.
constexpr std::size_t max_closed_form_region_count = 64;

Formula prepare_model(QueryPlanner& planner, const Formula& model) {
  if (const CompactPointer compact = planner.find_compact_form(model))
    return Formula(compact, model.str());
  return Formula(smooth(planner.expand(model).circuit()), model.str());
}

std::pair<State, State> to_states(const Interval& values) {
  return {static_cast<State>(values.lower.value().to_long().value()),
          static_cast<State>(values.upper.value().to_long().value())};
}

/// Returns the sum or the integral of `leaf` over `values`.
Number integrate_leaf(const Circuit& circuit, NodeId leaf, const Interval& values) {
  if (circuit.kind(leaf) == NodeKind::piece) {
    std::optional<Number> integral = circuit.piece(leaf).integral(values);
    if (!integral) throw_divergent_integral(circuit.variables().name(circuit.variable(leaf)));
    return std::move(*integral);
  }
  Number total;
  for (auto [s, last] = to_states(values); s < last; ++s)
    total += circuit.constant(circuit.entry(leaf, s));
  return total;
}

/// Returns the concatenated results of `run_pass` on chunks of `regions`. The chunks shrink while
/// it refuses them, since the limit on the size of a pass depends on the model.
template <class RunPass>
auto run_in_chunks(std::span<const Region> regions, const std::optional<Deadline>& deadline,
                   RunPass run_pass) {
  decltype(run_pass(regions)) masses;
  for (std::size_t chunk_size = max_pass_region_count; masses.size() < regions.size();) {
    if (!masses.empty() && deadline && deadline->has_expired())
      throw Refusal(fmt::format("the masses of {} boxes take longer than the `timeout` of {} s",
                                regions.size(), deadline->timeout_seconds()));
    chunk_size = std::min(chunk_size, regions.size() - masses.size());
    try {
      masses.append_range(run_pass(regions.subspan(masses.size(), chunk_size)));
    } catch (const Refusal&) {
      if (chunk_size == 1) throw;
      chunk_size /= 2;
    }
  }
  return masses;
}

Rational to_rational(WideFloat x) {
  return x.is_zero() ? 0 : ldexp(Rational::from_double(x.mantissa()), x.exponent());
}

}  // namespace

RegionMeasure::RegionMeasure(QueryPlanner& planner, const Formula& model,
                             const Partition& partition)
    : planner_(planner),
      partition_(partition),
      variables_(model.variables()),
      model_(prepare_model(planner, model)) {}

std::vector<NodeId> RegionMeasure::add_indicators(CircuitBuilder& builder,
                                                  std::span<const Region> regions) const {
  const auto add_leaf = [&](const Axis& axis, CellRange range) {
    const Interval values = axis.get_values(range);
    if (variables_.is_real(axis.variable))
      return builder.add_piece(axis.variable, {.interval = values});
    std::vector<ConstantId> entries(variables_.state_count(axis.variable), zero_constant);
    const auto [first, last] = to_states(values);
    std::fill(entries.begin() + first, entries.begin() + last, one_constant);
    return builder.add_table(axis.variable, entries);
  };
  std::vector<std::map<CellRange, NodeId>> leaves_by_axis(partition_.axes.size());
  std::vector<NodeId> indicators;
  std::vector<NodeId> factors;
  for (const Region& region : regions) {
    factors.clear();
    for (auto&& [axis, range, leaves] : std::views::zip(partition_.axes, region, leaves_by_axis)) {
      if (range == CellRange{0, axis.cell_count()}) continue;
      const auto [entry, is_new] = leaves.try_emplace(range);
      if (is_new) entry->second = add_leaf(axis, range);
      factors.push_back(entry->second);
    }
    indicators.push_back(builder.add_product(factors));
  }
  return indicators;
}

std::pair<Circuit, Table> RegionMeasure::coarsen(std::span<const Region> regions) const {
  const Circuit& source = model_.circuit();
  const Variables& variables = source.variables();
  const std::vector<Axis>& axes = partition_.axes;
  // Every other variable of the model is observed or summed out, and has one state in the result.
  std::vector<std::vector<Interval>> sets(variables.size());
  std::vector<std::map<CellRange, State>> states_by_axis(axes.size());
  std::vector<Variable> axis_variables;
  for (const Axis& axis : axes)
    axis_variables.push_back(variables.at(variables_.name(axis.variable)));
  Table rows(variables.size());
  Evidence row(variables);
  for (Variable v = 0; v < variables.size(); ++v) row.set_state(v, 0);
  for (const Region& region : regions) {
    for (std::size_t i = 0; i < axes.size(); ++i) {
      std::vector<Interval>& axis_sets = sets[axis_variables[i]];
      const auto [entry, is_new] =
          states_by_axis[i].try_emplace(region[i], static_cast<State>(axis_sets.size()));
      if (is_new) axis_sets.push_back(axes[i].get_values(region[i]));
      row.set_state(axis_variables[i], entry->second);
    }
    push_evidence(rows, row);
  }

  CircuitBuilder builder;
  builder.fix_order();
  std::vector<std::string> header;
  for (Variable v = 0; v < variables.size(); ++v) {
    if (sets[v].empty())
      sets[v] = {variables.is_real(v) ? variables.domain(v).range
                                      : Interval{0, variables.state_count(v)}};
    builder.declare(header.emplace_back(variables.name(v)), Domain::discrete(std::ssize(sets[v])));
  }
  rows.set_header(header);
  const Evidence evidence = make_evidence(partition_.evidence, variables);
  Copier copier(source, builder, {std::from_range, std::views::iota(0U, variables.size())});
  const NodeId root = copier.rewrite(source.nodes(), [&](NodeId node) {
    if (!source.is_leaf(node)) return copier.copy(node);
    const Variable v = source.variable(node);
    std::vector<Number> entries;
    for (const Interval& values : sets[v])
      entries.push_back(evidence.is_observed(v) ? evaluate_leaf(source, node, evidence)
                                                : integrate_leaf(source, node, values));
    return builder.add_table(v, entries);
  });
  return {builder.finish(root), std::move(rows)};
}

double RegionMeasure::estimate_axis_cost(std::size_t index) const {
  if (model_.compact()) {
    std::vector regions(2, partition_.get_extent());
    regions[1][index].last = 1;
    CircuitBuilder builder(variables_);
    const std::vector<NodeId> indicators = add_indicators(builder, regions);
    return model_.compact()
        ->schedule_integrals(builder, indicators, partition_.evidence)
        ->estimate_cost()
        .multiplication_count;
  }
  const Circuit& circuit = model_.circuit();
  const Variable v = circuit.variables().at(variables_.name(partition_.axes[index].variable));
  std::size_t edge_count = 0;
  for (const NodeId node : circuit.nodes())
    edge_count += circuit.scopes().mentions(node, v) ? circuit.children(node).size() : 0;
  return static_cast<double>(edge_count);
}

std::vector<Number> RegionMeasure::compute_masses(std::span<const Region> regions) const {
  if (regions.size() < min_sorted_region_count) return compute_masses_in_order(regions);
  // A pass shares work between regions that agree on an axis, so the costliest axis varies slowest.
  std::vector<std::pair<double, std::size_t>> axes;
  for (std::size_t i = 0; i < partition_.axes.size(); ++i)
    axes.emplace_back(-estimate_axis_cost(i), i);
  std::ranges::sort(axes);
  std::vector<std::size_t> order(regions.size());
  std::ranges::iota(order, 0);
  std::ranges::sort(order, [&](std::size_t a, std::size_t b) {
    return std::ranges::lexicographical_compare(
        axes, axes, {}, [&](const auto& axis) { return regions[a][axis.second]; },
        [&](const auto& axis) { return regions[b][axis.second]; });
  });
  std::vector<Region> sorted;
  for (const std::size_t index : order) sorted.push_back(regions[index]);
  std::vector<Number> masses(regions.size());
  for (auto&& [index, mass] : std::views::zip(order, compute_masses_in_order(sorted)))
    masses[index] = std::move(mass);
  return masses;
}

std::vector<Number> RegionMeasure::compute_masses_in_order(std::span<const Region> regions) const {
  if (regions.empty()) return {};
  if (!model_.compact()) {
    const auto [circuit, rows] = coarsen(regions);
    const bool needs_balls =
        !circuit.is_rational_and_discrete() && regions.size() > max_closed_form_region_count;
    const Marginals marginals(circuit,
                              needs_balls ? Arithmetic::ball : planner_.options().arithmetic);
    const RowValues values = marginals(DataSet(rows, circuit.variables()));
    return {std::from_range, values.rows()};
  }
  return run_in_chunks(regions, planner_.deadline(), [&](std::span<const Region> chunk) {
    CircuitBuilder builder(variables_);
    const std::vector<NodeId> indicators = add_indicators(builder, chunk);
    return planner_.sum_each(model_, builder, indicators, partition_.evidence);
  });
}

std::vector<Ball> RegionMeasure::enclose_masses(std::span<const Region> regions) const {
  if (regions.empty()) return {};
  if (model_.compact()) {
    return run_in_chunks(regions, std::nullopt, [&](std::span<const Region> chunk) {
      CircuitBuilder builder(variables_);
      const std::vector<NodeId> indicators = add_indicators(builder, chunk);
      const auto integrals =
          model_.compact()->schedule_integrals(builder, indicators, partition_.evidence);
      assert(integrals != nullptr);
      return integrals->enclose(Integrals::double_precision);
    });
  }
  std::vector<Ball> masses;
  const auto [circuit, rows] = coarsen(regions);
  const FloatEvaluator evaluator{Integrator(circuit)};
  for (const Estimate& estimate :
       evaluator(DataSet(rows, circuit.variables()).batch(0, regions.size()))) {
    const Rational value = to_rational(estimate.value);
    const Rational error = to_rational(estimate.error);
    masses.push_back(hull(Ball(value - error, Integrals::double_precision),
                          Ball(value + error, Integrals::double_precision)));
  }
  return masses;
}

}  // namespace tractate::cells
