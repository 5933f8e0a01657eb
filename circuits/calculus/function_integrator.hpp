#pragma once

#include <tractate/circuits/calculus/cells/box_sum.hpp>
#include <tractate/circuits/calculus/query_planner.hpp>

namespace tractate {

namespace cells {
class Grid;
class Partition;
}  // namespace cells

/// Returns `f` as a function of `variables`, which must include all that it mentions; see
/// `rebind_variables`.
[[nodiscard]] Formula rebind_formula(const Formula& f, const Variables& variables);

/// Sums a model against functions of its variables. It selects by estimated cost among the product
/// of the circuits, an enumeration of the cells on which the functions are constant, and a search
/// over boxes of such cells.
class FunctionIntegrator {
 public:
  /// `query_count` is the expected number of calls of `sum` with different evidence.
  FunctionIntegrator(QueryPlanner& planner, Formula model, std::size_t query_count = 1);

  [[nodiscard]] const Formula& model() const { return model_; }
  [[nodiscard]] const Variables& variables() const { return variables_; }

  /// Returns `rebind_formula` of `f` for the model's variables, which is computed once.
  [[nodiscard]] Formula rebind(const Formula& f);
  /// Returns the product of the rebound `factors`, which is the constant 1 if there are none.
  [[nodiscard]] Formula rebind_product(std::span<const Formula> factors);

  /// Returns the sum of the model over the completions of `evidence` at which `indicator` is 1,
  /// followed, unless that is zero, by the same sum of the model times each of `functions`. All
  /// formulas must be rebound. If a search does not finish, its sum is not refinable, and the
  /// plan's `approximation` is set.
  [[nodiscard]] std::vector<Number> sum(const Formula& indicator,
                                        std::span<const Formula> functions,
                                        const NamedState& evidence);

 private:
  /// Returns the sums of boxes of the circuits in `f`, or nullopt unless `f` is piecewise constant
  /// and the model has real weights without parameters.
  [[nodiscard]] std::optional<cells::BoxSums> find_box_sums(const Formula& f);
  /// Returns a grid on whose cells `f` is constant, or null if a grid is too costly.
  [[nodiscard]] std::shared_ptr<cells::Grid> select_grid(const Formula& f,
                                                         const NamedState& evidence);
  /// Returns the grid of `partition`, or null if its masses exceed the timeout or a size limit.
  [[nodiscard]] std::shared_ptr<cells::Grid> make_grid(cells::Partition partition);
  [[nodiscard]] Number sum_without_grid(const Formula& f, const NamedState& evidence);
  [[nodiscard]] Number search(const Formula& f, const cells::BoxSums& box_sums,
                              const NamedState& evidence);

  QueryPlanner& planner_;
  Formula model_;
  Variables variables_;
  /// Whether the queries share one grid of all joint states.
  bool shares_grid_;
  /// By the identity of the original formula, which the entry keeps alive, its rebound form.
  std::map<const void*, std::pair<Formula, Formula>> rebound_formulas_;
  /// By the identity of a rebound circuit, its boxes, or nullopt if it has no such form.
  std::map<const void*, std::optional<cells::BoxSum>> box_sums_;
  std::shared_ptr<cells::Grid> joint_grid_;
};

}  // namespace tractate
