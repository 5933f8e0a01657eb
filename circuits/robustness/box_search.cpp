// The weights are rounded down to 64-bit integers, so every bound is computed without rounding.
//
// A box with the weight c and the conditions l_1, ..., l_k, each 0 or 1, is bounded below by a sum
// of functions of one variable:
//
//   c < 0:  c l_1 ... l_k >= m_1 l_1 + ... + m_k l_k      if all m_i <= 0, and their sum is c;
//   c > 0:  c l_1 ... l_k >= m (l_1 + ... + l_k - k + 1)  if 0 <= m <= c.
//
// The sum of these bounds is minimized one variable at a time. Each node takes a few subgradient
// steps on the multipliers m, starting from those of its parent, and tries each minimizer as a
// counterexample.

#include <tractate/circuits/robustness/box_search.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace tractate::robustness {
namespace {

/// The sum of all scaled weights, each times its number of conditions plus 1, is about 2^this.
constexpr long total_weight_bits = 60;
constexpr int root_step_count = 40;
constexpr int node_step_count = 8;
/// A step is this multiple of Polyak's step size, and moves at most `max_step` of each weight.
constexpr double step_multiplier = 1.5;
constexpr double max_step = 0.5;

/// A condition that a region neither implies nor contradicts.
struct Condition {
  std::span<const std::uint32_t> boundaries;
  Variable variable;
  std::int64_t multiplier = 0;

  [[nodiscard]] bool contains(std::uint32_t cell) const {
    bool is_inside = false;
    for (const std::uint32_t boundary : boundaries) is_inside = is_inside != (boundary <= cell);
    return is_inside;
  }
  /// Returns whether some cells of `range` satisfy the condition and some do not.
  [[nodiscard]] bool divides(CellRange range) const {
    return std::ranges::any_of(boundaries, [&](std::uint32_t boundary) {
      return boundary > range.begin && boundary < range.end;
    });
  }
};

/// A box with at least two undecided conditions, which are consecutive in `Relaxation::conditions`.
struct OpenBox {
  std::int64_t weight;
  std::uint32_t condition_count;
};

/// The function on one region, with its separable lower bound.
struct Relaxation {
  std::vector<CellRange> region;
  std::vector<OpenBox> boxes{};
  std::vector<Condition> conditions{};
  /// The bound is `constant` plus, for each variable, the sum of its `increments` up to its cell.
  std::int64_t constant = 0;
  std::vector<std::int64_t> increments{};
};

class BoxSearch {
 public:
  BoxSearch(std::span<const CellRange> region, std::int64_t threshold, const CellVerifier& verify)
      : root_region_(region), threshold_(threshold), verify_(verify), cells_(region.size()) {
    // Each variable has a slot for the boundaries past its last cell.
    for (const auto [begin, end] : region) offsets_.push_back(offsets_.back() + end - begin + 1);
  }

  [[nodiscard]] Relaxation make_root() const {
    return {.region{std::from_range, root_region_},
            .increments = std::vector<std::int64_t>(offsets_.back())};
  }

  /// Adds a box to `node`. The multipliers of `conditions` must be in the bound of `node` already.
  void add_box(Relaxation& node, std::int64_t weight, std::span<const Condition> conditions) const;

  /// Returns whether the function is at least `threshold` on the region of `root`.
  Outcome run(Relaxation root, std::size_t node_limit, const Deadline& deadline);

 private:
  [[nodiscard]] std::size_t get_slot(Variable v, std::uint32_t cell) const {
    const auto [begin, end] = root_region_[v];
    return offsets_[v] + std::clamp(cell, begin, end) - begin;
  }

  void add_to_multiplier(Relaxation& node, Condition& condition, std::int64_t change) const {
    condition.multiplier += change;
    for (const std::uint32_t boundary : condition.boundaries) {
      node.increments[get_slot(condition.variable, boundary)] += change;
      change = -change;
    }
  }

  std::int64_t minimize_bound(const Relaxation& node);
  std::pair<std::int64_t, double> measure_gap(const Relaxation& node);
  void take_step(Relaxation& node, double step) const;
  Outcome tighten_bound(Relaxation& node, int step_count);
  [[nodiscard]] std::pair<Variable, std::uint32_t> select_split(const Relaxation& node) const;
  [[nodiscard]] Relaxation make_child(const Relaxation& parent, Variable v, CellRange range) const;

  std::span<const CellRange> root_region_;
  std::int64_t threshold_;
  const CellVerifier& verify_;
  std::vector<std::size_t> offsets_{0};
  /// The minimizer of the latest bound, and the number of false conditions of each box there.
  std::vector<std::uint32_t> cells_;
  std::vector<std::uint32_t> false_counts_;
};

void BoxSearch::add_box(Relaxation& node, std::int64_t weight,
                        std::span<const Condition> conditions) const {
  // A decided condition is constant on the region, so its term stays in `increments` unchanged, and
  // is compensated in `constant`.
  const std::size_t first = node.conditions.size();
  bool is_disjoint = false;
  std::int64_t open_total = 0;
  for (const Condition& condition : conditions) {
    const CellRange range = node.region[condition.variable];
    if (condition.divides(range)) {
      node.conditions.push_back(condition);
      open_total += condition.multiplier;
    } else if (!condition.contains(range.begin)) {
      is_disjoint = true;
      if (weight > 0) node.constant += condition.multiplier;
    } else if (weight < 0) {
      node.constant -= condition.multiplier;
    }
  }
  const std::span open = std::span(node.conditions).subspan(first);
  const std::int64_t multiplier = conditions.empty() ? 0 : conditions[0].multiplier;
  if (!is_disjoint && open.size() > 1) {
    if (weight < 0 && open_total != weight) add_to_multiplier(node, open[0], weight - open_total);
    node.boxes.push_back({weight, static_cast<std::uint32_t>(open.size())});
    return;
  }
  // The box is zero, constant or univariate, so it replaces its own bound.
  if (weight > 0) node.constant += multiplier * (std::ssize(open) - 1);
  for (Condition& condition : open)
    add_to_multiplier(node, condition, (is_disjoint ? 0 : weight) - condition.multiplier);
  if (open.empty() && !is_disjoint) node.constant += weight;
  node.conditions.resize(first);
}

/// Returns the minimum of the bound, and stores its minimizer in `cells_`.
std::int64_t BoxSearch::minimize_bound(const Relaxation& node) {
  std::int64_t bound = node.constant;
  for (Variable v = 0; v < cells_.size(); ++v) {
    const auto [begin, end] = node.region[v];
    const std::span increments = std::span(node.increments).subspan(offsets_[v]);
    const std::uint32_t origin = root_region_[v].begin;
    std::int64_t value = 0;
    std::int64_t minimum = std::numeric_limits<std::int64_t>::max();
    for (std::uint32_t cell = origin; cell < end; ++cell) {
      value += increments[cell - origin];
      if (cell >= begin && value < minimum) std::tie(minimum, cells_[v]) = std::pair(value, cell);
    }
    bound += minimum;
  }
  return bound;
}

/// Returns the function minus its bound at `cells_`, and the squared norm of the subgradient in the
/// metric that scales each box by its weight.
std::pair<std::int64_t, double> BoxSearch::measure_gap(const Relaxation& node) {
  std::int64_t gap = 0;
  double norm = 0;
  false_counts_.clear();
  const Condition* next = node.conditions.data();
  for (const auto [weight, count] : node.boxes) {
    std::uint32_t false_count = 0;
    std::int64_t bound = weight > 0 ? next->multiplier * (1 - std::int64_t{count}) : 0;
    for (const Condition& condition : std::span(next, count)) {
      const bool holds = condition.contains(cells_[condition.variable]);
      false_count += holds ? 0 : 1;
      bound += holds ? condition.multiplier : 0;
    }
    next += count;
    const std::int64_t box_gap = (false_count == 0 ? weight : 0) - bound;
    gap += box_gap;
    // A count of 1 leaves a positive box unchanged, and a count of 0 a negative one.
    false_counts_.push_back(box_gap != 0 ? false_count : weight > 0 ? 1 : 0);
    if (box_gap == 0) continue;
    const double subgradient_entry = 1 - static_cast<double>(false_count);
    norm += weight > 0 ? static_cast<double>(weight) * subgradient_entry * subgradient_entry
                       : -static_cast<double>(weight);
  }
  return {gap, norm};
}

/// Raises the bound at `cells_`, by moving each multiplier by about `step` times its box's weight.
void BoxSearch::take_step(Relaxation& node, double step) const {
  Condition* next = node.conditions.data();
  for (const auto [box, false_count] : std::views::zip(node.boxes, false_counts_)) {
    const std::span conditions(next, box.condition_count);
    next += box.condition_count;
    if (false_count == (box.weight > 0 ? 1 : 0)) continue;
    const auto amount = static_cast<std::int64_t>(step * static_cast<double>(box.weight));
    if (box.weight > 0) {
      const std::int64_t multiplier = conditions[0].multiplier;
      const std::int64_t change = std::clamp(amount * (1 - std::int64_t{false_count}), -multiplier,
                                             box.weight - multiplier);
      for (Condition& condition : conditions) add_to_multiplier(node, condition, change);
      node.constant -= change * (std::ssize(conditions) - 1);
      continue;
    }
    std::int64_t released = 0;
    for (Condition& condition : conditions) {
      if (condition.multiplier == 0 || !condition.contains(cells_[condition.variable])) continue;
      const std::int64_t part = std::max(amount, condition.multiplier);
      add_to_multiplier(node, condition, -part);
      released += part;
    }
    std::int64_t recipient_count = false_count;
    for (Condition& condition : conditions) {
      if (condition.contains(cells_[condition.variable])) continue;
      const std::int64_t part = released / recipient_count--;
      add_to_multiplier(node, condition, part);
      released -= part;
    }
  }
}

Outcome BoxSearch::tighten_bound(Relaxation& node, int step_count) {
  for (int i = 0;; ++i) {
    const std::int64_t bound = minimize_bound(node);
    if (bound >= threshold_) return Outcome::holds;
    if (i == step_count) return Outcome::undecided;
    const auto [gap, norm] = measure_gap(node);
    if (bound + gap < threshold_) return verify_(cells_) ? Outcome::refuted : Outcome::undecided;
    take_step(node,
              std::min(max_step, step_multiplier * static_cast<double>(threshold_ - bound) / norm));
  }
}

/// Returns the variable that divides the most weight, and the weighted median of its boundaries.
std::pair<Variable, std::uint32_t> BoxSearch::select_split(const Relaxation& node) const {
  std::vector<double> slot_weights(offsets_.back());
  std::vector<double> totals(cells_.size());
  const Condition* next = node.conditions.data();
  for (const auto [weight, count] : node.boxes) {
    const double magnitude = 1 + std::abs(static_cast<double>(weight));
    for (const auto& [boundaries, v, multiplier] : std::span(next, count)) {
      for (const std::uint32_t boundary : boundaries) {
        if (boundary <= node.region[v].begin || boundary >= node.region[v].end) continue;
        slot_weights[get_slot(v, boundary)] += magnitude;
        totals[v] += magnitude;
      }
    }
    next += count;
  }
  const auto v = static_cast<Variable>(std::ranges::max_element(totals) - totals.begin());
  std::uint32_t boundary = node.region[v].begin;
  for (double sum = 0; sum < totals[v] / 2 && boundary + 1 < node.region[v].end;)
    sum += slot_weights[get_slot(v, ++boundary)];
  return {v, boundary};
}

Relaxation BoxSearch::make_child(const Relaxation& parent, Variable v, CellRange range) const {
  Relaxation child{
      .region = parent.region, .constant = parent.constant, .increments = parent.increments};
  child.region[v] = range;
  child.boxes.reserve(parent.boxes.size());
  child.conditions.reserve(parent.conditions.size());
  const Condition* next = parent.conditions.data();
  for (const auto [weight, count] : parent.boxes) {
    add_box(child, weight, {next, count});
    next += count;
  }
  return child;
}

Outcome BoxSearch::run(Relaxation root, std::size_t node_limit, const Deadline& deadline) {
  Outcome outcome = Outcome::holds;
  std::vector<Relaxation> pending;
  pending.push_back(std::move(root));
  for (std::size_t node_count = 0; !pending.empty(); ++node_count) {
    if (node_count == node_limit || deadline.has_expired()) return Outcome::undecided;
    Relaxation node = std::move(pending.back());
    pending.pop_back();
    const Outcome local = tighten_bound(node, node_count == 0 ? root_step_count : node_step_count);
    if (local == Outcome::refuted) return local;
    if (local == Outcome::holds) continue;
    if (node.boxes.empty()) {  // Only the rounding of the weights prevents a decision.
      outcome = Outcome::undecided;
      continue;
    }
    const auto [v, boundary] = select_split(node);
    std::array<CellRange, 2> halves{
        {{node.region[v].begin, boundary}, {boundary, node.region[v].end}}};
    if (cells_[v] < boundary) std::swap(halves[0], halves[1]);
    for (const CellRange half : halves) pending.push_back(make_child(node, v, half));
  }
  return outcome;
}

}  // namespace

Outcome search_boxes(std::span<const WeightedBox> boxes, std::span<const CellRange> region,
                     const SignClaim& claim, const CellVerifier& verify, std::size_t node_limit,
                     const Deadline& deadline) {
  const auto intersects = [&](const CellSet& set) {
    const Condition condition{set.boundaries, set.variable};
    return condition.contains(region[set.variable].begin) ||
           condition.divides(region[set.variable]);
  };
  std::vector<const WeightedBox*> near_boxes;
  Rational total = claim.margin;
  for (const WeightedBox& box : boxes) {
    if (!std::ranges::all_of(box.conditions, intersects)) continue;
    near_boxes.push_back(&box);
    total += abs(box.weight) * (box.conditions.size() + 1);
  }
  const long exponent = total_weight_bits - total.numerator().bits() + total.denominator().bits();
  const auto round_down = [&](const Rational& x) {
    return ldexp(x, exponent).floor().to_long().value();
  };
  BoxSearch search(region, (claim.is_strict ? 1 : 0) - round_down(claim.margin), verify);
  Relaxation root = search.make_root();
  std::vector<Condition> conditions;
  for (const WeightedBox* box : near_boxes) {
    conditions.clear();
    for (const CellSet& set : box->conditions) conditions.push_back({set.boundaries, set.variable});
    if (const std::int64_t weight = round_down(box->weight * claim.sign); weight != 0)
      search.add_box(root, weight, conditions);
  }
  return search.run(std::move(root), node_limit, deadline);
}

}  // namespace tractate::robustness
