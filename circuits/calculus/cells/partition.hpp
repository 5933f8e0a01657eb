#pragma once

#include <tractate/circuits/calculus/cells/box_sum.hpp>

namespace tractate::cells {

/// The cells of one axis from `first` up to but excluding `last`.
struct CellRange {
  std::uint32_t first = 0;
  std::uint32_t last = 0;

  friend auto operator<=>(const CellRange&, const CellRange&) = default;
};

/// A box of cells: one range for each axis.
using Region = std::vector<CellRange>;

/// An unobserved variable whose domain is cut into consecutive cells.
struct Axis {
  Variable variable;
  /// The range of a real variable, or [0, state_count).
  Interval domain;
  /// The sorted boundaries between the cells, all strictly inside `domain`.
  std::vector<Rational> cuts{};

  [[nodiscard]] std::uint32_t cell_count() const {
    return static_cast<std::uint32_t>(cuts.size() + 1);
  }
  /// Returns the values in the cells of `range`.
  [[nodiscard]] Interval get_values(CellRange range) const;
};

/// A BoxSum under evidence, with its sides as cells of a partition.
struct CellFunction {
  struct Side {
    std::uint32_t axis;
    /// Sorted, disjoint and not empty.
    std::vector<CellRange> ranges;
  };

  std::vector<Side> sides;
  std::vector<BoxSum::Box> boxes;
  Rational denominator;
};

/// A partition of the completions of evidence into the cells of a rectangular grid.
class Partition {
 public:
  /// Creates the coarsest such partition on whose cells each of `box_sums` is constant.
  Partition(const Variables& variables, const BoxSums& box_sums, NamedState observed);
  /// Creates the partition with one cell for each joint state of the discrete `variables`.
  explicit Partition(const Variables& variables);

  NamedState evidence;
  std::vector<Axis> axes;

  [[nodiscard]] double count_cells() const;
  /// Returns the region of all cells.
  [[nodiscard]] Region get_extent() const;
  /// Returns each cell as a region. The last axis varies fastest.
  [[nodiscard]] std::vector<Region> list_cells() const;
  /// Returns `box_sum` on the completions of the evidence. It must be constant on each cell.
  [[nodiscard]] CellFunction restrict(const BoxSum& box_sum) const;

 private:
  /// Returns the boxes that contain the evidence, without their sides on observed variables.
  [[nodiscard]] std::vector<BoxSum::Box> select_boxes(const BoxSum& box_sum) const;

  Evidence observed_;
  /// For each variable, the index of its axis, or `no_id`.
  std::vector<std::uint32_t> axis_by_variable_;
};

}  // namespace tractate::cells
