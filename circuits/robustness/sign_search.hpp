#pragma once

#include <limits>

#include <tractate/base/deadline.hpp>
#include <tractate/circuits/robustness/box_sum.hpp>

namespace tractate::robustness {

/// The range of each variable's coordinate. Each contains a value of its variable.
using Region = std::vector<Range>;

/// The result of a search. A refutation has a `counterexample`, and no text in its verdict.
struct SearchResult {
  Verdict verdict;
  std::optional<Evidence> counterexample{};
};

struct SearchOptions {
  static constexpr std::size_t no_limit = std::numeric_limits<std::size_t>::max();

  /// A counterexample must be at least this far beyond zero.
  Rational margin{};
  /// A sum of boxes is undecided after this many nodes of branch and bound.
  std::size_t node_limit = no_limit;
  /// Whether each range that is not a point excludes its endpoints. Only Z3 searches such a region.
  bool is_open = false;
};

/// Searches regions for a state at which the sign of a function, -1, 0 or 1, differs from its sign
/// at a center. Sums of boxes and polynomials have a branch-and-bound search. Z3 gets all other
/// functions, and whatever that search leaves undecided.
class SignSearch {
 public:
  /// Throws an InputError if `function` is complex or symbolic, or if `point` lacks a variable that
  /// it mentions.
  SignSearch(const Circuit& function, const Evidence& point, const Deadline& deadline);

  [[nodiscard]] const Circuit& function() const { return function_; }
  [[nodiscard]] std::span<const Axis> axes() const { return axes_; }
  /// Returns the point, with an arbitrary value for each variable that it lacks.
  [[nodiscard]] const Evidence& center() const { return center_; }
  [[nodiscard]] const Number& center_value() const { return center_value_; }
  /// Returns the sign at the center, or nullopt if the value cannot be distinguished from zero.
  /// The functions below require a sign.
  [[nodiscard]] std::optional<int> sign() const { return sign_; }

  /// Returns the region within `multiplier` times `radii` of the center.
  [[nodiscard]] Region make_region(std::span<const Rational> radii,
                                   const Rational& multiplier = 1) const;
  /// Returns whether `state` is in `region` and has another sign, at least `margin` beyond zero.
  [[nodiscard]] bool is_counterexample(const Evidence& state, const Region& region,
                                       const Rational& margin = 0) const;
  /// Decides whether `region` has no counterexample.
  [[nodiscard]] SearchResult run(const Region& region, const Deadline& deadline,
                                 const SearchOptions& options = {}) const;
  /// Returns the SMT-LIB problem whose models are the counterexamples in `region`.
  [[nodiscard]] std::string format_problem(const Region& region) const;

 private:
  /// Returns the function with the leaves that are constant on `region` folded into its weights.
  [[nodiscard]] Circuit fold_leaves(const Region& region) const;
  [[nodiscard]] std::optional<Number> find_constant_value(NodeId leaf, const Range& range) const;
  [[nodiscard]] std::string format_folded_problem(const Circuit& folded, const Region& region,
                                                  const SearchOptions& options) const;
  [[nodiscard]] SearchResult run_on_boxes(const Region& region, const Deadline& deadline,
                                          const SearchOptions& options) const;
  [[nodiscard]] SearchResult run_on_polynomial(const Region& region, const Deadline& deadline,
                                               const SearchOptions& options) const;
  [[nodiscard]] SearchResult run_solver(const Region& region, const Deadline& deadline,
                                        const SearchOptions& options) const;

  Circuit function_;
  std::vector<Axis> axes_;
  Evidence center_;
  Number center_value_;
  std::optional<int> sign_;
  std::optional<std::vector<WeightedBox>> boxes_;
};

}  // namespace tractate::robustness
