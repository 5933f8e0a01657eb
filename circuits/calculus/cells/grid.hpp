#pragma once

#include <mutex>

#include <tractate/circuits/calculus/cells/cell_values.hpp>
#include <tractate/circuits/calculus/cells/partition.hpp>

namespace tractate::cells {

/// The mass of every cell of a partition, and the exact value of each circuit there. It must be
/// owned by a shared pointer, since the sums that it returns refer to it. It is thread-safe.
class Grid : public std::enable_shared_from_this<Grid> {
 public:
  /// `masses` is in the order of `partition.list_cells()`. `prefers_balls` is for a grid that
  /// answers many queries: it encloses each sum at once, instead of adding fractions.
  Grid(Partition partition, std::vector<Number> masses, bool prefers_balls);

  /// Evaluates those of `box_sums` that are new on all cells, by adding each box into an array of
  /// integers. A tree ensemble takes one addition for each tree and cell.
  void add_circuits(const BoxSums& box_sums);

  /// Returns what `FunctionIntegrator::sum` does. The circuits of all formulas must have been
  /// added. An axis whose variable `evidence` observes must have one cell for each state.
  [[nodiscard]] std::vector<Number> sum(const Formula& indicator,
                                        std::span<const Formula> functions,
                                        const Evidence& evidence);

 private:
  using CellIndices = std::vector<std::uint32_t>;

  /// Returns the cells of nonzero mass that agree with `evidence` and on which `indicator` is 1.
  [[nodiscard]] CellIndices select_cells(const Formula& indicator, const Evidence& evidence);
  [[nodiscard]] std::vector<Number> evaluate(const Formula& f, const CellIndices& indices);
  /// Returns the sum of the masses of `indices` times `values`, which are those of `f`.
  [[nodiscard]] Number sum_values(const Formula& f, std::span<const Number> values,
                                  const std::shared_ptr<const CellIndices>& indices);

  Partition partition_;
  std::vector<Number> masses_;
  bool prefers_balls_;
  long initial_precision_;
  /// The enclosures of `masses_` at `initial_precision_`, which are far faster to read.
  std::vector<Ball> initial_masses_;
  std::mutex mutex_;
  /// By the identity of a circuit, its value on each cell.
  std::map<const void*, std::vector<Number>> values_by_circuit_;
  CellEvaluator evaluator_;
};

}  // namespace tractate::cells
