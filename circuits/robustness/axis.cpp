#include <tractate/circuits/robustness/axis.hpp>

#include <algorithm>
#include <cmath>

namespace tractate::robustness {
namespace {

/// Returns the smallest number of `precision` that is at least `x`, or that exceeds `x` if
/// `is_strict`. Returns nullopt on overflow.
std::optional<Rational> round_up(const Rational& x, Precision precision, bool is_strict = false) {
  double value = round_input(x, precision);
  if (!std::isfinite(value)) return std::nullopt;
  if (const Rational nearest = Rational::from_double(value); is_strict ? nearest <= x : nearest < x)
    value = precision == Precision::binary64 ? std::nextafter(value, HUGE_VAL)
                                             : std::nextafter(static_cast<float>(value), HUGE_VALF);
  return std::isfinite(value) ? std::optional(Rational::from_double(value)) : std::nullopt;
}

std::optional<Rational> round_down(const Rational& x, Precision precision, bool is_strict = false) {
  return round_up(-x, precision, is_strict).transform(std::negate());
}

std::uint32_t count_below(std::span<const Rational> sorted, const Rational& x) {
  return static_cast<std::uint32_t>(std::ranges::lower_bound(sorted, x) - sorted.begin());
}

std::uint32_t count_at_most(std::span<const Rational> sorted, const Rational& x) {
  return static_cast<std::uint32_t>(std::ranges::upper_bound(sorted, x) - sorted.begin());
}

}  // namespace

std::vector<Axis> Axis::make_axes(const Circuit& circuit, const Evidence& point) {
  const Variables& variables = circuit.variables();
  std::vector<Axis> axes(variables.size());
  for (const NodeId node : circuit.nodes()) {
    if (circuit.kind(node) != NodeKind::piece) continue;
    const Interval& interval = circuit.piece(node).interval;
    for (const std::optional<Rational>& endpoint : {interval.lower, interval.upper}) {
      if (endpoint) axes[circuit.variable(node)].coordinates_.push_back(*endpoint);
    }
  }
  for (Variable v = 0; v < variables.size(); ++v) {
    Axis& axis = axes[v];
    const Interval range = variables.domain(v).range;
    if (variables.is_real(v)) {
      axis.domain_ = {range.lower, range.upper};
      std::erase_if(axis.coordinates_, [&](const Rational& x) {
        return !axis.domain_.contains(x) || x == range.lower;
      });
      std::ranges::sort(axis.coordinates_);
      axis.coordinates_.erase(std::ranges::unique(axis.coordinates_).begin(),
                              axis.coordinates_.end());
    } else {
      axis.order_states(variables, v);
    }
    const Rational value = point.is_observed(v) ? point.value(v)
                           : axis.is_real()     ? axis.domain_.clamp(0)
                                                : Rational(0);
    axis.center_ = axis.get_coordinate(value);
    axis.center_cell_ = axis.find_cell(value);
  }
  return axes;
}

void Axis::order_states(const Variables& variables, Variable v) {
  const Domain domain = variables.domain(v);
  states_.assign_range(std::views::iota(0, domain.state_count));
  const auto is_number = [&](State state) {
    return std::isfinite(parse_cell((*domain.labels)[state]).value);
  };
  const std::vector<Rational> values =
      domain.labels && std::ranges::all_of(states_, is_number)
          ? variables.get_numeric_values(v)
          : std::vector<Rational>(std::from_range, domain.values());
  std::ranges::stable_sort(states_, [&](State a, State b) { return values[a] < values[b]; });
  cell_by_state_.resize(states_.size());
  for (const State state : states_) {
    cell_by_state_[state] = static_cast<std::uint32_t>(coordinates_.size());
    coordinates_.push_back(values[state]);
  }
  domain_ = {coordinates_.front(), coordinates_.back()};
}

std::uint32_t Axis::find_cell(const Rational& value) const {
  return is_real() ? count_at_most(coordinates_, value) : cell_by_state_[value.to_long().value()];
}

Rational Axis::get_coordinate(const Rational& value) const {
  return is_real() ? value : coordinates_[find_cell(value)];
}

Range Axis::clip(const Range& range) const {
  return {range.lower ? domain_.clamp(*range.lower) : domain_.lower,
          range.upper ? domain_.clamp(*range.upper) : domain_.upper};
}

CellRange Axis::find_cells(const Range& range) const {
  CellRange cells{0, cell_count()};
  if (range.lower)
    cells.begin = is_real() ? find_cell(*range.lower) : count_below(coordinates_, *range.lower);
  if (range.upper) cells.end = count_at_most(coordinates_, *range.upper) + (is_real() ? 1 : 0);
  return cells;
}

CellRange Axis::find_cells(const Interval& interval) const {
  const auto find_boundary = [&](const Rational& x) {
    return domain_.upper && x > *domain_.upper ? cell_count() : find_cell(x);
  };
  return {interval.lower.transform(find_boundary).value_or(0),
          interval.upper.transform(find_boundary).value_or(cell_count())};
}

Distance Axis::measure_distance(std::uint32_t cell) const {
  if (cell == center_cell_) return {};
  if (!is_real()) return {abs(coordinates_[cell] - center_)};
  if (cell > center_cell_) return {coordinates_[cell - 1] - center_};
  return {center_ - coordinates_[cell], true};
}

Rational Axis::select_value(std::uint32_t cell, const Range& range) const {
  if (!is_real()) return states_[cell];
  const Range bounds = clip(range);
  const auto is_valid = [&](const std::optional<Rational>& x) {
    return x && bounds.contains(*x) && find_cell(*x) == cell;
  };
  Range closure;
  if (cell > 0) closure.lower = coordinates_[cell - 1];
  if (cell < coordinates_.size()) closure.upper = coordinates_[cell];
  const Rational nearest = bounds.clamp(closure.clamp(center_));
  // The upper endpoint is not in the cell.
  const bool is_excluded = nearest == closure.upper;
  if (nearest == center_ && !is_excluded) return center_;
  for (const Precision precision : {Precision::binary32, Precision::binary64}) {
    const std::optional<Rational> rounded = nearest > center_ && !is_excluded
                                                ? round_up(nearest, precision)
                                                : round_down(nearest, precision, is_excluded);
    if (is_valid(rounded)) return rounded.value();
  }
  return is_excluded ? (bounds.clamp(closure.clamp(nearest - 1)) + nearest) / 2 : nearest;
}

Range round_inwards(const Range& range, Precision precision) {
  if (!range.lower || !range.upper) return range;
  const Range rounded{round_up(*range.lower, precision), round_down(*range.upper, precision)};
  return rounded.lower && rounded.upper && rounded.lower <= rounded.upper ? rounded : range;
}

}  // namespace tractate::robustness
