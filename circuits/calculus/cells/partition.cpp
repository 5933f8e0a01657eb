#include <tractate/circuits/calculus/cells/partition.hpp>

#include <algorithm>

namespace tractate::cells {
namespace {

Axis make_axis(const Variables& variables, Variable v) {
  return {v,
          variables.is_real(v) ? variables.domain(v).range : Interval{0, variables.state_count(v)}};
}

/// Returns the number of cells of `axis` below `x`, which must not be inside a cell.
std::uint32_t count_cells_below(const Axis& axis, const Rational& x) {
  if (axis.domain.lower && x <= *axis.domain.lower) return 0;
  return static_cast<std::uint32_t>(std::ranges::lower_bound(axis.cuts, x) - axis.cuts.begin()) + 1;
}

std::vector<CellRange> to_cell_ranges(const Axis& axis, std::span<const Interval> intervals) {
  std::vector<CellRange> ranges;
  for (const auto& [lower, upper] : intervals) {
    const CellRange range{lower ? count_cells_below(axis, *lower) : 0,
                          upper ? count_cells_below(axis, *upper) : axis.cell_count()};
    if (range.first < range.last) ranges.push_back(range);
  }
  return ranges;
}

/// Adds the endpoints of `intervals` that are strictly inside the domain to the cuts of `axis`.
void add_cuts(Axis& axis, std::span<const Interval> intervals) {
  for (const Interval& interval : intervals) {
    for (const std::optional<Rational>& end : {interval.lower, interval.upper}) {
      if (end && axis.domain.contains(*end) && end != axis.domain.lower) axis.cuts.push_back(*end);
    }
  }
}

}  // namespace

Interval Axis::get_values(CellRange range) const {
  return {range.first == 0 ? domain.lower : cuts[range.first - 1],
          range.last == cell_count() ? domain.upper : cuts[range.last - 1]};
}

Partition::Partition(const Variables& variables, const BoxSums& box_sums, NamedState observed)
    : evidence(std::move(observed)),
      observed_(make_evidence(evidence, variables)),
      axis_by_variable_(variables.size(), no_id) {
  for (const BoxSum* box_sum : box_sums | std::views::values) {
    std::vector<bool> is_added(box_sum->sides.size());
    for (const BoxSum::Box& box : select_boxes(*box_sum)) {
      for (const std::uint32_t index : box.sides) {
        if (is_added[index]) continue;
        is_added[index] = true;
        const auto& [v, intervals] = box_sum->sides[index];
        if (axis_by_variable_[v] == no_id) {
          axis_by_variable_[v] = static_cast<std::uint32_t>(axes.size());
          axes.push_back(make_axis(variables, v));
        }
        add_cuts(axes[axis_by_variable_[v]], intervals);
      }
    }
  }
  for (Axis& axis : axes) {
    std::ranges::sort(axis.cuts);
    axis.cuts.erase(std::ranges::unique(axis.cuts).begin(), axis.cuts.end());
  }
}

Partition::Partition(const Variables& variables) : observed_(variables) {
  for (Variable v = 0; v < variables.size(); ++v) {
    axis_by_variable_.push_back(v);
    Axis& axis = axes.emplace_back(make_axis(variables, v));
    for (State s = 1; s < variables.state_count(v); ++s) axis.cuts.emplace_back(s);
  }
}

double Partition::count_cells() const {
  double count = 1;
  for (const Axis& axis : axes) count *= axis.cell_count();
  return count;
}

Region Partition::get_extent() const {
  Region extent;
  for (const Axis& axis : axes) extent.push_back({0, axis.cell_count()});
  return extent;
}

std::vector<Region> Partition::list_cells() const {
  std::vector<Region> regions(static_cast<std::size_t>(count_cells()), Region(axes.size()));
  for (std::size_t index = 0; index < regions.size(); ++index) {
    auto quotient = static_cast<std::uint32_t>(index);
    for (std::size_t i = axes.size(); i-- > 0; quotient /= axes[i].cell_count()) {
      const std::uint32_t cell = quotient % axes[i].cell_count();
      regions[index][i] = {cell, cell + 1};
    }
  }
  return regions;
}

std::vector<BoxSum::Box> Partition::select_boxes(const BoxSum& box_sum) const {
  std::vector<bool> is_violated;
  for (const auto& [v, intervals] : box_sum.sides) {
    const auto contains_value = [&](const Interval& x) { return x.contains(observed_.value(v)); };
    is_violated.push_back(observed_.is_observed(v) &&
                          std::ranges::none_of(intervals, contains_value));
  }
  std::vector<BoxSum::Box> boxes;
  for (const BoxSum::Box& box : box_sum.boxes) {
    if (std::ranges::any_of(box.sides, [&](std::uint32_t side) { return is_violated[side]; }))
      continue;
    std::erase_if(boxes.emplace_back(box).sides, [&](std::uint32_t side) {
      return observed_.is_observed(box_sum.sides[side].variable);
    });
  }
  return boxes;
}

CellFunction Partition::restrict(const BoxSum& box_sum) const {
  CellFunction function{{}, select_boxes(box_sum), box_sum.denominator};
  std::vector<std::uint32_t> new_indices(box_sum.sides.size(), no_id);
  for (BoxSum::Box& box : function.boxes) {
    for (std::uint32_t& index : box.sides) {
      if (new_indices[index] == no_id) {
        const std::uint32_t axis = axis_by_variable_[box_sum.sides[index].variable];
        new_indices[index] = static_cast<std::uint32_t>(function.sides.size());
        function.sides.push_back(
            {axis, to_cell_ranges(axes[axis], box_sum.sides[index].intervals)});
      }
      index = new_indices[index];
    }
  }
  std::erase_if(function.boxes, [&](const BoxSum::Box& box) {
    return std::ranges::any_of(
        box.sides, [&](std::uint32_t index) { return function.sides[index].ranges.empty(); });
  });
  return function;
}

}  // namespace tractate::cells
