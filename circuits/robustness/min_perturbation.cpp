// Finds the smallest perturbation by bisection on its distance, with a SignSearch for each trial.

#include <algorithm>

#include <fmt/format.h>

#include <tractate/algebra/decimal.hpp>
#include <tractate/circuits/evaluation.hpp>
#include <tractate/circuits/operations/operations.hpp>
#include <tractate/circuits/robustness/robustness.hpp>
#include <tractate/circuits/robustness/sign_search.hpp>

namespace tractate {
namespace robustness {
namespace {

/// Cheap searches come first, so that both bounds are good if the deadline stops the last round.
constexpr std::array<std::size_t, 3> node_limits{30, 1000, SearchOptions::no_limit};
/// Bisection on the reals stops at a relative width of 2^-`distance_bits`.
constexpr long distance_bits = 72;
/// Beyond the radius 2^`max_radius_bits`, one search covers the entire domain.
constexpr long max_radius_bits = 64;
constexpr int max_trial_count = 400;
constexpr int max_undecided_count = 12;

/// What is known about the infimum of the distances of the states with another sign.
struct DistanceBounds {
  /// It is absent if the sign never changes.
  std::optional<Rational> lower = 0;
  /// A state with another sign, and the distance of its cell or of itself.
  std::optional<Evidence> state{};
  Distance upper{};
  /// Whether the bounds are equal, or agree to `distance_bits`.
  bool has_converged = false;
  /// Whether `upper.is_unattained` is proved to apply to the infimum.
  bool is_attainment_known = false;
};

/// The search for a step function, whose distance is that of a cell.
class CellBisection {
 public:
  CellBisection(const SignSearch& search, std::span<const Rational> scales)
      : search_(search), scales_(scales) {
    for (Variable v = 0; v < scales.size(); ++v) {
      for (std::uint32_t cell = 0; !scales[v].is_zero() && cell < get_axis(v).cell_count(); ++cell)
        levels_.push_back(measure_cell(v, cell));
    }
    std::ranges::sort(levels_);
    levels_.erase(std::ranges::unique(levels_).begin(), levels_.end());
    upper_ = levels_.size();
  }

  DistanceBounds run(const Deadline& deadline) {
    for (const std::size_t node_limit : node_limits) {
      narrow_bounds(node_limit, true, deadline);
      narrow_bounds(node_limit, false, deadline);
    }
    DistanceBounds bounds{std::nullopt, state_, {}, lower_ == upper_, true};
    if (lower_ < levels_.size()) bounds.lower = levels_[lower_].value;
    if (state_) bounds.upper = levels_[upper_];
    return bounds;
  }

 private:
  [[nodiscard]] const Axis& get_axis(Variable v) const { return search_.axes()[v]; }

  [[nodiscard]] Distance measure_cell(Variable v, std::uint32_t cell) const {
    Distance distance = get_axis(v).measure_distance(cell);
    distance.value /= scales_[v];
    return distance;
  }

  /// Returns a region that intersects exactly the cells within the distance `level`.
  [[nodiscard]] Region make_region(const Distance& level) const {
    Region region;
    for (Variable v = 0; v < scales_.size(); ++v) {
      const Axis& axis = get_axis(v);
      std::uint32_t first = axis.center_cell();
      std::uint32_t last = first;
      if (!scales_[v].is_zero()) {
        while (first > 0 && measure_cell(v, first - 1) <= level) --first;
        while (last + 1 < axis.cell_count() && measure_cell(v, last + 1) <= level) ++last;
      }
      region.push_back({axis.get_coordinate(axis.select_value(first)),
                        axis.get_coordinate(axis.select_value(last))});
    }
    return region;
  }

  /// Records `counterexample` as the best one, with each value as near the center as its cell
  /// allows.
  void record_counterexample(Evidence counterexample) {
    Distance distance;
    for (Variable v = 0; v < scales_.size(); ++v) {
      const std::uint32_t cell = get_axis(v).find_cell(counterexample.value(v));
      counterexample.observe(search_.function().variables(), v, get_axis(v).select_value(cell));
      if (!scales_[v].is_zero()) distance = std::max(distance, measure_cell(v, cell));
    }
    upper_ = std::ranges::lower_bound(levels_, distance) - levels_.begin();
    state_ = std::move(counterexample);
  }

  /// Bisects the levels between the bounds. After an undecided trial, it continues with the larger
  /// distances if `prefers_larger`, where counterexamples are easier to find, and otherwise with
  /// the smaller ones, where proofs are.
  void narrow_bounds(std::size_t node_limit, bool prefers_larger, const Deadline& deadline) {
    for (std::size_t low = lower_, high = upper_; low < high && !deadline.has_expired();) {
      const std::size_t middle = (low + high) / 2;
      const auto [verdict, counterexample] =
          search_.run(make_region(levels_[middle]), deadline, {.node_limit = node_limit});
      if (counterexample) {
        record_counterexample(*counterexample);
        high = upper_;
      } else if (verdict.holds()) {
        low = lower_ = middle + 1;
      } else if (prefers_larger) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
  }

  const SignSearch& search_;
  std::span<const Rational> scales_;
  /// The distinct distances of all cells, in increasing order.
  std::vector<Distance> levels_;
  /// The sign is proved constant within each level before `lower_`, and `state_` is at `upper_`.
  std::size_t lower_ = 0;
  std::size_t upper_ = 0;
  std::optional<Evidence> state_;
};

/// The search for any other function.
class RealBisection {
 public:
  RealBisection(const SignSearch& search, std::span<const Rational> scales)
      : search_(search), scales_(scales) {}

  DistanceBounds run(const Deadline& deadline) {
    // The smallest radius that is refuted or undecided.
    std::optional<Rational> ceiling = find_ceiling(deadline);
    if (!ceiling) return bounds_;
    Rational& lower = bounds_.lower.value();
    int undecided_count = 0;
    for (int i = 0; i < max_trial_count && !is_narrow(*ceiling) && !deadline.has_expired(); ++i) {
      const Rational radius = (lower + *ceiling) / 2;
      const Outcome outcome = try_region(search_.make_region(scales_, radius), deadline);
      if (outcome == Outcome::holds) {
        lower = radius;
      } else if (outcome == Outcome::refuted) {
        ceiling = bounds_.upper.value;
      } else {
        if (++undecided_count == max_undecided_count) break;
        ceiling = radius;
      }
    }
    bounds_.has_converged = bounds_.state && is_narrow(bounds_.upper.value);
    if (!bounds_.has_converged) return bounds_;
    // The states with another sign are a closed set if the function is continuous and not zero.
    bounds_.is_attainment_known =
        bounds_.upper.is_unattained || (search_.sign() != 0 && is_continuous());
    if (!bounds_.upper.is_unattained) try_exact_distance(deadline);
    return bounds_;
  }

 private:
  [[nodiscard]] bool is_narrow(const Rational& upper) const {
    return upper - bounds_.lower.value() <= ldexp(upper, -distance_bits);
  }

  [[nodiscard]] bool is_continuous() const {
    return std::ranges::none_of(
        search_.axes(), [](const Axis& axis) { return axis.is_real() && axis.cell_count() > 1; });
  }

  void record_counterexample(const Evidence& state) {
    Rational distance;
    bool is_in_center_cell = true;
    for (Variable v = 0; v < scales_.size(); ++v) {
      const Axis& axis = search_.axes()[v];
      is_in_center_cell &= axis.find_cell(state.value(v)) == axis.center_cell();
      if (!scales_[v].is_zero())
        distance = std::max(distance,
                            abs(axis.get_coordinate(state.value(v)) - axis.center()) / scales_[v]);
    }
    bounds_.state = state;
    // The function is analytic on a cell, so if it is nonzero there, it is so near every point.
    bounds_.upper =
        search_.sign() == 0 && is_in_center_cell ? Distance{0, true} : Distance{distance};
  }

  Outcome try_region(const Region& region, const Deadline& deadline) {
    const auto [verdict, counterexample] = search_.run(region, deadline.take_fraction(0.5));
    if (counterexample) record_counterexample(*counterexample);
    return verdict.outcome;
  }

  /// Returns a radius within which the sign is not proved constant, or nullopt if it never changes
  /// or the search cannot tell.
  std::optional<Rational> find_ceiling(const Deadline& deadline) {
    for (long exponent = 0; exponent <= max_radius_bits; exponent += std::max(1L, exponent / 8)) {
      const Rational radius = ldexp(Rational(1), exponent);
      if (try_region(search_.make_region(scales_, radius), deadline) != Outcome::holds)
        return bounds_.state ? bounds_.upper.value : radius;
      bounds_.lower = radius;
    }
    Region unbounded = search_.make_region(scales_);
    for (Range& range : unbounded) {
      if (!range.is_point()) range = {};
    }
    if (try_region(unbounded, deadline) == Outcome::holds)
      bounds_ = {.lower = std::nullopt, .has_converged = true, .is_attainment_known = true};
    return bounds_.state ? std::optional(bounds_.upper.value) : std::nullopt;
  }

  /// Returns the best state with each real coordinate moved to within `radius` of the center.
  [[nodiscard]] Evidence project_state(const Rational& radius) const {
    const Variables& variables = search_.function().variables();
    const Region region = search_.make_region(scales_, radius);
    Evidence state = bounds_.state.value();
    for (Variable v = 0; v < variables.size(); ++v) {
      if (variables.is_real(v)) state.observe(variables, v, region[v].clamp(state.value(v)));
    }
    return state;
  }

  /// Takes one secant step, which reaches the zero of a linear function, and asks Z3 to prove that
  /// the sign is constant at every smaller distance.
  void try_exact_distance(const Deadline& deadline) {
    const Rational lower = bounds_.lower.value();
    const Rational upper = bounds_.upper.value;
    const Number near_value = evaluate_at(search_.function(), project_state(lower));
    const Number far_value = evaluate_at(search_.function(), bounds_.state.value());
    if (!near_value.rational() || !far_value.rational()) return;
    if (near_value.sign() == search_.sign()) {
      const Rational fraction = *(near_value / (near_value - far_value)).rational();
      const Evidence root = project_state(lower + (upper - lower) * fraction);
      if (!evaluate_at(search_.function(), root).is_zero()) return;
      if (search_.sign() != 0) record_counterexample(root);
    }
    const Region region = search_.make_region(scales_, bounds_.upper.value);
    const Deadline short_deadline(std::min(1.0, deadline.remaining_seconds()));
    if (!search_.run(region, short_deadline, {.is_open = true}).verdict.holds()) return;
    bounds_.lower = bounds_.upper.value;
    bounds_.is_attainment_known = true;
  }

  const SignSearch& search_;
  std::span<const Rational> scales_;
  DistanceBounds bounds_;
};

DistanceBounds bound_distance(const SignSearch& search, std::span<const Rational> scales,
                              const Deadline& deadline) {
  if (!search.sign())
    throw Refusal("the function's value at the point cannot be distinguished from zero");
  return is_step_function(search.function()) ? CellBisection(search, scales).run(deadline)
                                             : RealBisection(search, scales).run(deadline);
}

/// Returns the infimum, or its enclosure. `bounds` must have converged.
Number get_distance(const DistanceBounds& bounds) {
  if (!bounds.lower) return Number::infinity();
  return *bounds.lower == bounds.upper.value
             ? Number(*bounds.lower)
             : Number::from_bounds(*bounds.lower, bounds.upper.value);
}

/// Returns the counterexample `state`, with the changes that it does not need reverted greedily.
Evidence revert_needless_changes(const SignSearch& search, Evidence state) {
  const Variables& variables = search.function().variables();
  const Region everywhere(variables.size());
  for (Variable v = 0; v < variables.size(); ++v) {
    if (state.value(v) == search.center().value(v)) continue;
    Evidence reverted = state;
    reverted.observe(variables, v, search.center().value(v));
    if (search.is_counterexample(reverted, everywhere)) state = std::move(reverted);
  }
  return state;
}

/// Returns `function` as a circuit on `free_variable` alone, with the others at `point`.
Circuit fix_other_variables(const Circuit& function, const Evidence& point,
                            Variable free_variable) {
  Variables remaining;
  remaining.declare(function.variables().name(free_variable),
                    function.variables().domain(free_variable));
  const LeafConstants get_constant = [&](NodeId leaf) -> std::optional<Number> {
    if (function.variable(leaf) == free_variable) return std::nullopt;
    return evaluate_leaf(function, leaf, point);
  };
  return rebind_variables(fold_constant_leaves(function, get_constant), remaining);
}

}  // namespace
}  // namespace robustness

Perturbation find_min_perturbation(const Circuit& function, const Evidence& point,
                                   std::span<const Rational> scales, const Deadline& deadline) {
  require_lengths(scales, function.variables(), "scale");
  const robustness::SignSearch search(function, point, deadline);
  const robustness::DistanceBounds bounds = robustness::bound_distance(search, scales, deadline);
  const bool is_optimal = bounds.has_converged && bounds.is_attainment_known;
  Perturbation result;
  if (!is_optimal) result.lower_bound = bounds.lower.value();
  if (!bounds.state) return result;
  const Evidence state =
      is_optimal ? robustness::revert_needless_changes(search, *bounds.state) : *bounds.state;
  result.distance = is_optimal ? robustness::get_distance(bounds) : bounds.upper.value;
  result.attained = !bounds.upper.is_unattained;
  result.state = state.to_named_values(function.variables());
  result.value = evaluate_at(search.function(), state);
  return result;
}

std::vector<Number> find_flip_distances(const Circuit& function, const Evidence& point,
                                        const Deadline& deadline) {
  const robustness::SignSearch search(function, point, deadline);
  const Variables& variables = function.variables();
  std::vector<Number> distances;
  for (Variable v = 0; v < variables.size(); ++v) {
    const Circuit section = robustness::fix_other_variables(search.function(), search.center(), v);
    const Evidence center(section.variables(), {{variables.name(v), search.center().value(v)}});
    const robustness::DistanceBounds bounds = robustness::bound_distance(
        robustness::SignSearch(section, center, deadline), std::array{Rational(1)}, deadline);
    if (!bounds.has_converged)
      throw Refusal(fmt::format("the distance along {} is at least {}, but {}",
                                quote(variables.name(v)), format_short(bounds.lower.value()),
                                deadline.has_expired() ? "the search exceeded `timeout`"
                                                       : "the sign beyond that is undecided"));
    distances.push_back(robustness::get_distance(bounds));
  }
  return distances;
}

}  // namespace tractate
