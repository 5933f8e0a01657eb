#include <tractate/circuits/calculus/cells/box_sum.hpp>

#include <algorithm>

namespace tractate::cells {
namespace {

using Boxes = std::vector<BoxSum::Box>;

constexpr std::size_t max_total_box_count = 1 << 21;
constexpr long max_denominator_bits = 1 << 12;

class BoxExpander {
 public:
  BoxExpander(const Circuit& circuit, const Variables& variables)
      : circuit_(circuit), variables_(variables), boxes_by_node_(circuit.node_count()) {}

  std::optional<BoxSum> expand() {
    for (const NodeId node : circuit_.nodes()) {
      const bool is_expanded = circuit_.is_leaf(node)  ? expand_leaf(node)
                               : circuit_.is_sum(node) ? expand_sum(node)
                                                       : expand_product(node);
      if (!is_expanded) return std::nullopt;
    }
    BoxSum result{std::move(sides_), std::move(boxes_by_node_.back())};
    for (const BoxSum::Box& box : result.boxes) {
      result.denominator = lcm(result.denominator, box.weight.denominator());
      if (result.denominator.bits() > max_denominator_bits) return std::nullopt;
    }
    for (BoxSum::Box& box : result.boxes) box.weight *= result.denominator;
    return result;
  }

 private:
  bool reserve_boxes(std::size_t count) { return (box_count_ += count) <= max_total_box_count; }

  std::uint32_t add_side(Variable v, std::vector<Interval> intervals) {
    sides_.push_back({v, std::move(intervals)});
    return static_cast<std::uint32_t>(sides_.size() - 1);
  }

  bool expand_leaf(NodeId leaf) {
    const Variable v = variables_.at(circuit_.variables().name(circuit_.variable(leaf)));
    Boxes& boxes = boxes_by_node_[leaf];
    if (circuit_.kind(leaf) == NodeKind::piece) {
      const Piece& piece = circuit_.piece(leaf);
      if (piece.is_zero()) return true;
      boxes.push_back({{add_side(v, {piece.interval})}, piece.polynomial.coefficient(0)});
      return !piece.gaussian && piece.polynomial.degree() == 0;
    }
    if (circuit_.kind(leaf) == NodeKind::indicator) {
      boxes.push_back({{add_side(v, {{circuit_.state(leaf), circuit_.state(leaf) + 1}})}, 1});
      return true;
    }
    const std::span<const ConstantId> entries = circuit_.table(leaf);
    std::map<ConstantId, std::vector<Interval>> states_by_value;
    for (std::size_t first = 0, last = 0; first < entries.size(); first = last) {
      while (last < entries.size() && entries[last] == entries[first]) ++last;
      if (entries[first] != zero_constant) states_by_value[entries[first]].push_back({first, last});
    }
    for (auto& [value, states] : states_by_value)
      boxes.push_back({{add_side(v, std::move(states))}, *circuit_.constant(value).rational()});
    return reserve_boxes(boxes.size());
  }

  bool expand_sum(NodeId node) {
    for (const auto [child, id] :
         std::views::zip(circuit_.children(node), circuit_.weights(node))) {
      if (id == zero_constant) continue;
      if (!reserve_boxes(boxes_by_node_[child].size())) return false;
      for (const auto& [sides, weight] : boxes_by_node_[child])
        boxes_by_node_[node].push_back({sides, weight * *circuit_.constant(id).rational()});
    }
    return true;
  }

  /// Intersects `box` with the side `index`, and returns whether the result is not empty.
  bool intersect_side(BoxSum::Box& box, std::uint32_t index) {
    const Variable v = sides_[index].variable;
    const auto existing =
        std::ranges::find(box.sides, v, [&](std::uint32_t side) { return sides_[side].variable; });
    if (existing == box.sides.end()) {
      box.sides.push_back(index);
      return true;
    }
    std::vector<Interval> common;
    const std::vector<Interval>& a = sides_[*existing].intervals;
    const std::vector<Interval>& b = sides_[index].intervals;
    for (auto x = a.begin(), y = b.begin(); x != a.end() && y != b.end();) {
      if (Interval overlap = intersect(*x, *y); !overlap.is_empty())
        common.push_back(std::move(overlap));
      ++(x->upper && (!y->upper || *x->upper < *y->upper) ? x : y);
    }
    if (common.empty()) return false;
    *existing = add_side(v, std::move(common));
    return true;
  }

  bool expand_product(NodeId node) {
    Boxes product{{{}, 1}};
    for (const NodeId child : circuit_.children(node)) {
      if (!reserve_boxes(product.size() * boxes_by_node_[child].size())) return false;
      for (const BoxSum::Box& left : std::exchange(product, {})) {
        for (const BoxSum::Box& right : boxes_by_node_[child]) {
          BoxSum::Box box{left.sides, left.weight * right.weight};
          if (box.weight.bits() > max_denominator_bits) return false;
          if (std::ranges::all_of(right.sides,
                                  [&](std::uint32_t side) { return intersect_side(box, side); }))
            product.push_back(std::move(box));
        }
      }
    }
    boxes_by_node_[node] = std::move(product);
    return true;
  }

  const Circuit& circuit_;
  const Variables& variables_;
  std::vector<Boxes> boxes_by_node_;
  std::vector<BoxSum::Side> sides_;
  std::size_t box_count_ = 0;
};

}  // namespace

std::optional<BoxSum> to_box_sum(const Circuit& circuit, const Variables& variables) {
  if (circuit.facts().logical ||
      !std::ranges::all_of(circuit.constants(), [](const Number& c) { return c.rational(); }))
    return std::nullopt;
  return BoxExpander(circuit, variables).expand();
}

}  // namespace tractate::cells
