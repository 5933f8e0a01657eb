#include <tractate/circuits/calculus/cells/search.hpp>

#include <algorithm>

#include <tractate/base/progress.hpp>
#include <tractate/circuits/calculus/cells/cell_values.hpp>
#include <tractate/circuits/calculus/cells/ensemble_bounds.hpp>

namespace tractate::cells {
namespace {

constexpr long bound_precision = 64;
constexpr std::size_t max_search_bytes = std::size_t{1} << 29;
/// The memory of a region apart from its ranges, including that of its final mass.
constexpr std::size_t region_overhead_bytes = 500;
/// A selected region is split this many times over, which amortizes the scan of all boxes.
constexpr int split_depth = 2;
/// A batch splits at most this many regions, and at most a quarter of the open ones.
constexpr std::size_t max_batch_size = 1024;
/// A batch should take at most this fraction of the timeout.
constexpr double max_batch_time_fraction = 0.02;

ValueBounds multiply_bounds(const ValueBounds& a, const ValueBounds& b) {
  auto [lower, upper] = std::ranges::minmax(
      {a.lower * b.lower, a.lower * b.upper, a.upper * b.lower, a.upper * b.upper});
  return {std::move(lower), std::move(upper)};
}

ValueBounds raise_bounds(const ValueBounds& x, long exponent) {
  auto [lower, upper] = std::ranges::minmax({pow(x.lower, exponent), pow(x.upper, exponent)});
  if (exponent % 2 == 0 && x.lower.sign() < 0 && x.upper.sign() > 0) lower = 0;
  return {std::move(lower), std::move(upper)};
}

ValueBounds bound_sigmoid(const ValueBounds& x) {
  // The sigmoid of an argument beyond this has too long a fraction.
  const Rational limit = 500;
  return {
      x.lower < -limit ? 0 : enclose_sigmoid(std::min(x.lower, limit), bound_precision).lower(),
      x.upper > limit ? 1 : enclose_sigmoid(std::max(x.upper, -limit), bound_precision).upper()};
}

/// Returns bounds on `f` by interval arithmetic, given those on each of its circuits.
ValueBounds bound_formula(const Formula& f,
                          const std::function<ValueBounds(const Formula&)>& bound_circuit) {
  using Kind = Formula::Kind;
  if (f.kind() == Kind::circuit) return bound_circuit(f);
  if (f.kind() == Kind::constant) return {*f.number().rational(), *f.number().rational()};
  const std::span<const Formula> operands = f.operands();
  ValueBounds x = bound_formula(operands[0], bound_circuit);
  if (f.kind() == Kind::power) return raise_bounds(x, f.number().rational()->to_long().value());
  if (f.kind() == Kind::sigmoid) return bound_sigmoid(x);
  if (f.kind() == Kind::step)
    return {*apply_activation(f, x.lower).rational(), *apply_activation(f, x.upper).rational()};
  if (f.kind() == Kind::product && operands.size() == 2 &&
      operands[0].identity() == operands[1].identity())
    return raise_bounds(x, 2);
  for (const Formula& operand : operands.subspan(1)) {
    const ValueBounds y = bound_formula(operand, bound_circuit);
    x = f.kind() == Kind::sum ? ValueBounds{x.lower + y.lower, x.upper + y.upper}
                              : multiply_bounds(x, y);
  }
  return x;
}

class RegionSearch {
 public:
  RegionSearch(const Formula& f, const BoxSums& box_sums, const Partition& partition,
               const RegionMeasure& measure)
      : f_(f), measure_(measure), extent_(partition.get_extent()) {
    for (const auto& [identity, box_sum] : box_sums) {
      index_by_circuit_.emplace(identity, ensembles_.size());
      ensembles_.emplace_back(partition.restrict(*box_sum), extent_);
    }
    for (const CellRange range : extent_) scores_.emplace_back(range.last);
  }

  SearchResult run(const Deadline& deadline) {
    const std::size_t max_region_count =
        max_search_bytes / (region_overhead_bytes + extent_.size() * sizeof(CellRange));
    Progress progress("searching", 1000);
    split_region(extent_, select_boxes(extent_, nullptr), 0);
    measure_pending_regions();
    std::size_t batch_size = 1;
    while (!open_.empty() && !deadline.has_expired() &&
           open_.size() + constant_regions_.size() < max_region_count) {
      const Stopwatch stopwatch;
      for (std::size_t i = 0; i < batch_size && !open_.empty(); ++i) {
        std::ranges::pop_heap(open_, {}, &Node::priority);
        const Region region = std::move(open_.back().region);
        open_.pop_back();
        split_region(region, select_boxes(region, nullptr), split_depth);
      }
      measure_pending_regions();
      const bool is_slow =
          stopwatch.elapsed_seconds() > max_batch_time_fraction * deadline.timeout_seconds();
      batch_size =
          std::min({is_slow ? batch_size : 2 * batch_size, max_batch_size, 1 + open_.size() / 4});
      progress.set_position(static_cast<std::size_t>(
          std::min(1000.0, 1000 * deadline.elapsed_seconds() / deadline.timeout_seconds())));
    }
    return {open_.empty() ? sum_constant_regions() : bound_sum(), region_count_};
  }

 private:
  using Selections = std::vector<EnsembleBounds::Selection>;

  struct Node {
    Region region;
    ValueBounds bounds;
    /// The value of the function, if it is constant on the region.
    std::optional<Number> value{};
    Ball mass{};
    WideFloat priority{};
  };

  /// Returns each ensemble's selection for `region`. `outer` has those of a superset, or is null.
  [[nodiscard]] Selections select_boxes(const Region& region, const Selections* outer) const {
    Selections selections;
    for (std::size_t i = 0; i < ensembles_.size(); ++i)
      selections.push_back(
          ensembles_[i].select(outer ? (*outer)[i] : ensembles_[i].all_boxes(), region));
    return selections;
  }

  Node make_node(const Region& region, const Selections& selections) {
    std::vector<ValueBounds> bounds;
    for (const auto& [ensemble, selection] : std::views::zip(ensembles_, selections))
      bounds.push_back(ensemble.compute_bounds(selection));
    const auto bound_circuit = [&](const Formula& circuit) {
      return bounds[index_by_circuit_.at(circuit.identity())];
    };
    Node node{region, bound_formula(f_, bound_circuit)};
    if (node.bounds.lower == node.bounds.upper) {
      node.value = node.bounds.lower;
    } else if (std::ranges::all_of(bounds, [](const auto& x) { return x.lower == x.upper; })) {
      node.value = evaluator_.evaluate(f_, 1, [&](const Formula& circuit) {
        return std::vector<Number>{bound_circuit(circuit).lower};
      })[0];
    }
    return node;
  }

  /// Returns the axis and the cut with the highest score. Some box must be partial.
  std::pair<std::size_t, std::uint32_t> select_cut(const Region& region,
                                                   const Selections& selections) {
    for (const auto& [ensemble, selection] : std::views::zip(ensembles_, selections))
      ensemble.add_cut_scores(selection, region, scores_);
    std::pair<std::size_t, std::uint32_t> best_cut;
    double best_score = 0;
    for (std::size_t axis = 0; axis < region.size(); ++axis) {
      for (std::uint32_t cut = region[axis].first + 1; cut < region[axis].last; ++cut) {
        const double score = std::exchange(scores_[axis][cut], 0);
        if (score <= best_score) continue;
        best_score = score;
        best_cut = {axis, cut};
      }
    }
    return best_cut;
  }

  /// Splits `region` up to `depth` times over, and adds the parts to `pending_`.
  void split_region(const Region& region, const Selections& selections, int depth) {
    Node node = make_node(region, selections);
    if (node.value && node.value->is_zero()) return;
    if (node.value || depth == 0) return pending_.push_back(std::move(node));
    const auto [axis, cut] = select_cut(region, selections);
    for (const CellRange range : {CellRange{region[axis].first, cut}, {cut, region[axis].last}}) {
      node.region[axis] = range;
      split_region(node.region, select_boxes(node.region, &selections), depth - 1);
    }
  }

  void measure_pending_regions() {
    const std::vector<Region> regions(std::from_range,
                                      pending_ | std::views::transform(&Node::region));
    region_count_ += regions.size();
    std::vector<Ball> masses = measure_.enclose_masses(regions);
    for (auto&& [node, mass] : std::views::zip(pending_, masses)) {
      if (mass.is_zero()) continue;
      if (node.value) {
        add_product(constant_sum_, mass, node.value->enclose(bound_precision));
        constant_regions_.push_back(std::move(node.region));
        constant_values_.push_back(std::move(*node.value));
        continue;
      }
      node.priority =
          abs(mass.approximate()) * Number(node.bounds.upper - node.bounds.lower).approximate();
      node.mass = std::move(mass);
      open_.push_back(std::move(node));
      std::ranges::push_heap(open_, {}, &Node::priority);
    }
    pending_.clear();
  }

  Number sum_constant_regions() {
    std::vector<Number> masses = measure_.compute_masses(constant_regions_);
    if (std::optional<Number> exact = sum_exactly(masses, constant_values_)) return *exact;
    return Number::from_enclosure(
        [masses = std::move(masses), values = std::move(constant_values_)](long precision) {
          return enclose_sum(masses, values, precision);
        },
        true, Integrals::double_precision);
  }

  [[nodiscard]] Number bound_sum() const {
    Ball lower = constant_sum_;
    Ball upper = constant_sum_;
    for (const Node& node : open_) {
      add_product(lower, node.mass, Ball(node.bounds.lower, bound_precision));
      add_product(upper, node.mass, Ball(node.bounds.upper, bound_precision));
    }
    return Number::from_bounds(lower.lower(), upper.upper());
  }

  const Formula& f_;
  const RegionMeasure& measure_;
  Region extent_;
  std::vector<EnsembleBounds> ensembles_;
  std::map<const void*, std::size_t> index_by_circuit_;
  /// All zero between the calls of `select_cut`.
  CutScores scores_;
  CellEvaluator evaluator_{true};
  /// The regions that await their masses.
  std::vector<Node> pending_;
  /// A max-heap of the regions on which the function may vary.
  std::vector<Node> open_;
  // The regions on which the function is a nonzero constant, those constants, and their sum.
  std::vector<Region> constant_regions_;
  std::vector<Number> constant_values_;
  Ball constant_sum_;
  std::size_t region_count_ = 0;
};

}  // namespace

SearchResult search_regions(const Formula& f, const BoxSums& box_sums, const Partition& partition,
                            const RegionMeasure& measure, const Deadline& deadline) {
  return RegionSearch(f, box_sums, partition, measure).run(deadline);
}

}  // namespace tractate::cells
