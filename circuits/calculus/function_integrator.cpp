#include <tractate/circuits/calculus/function_integrator.hpp>

#include <cmath>
#include <set>

#include <fmt/format.h>

#include <tractate/circuits/calculus/cells/grid.hpp>
#include <tractate/circuits/calculus/cells/search.hpp>
#include <tractate/circuits/evaluation.hpp>
#include <tractate/circuits/operations/operations.hpp>

namespace tractate {
namespace {

using Kind = Formula::Kind;

/// A cell takes about 600 bytes.
constexpr double max_cell_count = 1 << 19;
/// A product with fewer terms is cheap, and needs no comparison with a grid.
constexpr double min_compared_term_count = 1000;
// The costs, in cells of a grid, of one term of a product and of one separate query.
constexpr double term_cost = 16;
constexpr double query_cost = 2048;
/// A shared grid with more cells is summed in balls unless exact arithmetic is requested.
constexpr std::size_t max_exact_shared_cell_count = 1024;
constexpr long max_cell_exponent = 64;

/// Returns an estimate of the terms of `f` that a product with a model visits, or infinity if `f`
/// has a sigmoid or a step.
double estimate_term_count(const Formula& f) {
  if (f.kind() == Kind::sigmoid || f.kind() == Kind::step) return INFINITY;
  if (f.kind() == Kind::circuit && !f.compact()) {
    const Circuit& circuit = f.circuit();
    std::size_t count = 1;
    for (const NodeId node : circuit.nodes()) {
      if (circuit.is_sum(node) && !circuit.children(node).empty())
        count += circuit.children(node).size() - 1;
    }
    return static_cast<double>(count);
  }
  double count = f.kind() == Kind::sum ? 0 : 1;
  for (const Formula& operand : f.operands()) {
    const double operand_count = estimate_term_count(operand);
    count = f.kind() == Kind::sum ? count + operand_count : count * operand_count;
  }
  return f.kind() == Kind::power && f.is_polynomial()
             ? std::min(1e100, std::pow(count, f.number().rational()->to_double()))
             : count;
}

/// Adds the names of the variables that the leaves of `f` mention to `names`.
void collect_mentioned_names(const Formula& f, std::set<std::string_view>& names) {
  for (const Formula& operand : f.operands()) collect_mentioned_names(operand, names);
  if (f.kind() != Kind::circuit || f.compact()) return;
  const Circuit& circuit = f.circuit();
  for (const NodeId node : circuit.nodes()) {
    if (circuit.is_leaf(node)) names.insert(circuit.variables().name(circuit.variable(node)));
  }
}

/// Returns whether `f` would have too many cells even with two on each unobserved variable.
bool has_too_many_variables(const Formula& f, const NamedState& evidence) {
  std::set<std::string_view> names;
  collect_mentioned_names(f, names);
  for (const auto& [name, value] : evidence) names.erase(name);
  return static_cast<double>(names.size()) > std::log2(max_cell_count);
}

bool has_activation(const Formula& f) {
  return f.kind() == Kind::sigmoid || f.kind() == Kind::step ||
         std::ranges::any_of(f.operands(), has_activation);
}

bool has_symbolic_weights(const Formula& f) {
  if (f.kind() == Kind::circuit) return !f.compact() && f.circuit().has_parameters();
  return f.number().is_symbolic() || std::ranges::any_of(f.operands(), has_symbolic_weights);
}

/// Returns whether the operation at the root of `f` can be evaluated and bounded on cells.
bool is_cell_operation(const Formula& f) {
  switch (f.kind()) {
    case Kind::constant:
      return f.number().rational() != nullptr;
    case Kind::power: {
      const long exponent = f.number().rational()->to_long().value_or(0);
      return exponent > 0 && exponent <= max_cell_exponent;
    }
    default:
      return f.kind() == Kind::sum || f.kind() == Kind::product || f.kind() == Kind::sigmoid ||
             f.kind() == Kind::step;
  }
}

bool is_constant_one(const Formula& f) { return f.kind() == Kind::constant && f.number().is_one(); }

/// Returns the value of `f`, or nullopt unless `evidence` observes all its leaves and it has no
/// singular operation.
std::optional<Number> find_determined_value(const Formula& f, const NamedState& evidence) {
  if (f.has_compact_circuit()) return std::nullopt;
  if (f.kind() == Kind::sigmoid || f.kind() == Kind::step) {
    return find_determined_value(f.operands()[0], evidence).transform([&](const Number& x) {
      return apply_activation(f, x);
    });
  }
  if (f.kind() != Kind::sum && f.kind() != Kind::product && !f.is_polynomial()) return std::nullopt;
  if (f.kind() == Kind::constant) return f.number();
  if (f.kind() == Kind::circuit) {
    const Circuit& circuit = f.circuit();
    const Evidence state = make_evidence(evidence, circuit.variables());
    const bool is_determined = std::ranges::all_of(circuit.nodes(), [&](NodeId node) {
      return !circuit.is_leaf(node) || state.is_observed(circuit.variable(node));
    });
    return is_determined ? std::optional(evaluate_at(circuit, state)) : std::nullopt;
  }
  Number total = f.kind() == Kind::sum ? 0 : 1;
  for (const Formula& operand : f.operands()) {
    const std::optional<Number> value = find_determined_value(operand, evidence);
    if (!value) return std::nullopt;
    f.kind() == Kind::sum ? total += * value : total *= *value;
  }
  return f.kind() == Kind::power ? pow(total, f.number()) : total;
}

/// Returns the product of the factors of `f` that `evidence` determines, and that of any others.
std::pair<Number, std::optional<Formula>> split_determined_factors(const Formula& f,
                                                                   const NamedState& evidence) {
  if (evidence.empty() || (!f.is_polynomial() && !has_activation(f))) return {1, f};
  Number constant = 1;
  std::optional<Formula> cofactor;
  for (const Formula& factor : f.kind() == Kind::product ? f.operands() : std::span(&f, 1)) {
    if (const std::optional<Number> value = find_determined_value(factor, evidence)) {
      constant *= *value;
    } else {
      cofactor = cofactor ? *cofactor * factor : factor;
    }
  }
  return {constant, cofactor};
}

}  // namespace

Formula rebind_formula(const Formula& f, const Variables& variables) {
  const auto has_same_domains = [&](const Variables& source) {
    return std::ranges::all_of(std::views::iota(0U, source.size()), [&](Variable v) {
      const Variable target = variables.find(source.name(v));
      return target != no_id && variables.domain(target) == source.domain(v);
    });
  };
  return f.transform_circuits([&](const Formula& leaf) {
    if (leaf.compact() && has_same_domains(leaf.circuit_variables())) return leaf;
    return Formula(rebind_variables(leaf.circuit(), variables), leaf.str());
  });
}

FunctionIntegrator::FunctionIntegrator(QueryPlanner& planner, Formula model,
                                       std::size_t query_count)
    : planner_(planner),
      model_(std::move(model)),
      variables_(model_.variables()),
      shares_grid_(query_count > 1 &&
                   variables_.count_joint_states() <=
                       std::min(max_cell_count, query_cost * static_cast<double>(query_count))) {}

Formula FunctionIntegrator::rebind(const Formula& f) {
  if (f.kind() == Kind::constant) return f;
  if (const auto entry = rebound_formulas_.find(f.identity()); entry != rebound_formulas_.end())
    return entry->second.second;
  const Formula rebound = f.kind() == Kind::circuit
                              ? rebind_formula(f, variables_)
                              : f.transform_circuits([&](const Formula& c) { return rebind(c); });
  return rebound_formulas_.try_emplace(f.identity(), f, rebound).first->second.second;
}

Formula FunctionIntegrator::rebind_product(std::span<const Formula> factors) {
  std::vector<Formula> rebound;
  for (const Formula& factor : factors) rebound.push_back(rebind(factor));
  if (rebound.empty()) return Number(1);
  return rebound.size() == 1 ? rebound[0] : Formula(Kind::product, std::move(rebound));
}

std::optional<cells::BoxSums> FunctionIntegrator::find_box_sums(const Formula& f) {
  if (!model_.is_real() || has_symbolic_weights(model_)) return std::nullopt;
  cells::BoxSums box_sums;
  const auto collect = [&](const auto& recurse, const Formula& part) -> bool {
    if (part.kind() != Kind::circuit)
      return is_cell_operation(part) && std::ranges::all_of(part.operands(), [&](const Formula& x) {
               return recurse(recurse, x);
             });
    const auto [entry, is_new] = box_sums_.try_emplace(part.identity());
    std::optional<cells::BoxSum>& box_sum = entry->second;
    if (is_new && !part.compact()) box_sum = cells::to_box_sum(part.circuit(), variables_);
    if (box_sum && !std::ranges::contains(box_sums | std::views::keys, part.identity()))
      box_sums.emplace_back(part.identity(), &*box_sum);
    return box_sum.has_value();
  };
  return collect(collect, f) ? std::optional(std::move(box_sums)) : std::nullopt;
}

std::shared_ptr<cells::Grid> FunctionIntegrator::make_grid(cells::Partition partition) {
  const Stopwatch stopwatch;
  const cells::RegionMeasure measure(planner_, model_, partition);
  std::vector<Number> masses;
  try {
    masses = measure.compute_masses(partition.list_cells());
  } catch (const Refusal&) {
    return nullptr;
  }
  planner_.plan.enumerated = true;
  planner_.plan.steps.push_back({.operation = fmt::format("enumerate {} on {} variables",
                                                          model_.str(), partition.axes.size()),
                                 .requirements = "piecewise constant functions",
                                 .cost = "cells × edges",
                                 .size = masses.size(),
                                 .unit = "cells",
                                 .seconds = stopwatch.elapsed_seconds()});
  const bool prefers_balls = shares_grid_ && masses.size() > max_exact_shared_cell_count &&
                             planner_.options().arithmetic != Arithmetic::exact;
  return std::make_shared<cells::Grid>(std::move(partition), std::move(masses), prefers_balls);
}

std::shared_ptr<cells::Grid> FunctionIntegrator::select_grid(const Formula& f,
                                                             const NamedState& evidence) {
  if (!planner_.options().enumerate) return nullptr;
  const double term_count = joint_grid_ ? INFINITY : estimate_term_count(f);
  // A function with a product form is not multiplied out into boxes unless a grid is plausible.
  if (!shares_grid_ && std::isfinite(term_count) &&
      (term_count < min_compared_term_count || has_too_many_variables(f, evidence)))
    return nullptr;
  const std::optional<cells::BoxSums> box_sums = find_box_sums(f);
  if (!box_sums) return nullptr;
  if (shares_grid_ && !joint_grid_) joint_grid_ = make_grid(cells::Partition(variables_));
  shares_grid_ = joint_grid_ != nullptr;
  std::shared_ptr<cells::Grid> grid = joint_grid_;
  if (!grid) {
    cells::Partition partition(variables_, *box_sums, evidence);
    if (partition.count_cells() <= std::min(max_cell_count, term_cost * term_count))
      grid = make_grid(std::move(partition));
  }
  if (grid) grid->add_circuits(*box_sums);
  return grid;
}

Number FunctionIntegrator::search(const Formula& f, const cells::BoxSums& box_sums,
                                  const NamedState& evidence) {
  const cells::Partition partition(variables_, box_sums, evidence);
  const cells::RegionMeasure measure(planner_, planner_.nonnegative(model_), partition);
  const Deadline deadline = planner_.deadline();
  const auto [sum, region_count] = cells::search_regions(f, box_sums, partition, measure, deadline);
  planner_.plan.steps.push_back({.operation = fmt::format("search {} * {}", model_.str(), f.str()),
                                 .requirements = "piecewise constant functions",
                                 .cost = "exponential, anytime",
                                 .size = region_count,
                                 .unit = "boxes",
                                 .seconds = deadline.elapsed_seconds()});
  if (!sum.is_refinable()) planner_.plan.approximation = "best-first search over boxes";
  return sum;
}

Number FunctionIntegrator::sum_without_grid(const Formula& f, const NamedState& evidence) {
  if (is_constant_one(f)) return planner_.sum(model_, evidence);
  const bool needs_search = has_activation(f);
  if (const auto box_sums = needs_search ? find_box_sums(f) : std::nullopt)
    return search(f, *box_sums, evidence);
  try {
    return planner_.sum(model_ * f, evidence);
  } catch (const Refusal& cause) {
    const auto box_sums = find_box_sums(f);
    if (!box_sums) throw;
    if (!planner_.options().bounds)
      throw Refusal(fmt::format("{}. Use `bounds` for rigorous bounds", cause.what()),
                    cause.witness());
    return search(f, *box_sums, evidence);
  }
}

std::vector<Number> FunctionIntegrator::sum(const Formula& indicator,
                                            std::span<const Formula> functions,
                                            const NamedState& evidence) {
  for (const auto& [name, value] : evidence) static_cast<void>(variables_.at(name));
  std::vector<Formula> integrands{indicator};
  for (const Formula& f : functions)
    integrands.push_back(is_constant_one(indicator) ? f : indicator * f);
  if (const auto grid = select_grid(Formula(Kind::sum, integrands), evidence))
    return grid->sum(indicator, functions, make_evidence(evidence, variables_));
  const auto [weight, condition] = split_determined_factors(indicator, evidence);
  std::vector sums{weight * sum_without_grid(condition.value_or(Number(1)), evidence)};
  for (std::size_t i = 0; i < functions.size() && !sums.front().is_zero(); ++i) {
    // A factor that the evidence determines is taken out, so that it cancels exactly in a variance.
    const auto [constant, f] = split_determined_factors(functions[i], evidence);
    const bool has_condition = condition && !is_constant_one(*condition);
    sums.push_back(constant *
                   (f ? weight * sum_without_grid(has_condition ? *condition * *f : *f, evidence)
                      : sums.front()));
  }
  return sums;
}

}  // namespace tractate
