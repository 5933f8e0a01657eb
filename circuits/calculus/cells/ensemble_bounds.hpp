#pragma once

#include <tractate/circuits/calculus/cells/partition.hpp>

namespace tractate::cells {

/// A closed interval that contains the values of a function on a region.
struct ValueBounds {
  Rational lower;
  Rational upper;
};

/// For each axis, a score for each boundary between its cells, indexed by the cell above it.
using CutScores = std::vector<std::vector<double>>;

/// Bounds a sum of boxes on regions. It groups consecutive boxes that are pairwise disjoint, which
/// recovers the trees of an ensemble. At most one box of a group contains any point, so the group
/// is between the least and the greatest weight that meets the region, or zero if it has gaps.
class EnsembleBounds {
 public:
  /// The boxes that meet a region.
  struct Selection {
    /// The sum of the weights of the boxes that contain the region.
    Rational constant;
    /// The indices of the other boxes, in increasing order.
    std::vector<std::uint32_t> partial_boxes;
  };

  EnsembleBounds(CellFunction function, const Region& extent);

  /// Returns a selection with all boxes, from which `select` can start for any region.
  [[nodiscard]] const Selection& all_boxes() const { return all_boxes_; }
  /// Returns the selection of `region`, given that of a region that contains it.
  [[nodiscard]] Selection select(const Selection& outer, const Region& region) const;
  /// Returns bounds on the region of `selection`, which are exact if it has no partial box.
  [[nodiscard]] ValueBounds compute_bounds(const Selection& selection) const;
  /// Adds to each cut inside `region` the share, by absolute weight, of the partial boxes that have
  /// a boundary there.
  void add_cut_scores(const Selection& selection, const Region& region, CutScores& scores) const;

 private:
  /// The hull of a side. These are contiguous, since `select` is limited by memory access.
  struct SideHull {
    std::uint32_t axis;
    CellRange range;
    /// The index of the side if it has several ranges, and otherwise `no_id`.
    std::uint32_t side;
  };
  struct BoxSummary {
    std::uint32_t first_hull = 0;
    std::uint32_t last_hull = 0;
    std::uint32_t group = 0;
    /// The position of the weight in the sorted order of all weights.
    std::uint32_t weight_rank = 0;
    double magnitude = 0;
  };
  enum class Overlap : std::uint8_t { none, partial, full };

  [[nodiscard]] std::span<const SideHull> get_hulls(std::uint32_t box) const;
  [[nodiscard]] std::span<const CellRange> get_ranges(const SideHull& hull) const;
  [[nodiscard]] Overlap classify_box(std::uint32_t box, const Region& region) const;
  [[nodiscard]] bool are_disjoint(std::uint32_t first, std::uint32_t second) const;
  void assign_groups(const Region& extent);

  CellFunction function_;
  std::vector<SideHull> hulls_;
  std::vector<BoxSummary> summaries_;
  /// For each group, whether its boxes cover all cells.
  std::vector<bool> is_complete_;
  Selection all_boxes_;
};

}  // namespace tractate::cells
