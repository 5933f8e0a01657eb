#include <tractate/circuits/robustness/box_sum.hpp>

#include <algorithm>
#include <map>

namespace tractate::robustness {
namespace {

using Boxes = std::vector<WeightedBox>;

/// The expansion may visit `base_work_limit` boxes and conditions, plus `max_work_per_edge` for
/// each edge, up to `max_work`.
constexpr std::size_t base_work_limit = 400'000;
constexpr std::size_t max_work_per_edge = 32;
constexpr std::size_t max_work = std::size_t{1} << 25;

/// Returns the number of boxes plus the number of their conditions.
std::size_t measure_size(const Boxes& boxes) {
  std::size_t size = boxes.size();
  for (const WeightedBox& box : boxes) size += box.conditions.size();
  return size;
}

/// Adds the cells from `begin` to `end` to `set`, whose cells must all be before `begin`.
void append_run(CellSet& set, std::uint32_t begin, std::uint32_t end) {
  if (begin >= end) return;
  if (!set.boundaries.empty() && set.boundaries.back() == begin) {
    set.boundaries.back() = end;
  } else {
    set.boundaries.insert(set.boundaries.end(), {begin, end});
  }
}

CellSet intersect_sets(const CellSet& a, const CellSet& b) {
  CellSet common{a.variable};
  for (std::size_t i = 0, j = 0; i < a.boundaries.size() && j < b.boundaries.size();) {
    append_run(common, std::max(a.boundaries[i], b.boundaries[j]),
               std::min(a.boundaries[i + 1], b.boundaries[j + 1]));
    (a.boundaries[i + 1] < b.boundaries[j + 1] ? i : j) += 2;
  }
  return common;
}

/// Multiplies `box` by `factor` in place. The weight becomes zero if they are disjoint.
void multiply_box(WeightedBox& box, const WeightedBox& factor) {
  box.weight *= factor.weight;
  for (const CellSet& set : factor.conditions) {
    const auto existing = std::ranges::find(box.conditions, set.variable, &CellSet::variable);
    if (existing == box.conditions.end()) {
      box.conditions.push_back(set);
    } else if (*existing = intersect_sets(*existing, set); existing->boundaries.empty()) {
      box.weight = 0;
    }
  }
}

/// Appends `box` to `sum`. The intervals of a categorical split are merged into one condition.
void add_box(Boxes& sum, WeightedBox box) {
  if (box.weight.is_zero()) return;
  if (!sum.empty() && sum.back().conditions.size() == 1 && box.conditions.size() == 1) {
    CellSet& previous = sum.back().conditions[0];
    const auto& [variable, boundaries] = box.conditions[0];
    if (previous.variable == variable && sum.back().weight == box.weight &&
        previous.boundaries.back() <= boundaries.front()) {
      for (std::size_t i = 0; i < boundaries.size(); i += 2)
        append_run(previous, boundaries[i], boundaries[i + 1]);
      return;
    }
  }
  sum.push_back(std::move(box));
}

/// Returns one box for each nonzero value of `leaf`.
Boxes expand_leaf(const Circuit& circuit, NodeId leaf, const Axis& axis) {
  const Variable v = circuit.variable(leaf);
  Boxes boxes;
  if (circuit.kind(leaf) == NodeKind::piece) {
    const Piece& piece = circuit.piece(leaf);
    const auto [begin, end] = axis.find_cells(piece.interval);
    if (begin < end) add_box(boxes, {piece.polynomial.coefficient(0), {{v, {begin, end}}}});
    return boxes;
  }
  if (circuit.kind(leaf) == NodeKind::indicator) {
    const std::uint32_t cell = axis.find_cell(circuit.state(leaf));
    return {{1, {{v, {cell, cell + 1}}}}};
  }
  std::map<ConstantId, CellSet> level_sets;
  for (std::uint32_t cell = 0; cell < axis.cell_count(); ++cell) {
    const ConstantId value = circuit.entry(leaf, axis.get_state(cell));
    append_run(level_sets.try_emplace(value, v).first->second, cell, cell + 1);
  }
  for (const auto& [value, set] : level_sets)
    add_box(boxes, {*circuit.constant(value).rational(), {set}});
  return boxes;
}

Boxes multiply_boxes(Boxes left, const Boxes& right) {
  Boxes product;
  for (WeightedBox& a : left) {
    for (const WeightedBox& b : right) {
      WeightedBox box = &b == &right.back() ? std::exchange(a, {}) : a;
      multiply_box(box, b);
      if (!box.weight.is_zero()) product.push_back(std::move(box));
    }
  }
  return product;
}

}  // namespace

bool is_step_function(const Circuit& circuit) {
  return std::ranges::none_of(circuit.nodes(), [&](NodeId node) {
    return circuit.kind(node) == NodeKind::piece &&
           (circuit.piece(node).gaussian || circuit.piece(node).polynomial.degree() > 0);
  });
}

std::optional<std::vector<WeightedBox>> expand_to_boxes(const Circuit& circuit,
                                                        std::span<const Axis> axes) {
  if (!std::ranges::all_of(circuit.constants(), &Number::rational)) return std::nullopt;
  const std::size_t limit =
      std::min(max_work, base_work_limit + max_work_per_edge * circuit.edge_count());
  std::size_t work = 0;
  std::vector<Boxes> expansions(circuit.node_count());
  for (const NodeId node : circuit.nodes()) {
    Boxes& boxes = expansions[node];
    if (circuit.is_leaf(node)) boxes = expand_leaf(circuit, node, axes[circuit.variable(node)]);
    if (circuit.is_product(node)) boxes.push_back({1});
    for (const auto [child, weight] :
         std::views::zip(circuit.children(node), circuit.weights(node))) {
      const std::size_t child_size = measure_size(expansions[child]);
      work += circuit.is_product(node)
                  ? boxes.size() * child_size + measure_size(boxes) * expansions[child].size()
                  : child_size;
      if (work > limit) return std::nullopt;
      if (circuit.is_product(node)) {
        boxes = multiply_boxes(std::move(boxes), expansions[child]);
        continue;
      }
      for (const WeightedBox& box : expansions[child])
        add_box(boxes, {box.weight * *circuit.constant(weight).rational(), box.conditions});
    }
  }
  return std::move(expansions.back());
}

}  // namespace tractate::robustness
