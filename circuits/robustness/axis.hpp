#pragma once

// The geometry of a robustness query: the values of each variable, ordered along a line.

#include <tractate/circuits/circuit.hpp>
#include <tractate/circuits/models/input_rounding.hpp>

namespace tractate::robustness {

/// The closed interval [`lower`, `upper`]. An absent endpoint is infinite.
struct Range {
  std::optional<Rational> lower{};
  std::optional<Rational> upper{};

  [[nodiscard]] bool is_point() const { return lower && lower == upper; }
  [[nodiscard]] bool contains(const Rational& x) const {
    return (!lower || *lower <= x) && (!upper || x <= *upper);
  }
  /// Returns the value in this range that is nearest to `x`.
  [[nodiscard]] Rational clamp(const Rational& x) const {
    return lower && x < *lower ? *lower : upper && x > *upper ? *upper : x;
  }
};

/// The indices from `begin` up to but excluding `end`.
struct CellRange {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
};

/// The infimum of the distances from a point to a set.
struct Distance {
  Rational value{};
  /// Whether no element of the set is at that distance.
  bool is_unattained = false;

  friend auto operator<=>(const Distance&, const Distance&) = default;
};

/// The domain of one variable, divided into cells in increasing order of their coordinates.
///
/// A discrete variable has one cell for each state. Its coordinate is its label if all labels are
/// numbers, and otherwise its index. A real variable is its own coordinate, and its cells are the
/// half-open intervals between the endpoints of its pieces.
class Axis {
 public:
  /// Returns the axis of each variable of `circuit`, centered at `point`. A variable that `point`
  /// does not observe is centered at an arbitrary value.
  [[nodiscard]] static std::vector<Axis> make_axes(const Circuit& circuit, const Evidence& point);

  [[nodiscard]] bool is_real() const { return states_.empty(); }
  [[nodiscard]] const Rational& center() const { return center_; }
  [[nodiscard]] std::uint32_t center_cell() const { return center_cell_; }
  [[nodiscard]] std::uint32_t cell_count() const {
    return static_cast<std::uint32_t>(is_real() ? coordinates_.size() + 1 : states_.size());
  }
  /// Returns the state of `cell`. The variable must be discrete.
  [[nodiscard]] State get_state(std::uint32_t cell) const { return states_[cell]; }
  /// Returns the cell of `value`, which is a state index or a real number, as in an Evidence.
  [[nodiscard]] std::uint32_t find_cell(const Rational& value) const;
  /// Returns the coordinate of `value`, which is a state index or a real number.
  [[nodiscard]] Rational get_coordinate(const Rational& value) const;

  /// Returns the intersection of `range` with the hull of the domain.
  [[nodiscard]] Range clip(const Range& range) const;
  /// Returns the cells that intersect `range`, which must intersect the domain.
  [[nodiscard]] CellRange find_cells(const Range& range) const;
  /// Returns the cells within `interval`, which must be that of a piece of this variable.
  [[nodiscard]] CellRange find_cells(const Interval& interval) const;
  /// Returns the distance from the center to `cell`.
  [[nodiscard]] Distance measure_distance(std::uint32_t cell) const;
  /// Returns a value in both `cell` and `range`, as a state index or a real number. It is the
  /// center if possible, and otherwise the nearest binary32 or binary64 number if there is one.
  [[nodiscard]] Rational select_value(std::uint32_t cell, const Range& range = {}) const;

 private:
  void order_states(const Variables& variables, Variable v);

  Range domain_;
  /// The coordinate of each discrete cell, or the lower endpoint of each real cell but the first.
  std::vector<Rational> coordinates_;
  std::vector<State> states_;
  std::vector<std::uint32_t> cell_by_state_;
  Rational center_;
  std::uint32_t center_cell_ = 0;
};

/// Returns `range` with its endpoints rounded inwards to numbers of `precision`, or unchanged if it
/// is unbounded or contains none.
[[nodiscard]] Range round_inwards(const Range& range, Precision precision);

}  // namespace tractate::robustness
