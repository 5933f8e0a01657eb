#include <tractate/tensor/exact/contraction/input_rule.hpp>

#include <fmt/format.h>

#include <tractate/tensor/model/data.hpp>

namespace tractate::tensor {
namespace {

using RealNode = InputRule::RealNode;

constexpr std::size_t max_coefficient_count = 1 << 24;

Univariate to_univariate(const Mask& mask) {
  if (mask.intervals.empty()) return {{std::from_range, mask.values}};
  Univariate function;
  for (const auto [value, interval] : std::views::zip(mask.values, mask.intervals))
    function.pieces.emplace_back(value, Piece{.interval = interval});
  return function;
}

/// Returns the interval outside which a spline among `inputs` is zero.
Interval find_support(std::span<const Input> inputs) {
  Interval support;
  for (const Input& input : inputs) {
    if (input.family != Family::spline) continue;
    const Rational start = Rational::from_double(input.start);
    support = intersect(support, {start, start + Rational::from_double(input.step) * input.size});
  }
  return support;
}

/// Returns the cells into which the knots of `inputs` and the pieces of `functions` cut the line.
std::vector<Interval> list_cells(std::span<const Input> inputs,
                                 std::span<const Univariate> functions) {
  std::vector<Rational> cuts;
  for (const Input& input : inputs) {
    for (std::uint32_t i = 0; input.family == Family::spline && i <= input.size; ++i)
      cuts.push_back(Rational::from_double(input.start) + Rational::from_double(input.step) * i);
  }
  for (const Univariate& function : functions) {
    for (const auto& [weight, piece] : function.pieces) {
      if (piece.interval.lower) cuts.push_back(*piece.interval.lower);
      if (piece.interval.upper) cuts.push_back(*piece.interval.upper);
    }
  }
  std::ranges::sort(cuts);
  cuts.erase(std::ranges::unique(cuts).begin(), cuts.end());
  std::vector<Interval> cells(1);
  for (const Rational& cut : cuts) {
    cells.back().upper = cut;
    cells.push_back({cut});
  }
  const Interval support = find_support(inputs);
  std::erase_if(cells, [&](const Interval& cell) { return intersect(cell, support).is_empty(); });
  return cells;
}

void add_cell_nodes(InputRule& rule, const Interval& cell, std::span<const Univariate> functions) {
  const std::size_t first_node = rule.real_nodes.size();
  const auto find_or_add_node = [&](long degree, const std::optional<Gaussian>& gaussian) {
    for (std::size_t index = first_node; index < rule.real_nodes.size(); ++index) {
      const auto& other = rule.real_nodes[index].gaussian;
      if (rule.real_nodes[index].degree == degree &&
          (other && gaussian
               ? other->mean == gaussian->mean && other->variance == gaussian->variance
               : !other && !gaussian))
        return index;
    }
    if (rule.coefficients.size() + functions.size() > max_coefficient_count)
      throw Refusal(
          fmt::format("{} functions of a real variable exceed the limit of 2^24 coefficients",
                      functions.size()));
    rule.real_nodes.push_back({std::nullopt, cell, degree, gaussian});
    rule.coefficients.resize(rule.real_nodes.size() * functions.size());
    return rule.real_nodes.size() - 1;
  };
  const Rational point = cell.interior_point();
  for (std::size_t b = 0; b < functions.size(); ++b) {
    for (const auto& [weight, piece] : functions[b].pieces) {
      for (long d = 0; d <= piece.polynomial.degree() && piece.interval.contains(point); ++d) {
        const Rational coefficient = piece.polynomial.coefficient(d);
        if (coefficient.is_zero()) continue;
        const std::size_t node = find_or_add_node(d, piece.gaussian);
        rule.coefficients[node * functions.size() + b] += weight * coefficient;
      }
    }
  }
}

void add_real_nodes(InputRule& rule, std::span<const Input> inputs,
                    std::span<const Univariate> functions,
                    const std::optional<Rational>& observed) {
  if (!observed) {
    for (const Interval& cell : list_cells(inputs, functions))
      add_cell_nodes(rule, cell, functions);
  } else if (find_support(inputs).contains(*observed)) {
    rule.real_nodes.push_back({observed});
    for (const Univariate& function : functions) {
      Number& value = rule.coefficients.emplace_back();
      for (const auto& [weight, piece] : function.pieces) value += weight * piece(*observed);
    }
  }
  if (!rule.real_nodes.empty()) return;
  rule.real_nodes.push_back({Rational()});
  rule.coefficients.resize(functions.size());
}

/// Removes the states at which every function is zero, except that one state always remains.
void add_state_coefficients(InputRule& rule, std::span<const Univariate> functions) {
  const std::uint32_t first_state = rule.states[0];
  std::erase_if(rule.states, [&](std::uint32_t s) {
    return std::ranges::all_of(functions,
                               [&](const Univariate& f) { return f.table[s].is_zero(); });
  });
  if (rule.states.empty()) rule.states.push_back(first_state);
  for (const std::uint32_t s : rule.states) {
    for (const Univariate& function : functions) rule.coefficients.push_back(function.table[s]);
  }
}

}  // namespace

InputRule make_input_rule(std::span<const Input> inputs, std::vector<Univariate> functions,
                          std::span<const Mask* const> masks,
                          const std::optional<Rational>& observed) {
  const bool is_real = inputs[0].is_real();
  InputRule rule{.function_count = std::max<std::size_t>(1, functions.size())};
  if (!is_real) {
    rule.states = observed ? std::vector{static_cast<std::uint32_t>(observed->to_long().value())}
                           : make_indices(inputs[0].size);
    if (functions.empty() && masks.empty()) return rule;
  }
  if (functions.empty()) {
    functions.push_back(is_real ? Univariate{.pieces = {{1, Piece()}}}
                                : Univariate{std::vector<Number>(inputs[0].size, 1)});
  }
  for (const Mask* mask : masks) {
    const Univariate factor = to_univariate(*mask);
    for (Univariate& function : functions) function = multiply(std::move(function), factor);
  }
  is_real ? add_real_nodes(rule, inputs, functions, observed)
          : add_state_coefficients(rule, functions);
  return rule;
}

}  // namespace tractate::tensor
