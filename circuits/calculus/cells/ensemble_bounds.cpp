#include <tractate/circuits/calculus/cells/ensemble_bounds.hpp>

#include <algorithm>

#include <tractate/base/interrupt.hpp>

namespace tractate::cells {
namespace {

/// Finding a group takes time quadratic in its size.
constexpr std::uint32_t max_group_size = 1024;

bool overlaps(CellRange a, CellRange b) { return a.first < b.last && b.first < a.last; }

void add_integer(Rational& total, const Rational& term) {
  fmpz_add(&total.raw()->num, &total.raw()->num, &term.raw()->num);
}

}  // namespace

EnsembleBounds::EnsembleBounds(CellFunction function, const Region& extent)
    : function_(std::move(function)) {
  for (const auto& [sides, weight] : function_.boxes) {
    all_boxes_.partial_boxes.push_back(static_cast<std::uint32_t>(summaries_.size()));
    BoxSummary& summary = summaries_.emplace_back();
    // The clamp keeps every score positive and finite.
    summary.magnitude =
        std::clamp((abs(weight) / function_.denominator).to_double(), 1e-100, 1e100);
    summary.first_hull = static_cast<std::uint32_t>(hulls_.size());
    for (const std::uint32_t side : sides) {
      const auto& [axis, ranges] = function_.sides[side];
      hulls_.push_back(
          {axis, {ranges.front().first, ranges.back().last}, ranges.size() > 1 ? side : no_id});
    }
    summary.last_hull = static_cast<std::uint32_t>(hulls_.size());
  }
  std::vector<std::uint32_t> order = all_boxes_.partial_boxes;
  std::ranges::sort(order, {},
                    [&](std::uint32_t box) -> auto& { return function_.boxes[box].weight; });
  for (std::uint32_t rank = 0; rank < order.size(); ++rank)
    summaries_[order[rank]].weight_rank = rank;
  assign_groups(extent);
}

std::span<const EnsembleBounds::SideHull> EnsembleBounds::get_hulls(std::uint32_t box) const {
  return {hulls_.data() + summaries_[box].first_hull, hulls_.data() + summaries_[box].last_hull};
}

std::span<const CellRange> EnsembleBounds::get_ranges(const SideHull& hull) const {
  return hull.side == no_id ? std::span(&hull.range, 1) : function_.sides[hull.side].ranges;
}

bool EnsembleBounds::are_disjoint(std::uint32_t first, std::uint32_t second) const {
  for (const SideHull& a : get_hulls(first)) {
    for (const SideHull& b : get_hulls(second)) {
      const auto meets_b = [&](CellRange x) {
        return std::ranges::any_of(get_ranges(b), [&](CellRange y) { return overlaps(x, y); });
      };
      if (a.axis == b.axis && std::ranges::none_of(get_ranges(a), meets_b)) return true;
    }
  }
  return false;
}

void EnsembleBounds::assign_groups(const Region& extent) {
  for (std::uint32_t first = 0, box = 0; box < summaries_.size(); first = box) {
    check_interrupt();
    const auto is_disjoint = [&](std::uint32_t member) { return are_disjoint(member, box); };
    Rational covered_fraction;
    for (; box < summaries_.size() && box - first < max_group_size &&
           std::ranges::all_of(std::views::iota(first, box), is_disjoint);
         ++box) {
      summaries_[box].group = static_cast<std::uint32_t>(is_complete_.size());
      Rational fraction = 1;
      for (const SideHull& hull : get_hulls(box)) {
        long cell_count = 0;
        for (const CellRange range : get_ranges(hull)) cell_count += range.last - range.first;
        fraction *= Rational(cell_count, extent[hull.axis].last);
      }
      covered_fraction += fraction;
    }
    is_complete_.push_back(covered_fraction.is_one());
  }
}

EnsembleBounds::Overlap EnsembleBounds::classify_box(std::uint32_t box,
                                                     const Region& region) const {
  Overlap overlap = Overlap::full;
  for (const SideHull& hull : get_hulls(box)) {
    const CellRange cells = region[hull.axis];
    if (!overlaps(hull.range, cells)) return Overlap::none;
    const std::span<const CellRange> ranges = get_ranges(hull);
    const auto range =
        std::ranges::find_if(ranges, [&](CellRange x) { return overlaps(x, cells); });
    if (range == ranges.end()) return Overlap::none;
    if (range->first > cells.first || range->last < cells.last) overlap = Overlap::partial;
  }
  return overlap;
}

EnsembleBounds::Selection EnsembleBounds::select(const Selection& outer,
                                                 const Region& region) const {
  Selection selection{outer.constant, {}};
  for (const std::uint32_t box : outer.partial_boxes) {
    const Overlap overlap = classify_box(box, region);
    if (overlap == Overlap::partial) selection.partial_boxes.push_back(box);
    if (overlap == Overlap::full) add_integer(selection.constant, function_.boxes[box].weight);
  }
  return selection;
}

ValueBounds EnsembleBounds::compute_bounds(const Selection& selection) const {
  ValueBounds bounds{selection.constant, selection.constant};
  const auto is_same_group = [&](std::uint32_t a, std::uint32_t b) {
    return summaries_[a].group == summaries_[b].group;
  };
  for (const auto group : std::views::chunk_by(selection.partial_boxes, is_same_group)) {
    const auto [min_box, max_box] = std::ranges::minmax(
        group, {}, [&](std::uint32_t box) { return summaries_[box].weight_rank; });
    const bool is_complete = is_complete_[summaries_[min_box].group];
    const Rational& min_weight = function_.boxes[min_box].weight;
    const Rational& max_weight = function_.boxes[max_box].weight;
    if (is_complete || min_weight.sign() < 0) add_integer(bounds.lower, min_weight);
    if (is_complete || max_weight.sign() > 0) add_integer(bounds.upper, max_weight);
  }
  return {bounds.lower / function_.denominator, bounds.upper / function_.denominator};
}

void EnsembleBounds::add_cut_scores(const Selection& selection, const Region& region,
                                    CutScores& scores) const {
  double total_magnitude = 0;
  for (const std::uint32_t box : selection.partial_boxes)
    total_magnitude += summaries_[box].magnitude;
  for (const std::uint32_t box : selection.partial_boxes) {
    const double share = summaries_[box].magnitude / total_magnitude;
    for (const SideHull& hull : get_hulls(box)) {
      const CellRange cells = region[hull.axis];
      for (const CellRange range : get_ranges(hull)) {
        for (const std::uint32_t cut : {range.first, range.last}) {
          if (cells.first < cut && cut < cells.last) scores[hull.axis][cut] += share;
        }
      }
    }
  }
}

}  // namespace tractate::cells
