#pragma once

// Scalar circuits in a normal form in which equal subexpressions have equal ids.

#include <deque>

#include <tractate/circuits/circuit.hpp>

namespace tractate::tensor {

/// A function of one variable: a value for each state, or a linear combination of pieces.
struct Univariate {
  std::vector<Number> table{};
  std::vector<std::pair<Number, Piece>> pieces{};
};

/// Returns the pointwise product. Throws a Refusal if it has more than 2^20 pieces.
[[nodiscard]] Univariate multiply(Univariate a, const Univariate& b);

/// A hash-consed DAG of monomials, which are multisets of atoms. An atom is a leaf of a graph, or a
/// linear combination of several monomials. Methods throw a Refusal if the DAG exceeds its limits.
class FunctionPool {
 public:
  using Id = std::uint32_t;
  /// The empty monomial.
  static constexpr Id one = 0;
  /// Passes recurse on the DAG, so its depth is limited.
  static constexpr std::uint32_t max_depth = 1000;
  static constexpr std::size_t max_size = 30'000'000;

  enum class Kind : std::uint8_t { leaf, sum, monomial };
  struct Term {
    Number coefficient = 1;
    Id monomial = one;
  };

  /// `graph` must outlive the pool.
  explicit FunctionPool(const Graph& graph);

  /// Returns the nodes `roots` of the graph, with the rational values of observed leaves folded
  /// into the coefficients.
  [[nodiscard]] std::vector<Term> import_nodes(std::span<const NodeId> roots,
                                               const Evidence& evidence);
  [[nodiscard]] Id make_monomial(std::vector<Id> atoms);
  [[nodiscard]] Id multiply(Id a, Id b);
  /// Returns the sum of `terms`, which is a new atom only if several unlike terms are nonzero.
  [[nodiscard]] Term make_sum(std::vector<Term> terms);
  /// Adds `count` entries that the caller stores to the size that `max_size` limits.
  void add_size(std::size_t count);

  [[nodiscard]] std::size_t node_count() const { return nodes_.size(); }
  [[nodiscard]] Kind kind(Id id) const { return nodes_[id].kind; }
  /// Returns the atoms of a monomial, or the monomials of a sum. They stay valid as the pool grows.
  [[nodiscard]] std::span<const Id> children(Id id) const { return nodes_[id].children; }
  /// Returns the coefficient of each child of a sum.
  [[nodiscard]] std::span<const Number> coefficients(Id sum) const {
    return nodes_[sum].coefficients;
  }
  /// Returns the graph's variable of `leaf`.
  [[nodiscard]] Variable variable(Id leaf) const { return graph_.variable(nodes_[leaf].leaf); }

  /// Returns the function `id`, which must mention at most one variable. That has `state_count`
  /// states, or is real if that is 0.
  [[nodiscard]] const Univariate& to_univariate(Id id, State state_count);

 private:
  struct Node {
    Kind kind;
    std::vector<Id> children{};
    std::vector<Number> coefficients{};
    NodeId leaf = no_id;
    std::uint32_t depth = 0;
  };

  Id intern(Node node);
  [[nodiscard]] Term import_leaf(NodeId leaf, const Evidence& evidence);
  [[nodiscard]] Univariate compute_univariate(Id id, State state_count);

  const Graph& graph_;
  std::deque<Node> nodes_;
  IdIndex index_;
  /// The first indicator of each pair of a variable and a state.
  IdMap indicators_;
  std::map<std::pair<Id, State>, Univariate> univariates_;
  std::size_t size_ = 0;
};

}  // namespace tractate::tensor
