#include <tractate/tensor/exact/masks.hpp>

#include <set>

#include <fmt/format.h>

#include <tractate/tensor/exact/contraction/function_pool.hpp>

namespace tractate::tensor {
namespace {

/// Returns the only variable that `atom` mentions, or nullopt if it mentions several.
std::optional<Variable> find_only_variable(const FunctionPool& pool, FunctionPool::Id atom) {
  std::optional<Variable> variable;
  std::set visited{atom};
  for (std::vector pending{atom}; !pending.empty();) {
    const FunctionPool::Id id = pending.back();
    pending.pop_back();
    for (const FunctionPool::Id child : pool.children(id)) {
      if (visited.insert(child).second) pending.push_back(child);
    }
    if (pool.kind(id) != FunctionPool::Kind::leaf) continue;
    if (variable && *variable != pool.variable(id)) return std::nullopt;
    variable = pool.variable(id);
  }
  return variable;
}

/// Returns `function` as a mask without a variable, or nullopt if it is not one.
std::optional<Mask> to_mask(const Univariate& function) {
  Mask mask;
  for (const Number& value : function.table) mask.values.push_back(*value.rational());
  std::map<Rational, Rational> jumps;
  Rational value;
  for (const auto& [weight, piece] : function.pieces) {
    if (piece.gaussian || piece.polynomial.degree() > 0) return std::nullopt;
    if (piece.is_zero()) continue;
    const Rational height = *weight.rational() * piece.polynomial.coefficient(0);
    (piece.interval.lower ? jumps[*piece.interval.lower] : value) += height;
    if (piece.interval.upper) jumps[*piece.interval.upper] -= height;
  }
  if (function.table.empty()) {
    mask = {{}, visible_copy, {value}, {Interval()}};
    for (const auto& [x, jump] : jumps) {
      mask.intervals.back().upper = x;
      mask.intervals.push_back({x});
      mask.values.push_back(value += jump);
    }
  }
  if (std::ranges::min(mask.values) < 0) return std::nullopt;
  return mask;
}

}  // namespace

std::optional<MaskProduct> find_masks(const Circuit& circuit) {
  const auto is_rational = [](const Number& x) { return x.rational() != nullptr; };
  const auto is_disjunction = [&](NodeId node) {
    return circuit.facts().logical && circuit.is_sum(node);
  };
  if (!std::ranges::all_of(circuit.constants(), is_rational) ||
      std::ranges::any_of(circuit.nodes(), is_disjunction))
    return std::nullopt;
  const Variables& variables = circuit.variables();
  FunctionPool pool(circuit);
  const FunctionPool::Term root =
      pool.import_nodes(std::array{circuit.root()}, Evidence(variables))[0];
  std::map<Variable, std::vector<FunctionPool::Id>> atoms_by_variable;
  for (const FunctionPool::Id atom : pool.children(root.monomial)) {
    const std::optional<Variable> v = find_only_variable(pool, atom);
    if (!v) return std::nullopt;
    atoms_by_variable[*v].push_back(atom);
  }
  MaskProduct product{*root.coefficient.rational()};
  for (const auto& [v, atoms] : atoms_by_variable) {
    std::optional<Mask> mask =
        to_mask(pool.to_univariate(pool.make_monomial(atoms), variables.state_count(v)));
    if (!mask) return std::nullopt;
    product.masks.emplace_back(std::move(*mask)).variable = variables.name(v);
  }
  return product;
}

NodeId add_mask(CircuitBuilder& builder, Variable v, const Mask& mask) {
  if (mask.intervals.empty())
    return builder.add_table(v, std::vector<Number>(std::from_range, mask.values));
  std::vector<WeightedInput> inputs;
  for (const auto [value, interval] : std::views::zip(mask.values, mask.intervals))
    inputs.push_back({builder.add_piece(v, {.interval = interval}), builder.intern(value)});
  return builder.add_sum(inputs);
}

void check_mask(const Mask& mask, const Domain& domain) {
  const std::size_t expected_count = domain.is_real() ? mask.intervals.size() : domain.state_count;
  if (mask.values.size() != expected_count || mask.intervals.empty() == domain.is_real() ||
      std::ranges::min(mask.values) < 0) {
    throw InputError(
        fmt::format("the mask of {} in {} needs a non-negative value for each {}, got {} values "
                    "and {} intervals",
                    quote(mask.variable), domain.str(), domain.is_real() ? "interval" : "state",
                    mask.values.size(), mask.intervals.size()));
  }
  std::vector<Interval> sorted = mask.intervals;
  std::ranges::sort(sorted, {}, &Interval::lower);
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    if (sorted[i].is_empty() || (i > 0 && !intersect(sorted[i - 1], sorted[i]).is_empty()))
      throw InputError(fmt::format("the intervals of the mask of {} must be nonempty and disjoint",
                                   quote(mask.variable)));
  }
}

}  // namespace tractate::tensor
