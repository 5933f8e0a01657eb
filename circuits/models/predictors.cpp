#include <tractate/circuits/models/predictors.hpp>

#include <map>

#include <tractate/circuits/builder.hpp>

namespace tractate {
namespace {

using IntervalSet = std::vector<Interval>;

/// Returns the intersection of two sorted lists of disjoint intervals, in linear time.
IntervalSet intersect(const IntervalSet& a, const IntervalSet& b) {
  IntervalSet common;
  for (auto x = a.begin(), y = b.begin(); x != a.end() && y != b.end();) {
    if (Interval overlap = tractate::intersect(*x, *y); !overlap.is_empty())
      common.push_back(std::move(overlap));
    ++(x->upper && (!y->upper || *x->upper < *y->upper) ? x : y);
  }
  return common;
}

/// Returns an interval that contains every value of the feature `v`.
Interval get_feature_range(const Variables& features, Variable v) {
  return features.is_real(v) ? Interval() : Interval{0, features.state_count(v) - Rational(1, 2)};
}

std::vector<Piece> make_indicator_pieces(const IntervalSet& set) {
  std::vector<Piece> pieces;
  for (const Interval& interval : set) pieces.push_back({.interval = interval});
  return pieces;
}

/// Shares equal leaves, so that a product with a distribution visits each only once.
class LeafCache {
 public:
  explicit LeafCache(CircuitBuilder& builder) : builder_(builder) {}

  /// Returns the sum of `pieces` on `v`. For a discrete variable, each piece must be an indicator
  /// within `get_feature_range`.
  NodeId get_leaf(Variable v, const std::vector<Piece>& pieces) {
    std::string key;
    for (const Piece& piece : pieces) key += piece.str(std::to_string(v));
    const auto [entry, is_new] = nodes_.try_emplace(key, no_id);
    if (!is_new) return entry->second;
    if (!builder_.variables().is_real(v)) {
      std::vector<Number> values(builder_.variables().state_count(v));
      for (const Piece& piece : pieces) {
        const Rational lower = piece.interval.lower.value_or(0);
        for (long s = -(-lower).floor().to_long().value_or(0); piece.interval.contains(s); ++s)
          values.at(s) = 1;
      }
      return entry->second = builder_.add_table(v, values);
    }
    std::vector<WeightedInput> inputs;
    for (const Piece& piece : pieces) inputs.push_back({builder_.add_piece(v, piece)});
    return entry->second = inputs.size() == 1 ? inputs[0].node : builder_.add_sum(inputs);
  }

 private:
  CircuitBuilder& builder_;
  std::map<std::string, NodeId> nodes_;
};

}  // namespace

std::vector<Interval> complement(const std::vector<Interval>& intervals) {
  IntervalSet gaps(1);
  for (const Interval& interval : intervals) {
    if (interval.is_empty()) continue;
    gaps.back().upper = interval.lower;
    if (!interval.lower || gaps.back().is_empty()) gaps.pop_back();
    if (interval.upper) gaps.push_back({interval.upper});
  }
  return gaps;
}

void TreeNode::route(const Interval& interval, bool to_yes) {
  const IntervalSet outside = complement({interval});
  test = to_yes ? complement(intersect(complement(test), outside)) : intersect(test, outside);
}

Circuit make_tree_ensemble(const Variables& features, std::span<const RegressionTree> trees,
                           const Number& offset) {
  CircuitBuilder builder(features);
  LeafCache leaves(builder);
  // Trees often have the same box, whose values are then added.
  std::map<std::vector<NodeId>, Number> boxes{{{}, offset}};
  // The boxes of a tree stay consecutive, so that a search can bound the sum tree by tree.
  std::vector box_order{boxes.begin()};
  using Box = std::map<Variable, IntervalSet>;
  for (const RegressionTree& tree : trees) {
    for (std::vector<std::pair<std::uint32_t, Box>> pending(1); !pending.empty();) {
      auto [node_index, box] = std::move(pending.back());
      pending.pop_back();
      const TreeNode& node = tree.at(node_index);
      if (node.feature == no_id) {
        std::vector<NodeId> factors;
        for (const auto& [v, set] : box)
          factors.push_back(leaves.get_leaf(v, make_indicator_pieces(set)));
        const auto [entry, is_new] = boxes.try_emplace(std::move(factors));
        if (is_new) box_order.push_back(entry);
        entry->second += node.value;
        continue;
      }
      const IntervalSet parent_set =
          box.try_emplace(node.feature, IntervalSet{get_feature_range(features, node.feature)})
              .first->second;
      for (const bool yes : {false, true}) {
        box[node.feature] = intersect(parent_set, yes ? node.test : complement(node.test));
        if (!box[node.feature].empty()) pending.emplace_back(yes ? node.yes : node.no, box);
      }
    }
  }
  std::vector<WeightedInput> inputs;
  for (const auto entry : box_order) {
    const auto& [factors, value] = *entry;
    if (!value.is_zero())
      inputs.push_back(
          {factors.size() == 1 ? factors[0] : builder.add_product(factors), builder.intern(value)});
  }
  return builder.build(builder.add_sum(inputs));
}

Circuit make_polynomial_model(const Variables& features, std::span<const PolynomialTerm> terms) {
  CircuitBuilder builder(features);
  LeafCache leaves(builder);
  std::vector<WeightedInput> inputs;
  for (const auto& [coefficient, powers] : terms) {
    std::vector<NodeId> factors;
    for (const auto& [v, power] : powers) {
      std::vector<Rational> coefficients(power + 1);
      coefficients.back() = 1;
      factors.push_back(leaves.get_leaf(v, {{Polynomial(coefficients)}}));
    }
    if (!coefficient.is_zero())
      inputs.push_back({builder.add_product(factors), builder.intern(coefficient)});
  }
  return builder.build(builder.add_sum(inputs));
}

}  // namespace tractate
