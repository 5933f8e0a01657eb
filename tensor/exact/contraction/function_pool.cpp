#include <tractate/tensor/exact/contraction/function_pool.hpp>

#include <fmt/format.h>

#include <tractate/base/interrupt.hpp>

namespace tractate::tensor {

Univariate multiply(Univariate a, const Univariate& b) {
  constexpr std::size_t max_piece_count = 1 << 20;
  for (std::size_t s = 0; s < a.table.size(); ++s) a.table[s] *= b.table[s];
  if (a.pieces.size() * b.pieces.size() > max_piece_count)
    throw Refusal(fmt::format("a product of {} and {} pieces exceeds the limit of 2^20 pieces",
                              a.pieces.size(), b.pieces.size()));
  for (const auto& [first_weight, first] : std::exchange(a.pieces, {})) {
    for (const auto& [second_weight, second] : b.pieces) {
      auto [weight, piece] = tractate::multiply(first, second);
      if (!piece.is_zero())
        a.pieces.emplace_back(first_weight * second_weight * weight, std::move(piece));
    }
  }
  return a;
}

FunctionPool::FunctionPool(const Graph& graph) : graph_(graph) { intern({Kind::monomial}); }

void FunctionPool::add_size(std::size_t count) {
  check_interrupt();
  if ((size_ += count) > max_size) {
    throw Refusal(
        "split along the regions of the layered circuit, the function exceeds the limit of 30 "
        "million entries; it has too many terms that span several regions");
  }
}

FunctionPool::Id FunctionPool::intern(Node node) {
  std::uint64_t hash = hash_mix(static_cast<std::uint64_t>(node.kind), node.leaf);
  for (const Id child : node.children) {
    hash = hash_mix(hash ^ child);
    node.depth = std::max(node.depth, nodes_[child].depth + (node.kind == Kind::sum ? 1 : 0));
  }
  for (const Number& coefficient : node.coefficients) hash = hash_mix(hash ^ coefficient.hash());
  const auto matches = [&](Id id) {
    const Node& other = nodes_[id];
    return other.kind == node.kind && other.leaf == node.leaf && other.children == node.children &&
           other.coefficients == node.coefficients;
  };
  return index_.find_or_insert(hash, matches, [&] {
    if (node.depth > max_depth)
      throw Refusal("a function of a layered circuit exceeds the limit of 1,000 nested sums");
    add_size(node.children.size() + 4);
    nodes_.push_back(std::move(node));
    return static_cast<Id>(nodes_.size() - 1);
  });
}

FunctionPool::Id FunctionPool::make_monomial(std::vector<Id> atoms) {
  std::ranges::sort(atoms);
  return intern({Kind::monomial, std::move(atoms)});
}

FunctionPool::Id FunctionPool::multiply(Id a, Id b) {
  if (a == one || b == one) return a == one ? b : a;
  std::vector<Id> atoms(std::from_range, children(a));
  atoms.append_range(children(b));
  return make_monomial(std::move(atoms));
}

FunctionPool::Term FunctionPool::make_sum(std::vector<Term> terms) {
  std::ranges::sort(terms, {}, &Term::monomial);
  Node sum{Kind::sum};
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (i + 1 < terms.size() && terms[i + 1].monomial == terms[i].monomial) {
      terms[i + 1].coefficient += terms[i].coefficient;
    } else if (!terms[i].coefficient.is_zero()) {
      sum.children.push_back(terms[i].monomial);
      sum.coefficients.push_back(std::move(terms[i].coefficient));
    }
  }
  if (sum.children.empty()) return {0};
  if (sum.children.size() == 1) return {sum.coefficients[0], sum.children[0]};
  return {1, make_monomial({intern(std::move(sum))})};
}

FunctionPool::Term FunctionPool::import_leaf(NodeId leaf, const Evidence& evidence) {
  const Variable v = graph_.variable(leaf);
  if (evidence.is_observed(v)) {
    if (graph_.kind(leaf) != NodeKind::piece)
      return {graph_.constant(graph_.entry(leaf, evidence.state(v)))};
    if (!graph_.piece(leaf).gaussian) return {graph_.piece(leaf)(evidence.value(v))};
  }
  if (graph_.kind(leaf) == NodeKind::indicator)
    leaf = indicators_.find_or_insert(pack_pair(v, graph_.state(leaf)), [&] { return leaf; });
  return {1, make_monomial({intern({.kind = Kind::leaf, .leaf = leaf})})};
}

std::vector<FunctionPool::Term> FunctionPool::import_nodes(std::span<const NodeId> roots,
                                                           const Evidence& evidence) {
  std::vector<Term> terms(graph_.node_count());
  for (const NodeId node : graph_.find_reachable_nodes(roots)) {
    Term& term = terms[node];
    if (graph_.is_leaf(node)) {
      term = import_leaf(node, evidence);
    } else if (graph_.is_sum(node)) {
      std::vector<Term> inputs;
      for (const auto [child, weight] :
           std::views::zip(graph_.children(node), graph_.weights(node)))
        inputs.push_back(
            {graph_.constant(weight) * terms[child].coefficient, terms[child].monomial});
      term = make_sum(std::move(inputs));
    } else {
      std::vector<Id> atoms;
      for (const NodeId child : graph_.children(node)) {
        term.coefficient *= terms[child].coefficient;
        atoms.append_range(children(terms[child].monomial));
      }
      if (!term.coefficient.is_zero()) term.monomial = make_monomial(std::move(atoms));
    }
  }
  std::vector<Term> results;
  for (const NodeId root : roots) results.push_back(terms[root]);
  return results;
}

const Univariate& FunctionPool::to_univariate(Id id, State state_count) {
  const auto entry = univariates_.find({id, state_count});
  if (entry != univariates_.end()) return entry->second;
  Univariate function = compute_univariate(id, state_count);
  add_size(function.table.size() + function.pieces.size());
  return univariates_[{id, state_count}] = std::move(function);
}

Univariate FunctionPool::compute_univariate(Id id, State state_count) {
  const Node& node = nodes_[id];
  Univariate result{std::vector<Number>(state_count, id == one ? 1 : 0)};
  if (id == one && state_count == 0) result.pieces.emplace_back(1, Piece());
  if (node.kind == Kind::leaf) {
    if (state_count == 0) result.pieces.emplace_back(1, graph_.piece(node.leaf));
    for (State s = 0; s < state_count; ++s)
      result.table[s] = graph_.constant(graph_.entry(node.leaf, s));
  }
  for (std::size_t i = 0; i < node.children.size(); ++i) {
    const Univariate& child = to_univariate(node.children[i], state_count);
    if (node.kind == Kind::monomial) {
      result = i == 0 ? Univariate(child) : tensor::multiply(std::move(result), child);
      continue;
    }
    for (State s = 0; s < state_count; ++s)
      result.table[s] += node.coefficients[i] * child.table[s];
    for (const auto& [weight, piece] : child.pieces)
      result.pieces.emplace_back(node.coefficients[i] * weight, piece);
  }
  return result;
}

}  // namespace tractate::tensor
