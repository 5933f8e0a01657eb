// MAP queries on compact circuits. Floating point proposes states, and only enclosures and
// relaxations compare and prune them.

#include <tractate/circuits/calculus/map_search.hpp>

#include <queue>

#include <tractate/algebra/bounds.hpp>
#include <tractate/base/progress.hpp>
#include <tractate/circuits/builder.hpp>
#include <tractate/circuits/calculus/approximation.hpp>
#include <tractate/circuits/queries/map/local_search.hpp>

namespace tractate {
namespace {

/// Up to this many completions are enumerated in one pass.
constexpr double max_enumerated_completion_count = 4096;
/// The fraction of the remaining time that one ascent, or the branch and bound, may take.
constexpr double stage_time_fraction = 0.25;

/// Returns an enclosure of `x`, from a pass in doubles if that is accurate enough.
Ball enclose_coarsely(const Number& x) {
  constexpr long min_accurate_bits = 16;
  const Ball ball = x.enclose(Integrals::double_precision);
  return ball.accurate_bits() >= min_accurate_bits ? ball : x.enclose_accurately(min_accurate_bits);
}

/// Returns an upper bound on `probability`, which may be a density.
Rational bound_above(const Ball& probability) {
  const std::optional<Rational> upper = compute_bounds(probability).upper;
  if (!upper) throw Refusal("the bound on a conditional probability exceeds the limit of 2^(2^20)");
  return *upper;
}

/// The best state so far, and a bound on the states that could not be compared with it.
class Incumbent {
 public:
  explicit Incumbent(Number evidence_mass) : evidence_mass_(std::move(evidence_mass)) {}

  /// Returns a lower bound on the conditional probability of the best state.
  [[nodiscard]] const Rational& get_lower_bound() const { return lower_bound_; }
  [[nodiscard]] const Number& get_evidence_mass() const { return evidence_mass_; }
  /// Returns the discrete values of the best state, which must exist.
  [[nodiscard]] std::span<const State> get_states() const { return state_.value().states(); }
  [[nodiscard]] bool has_state(const Evidence& state) const {
    return state_ && std::ranges::equal(state_->states(), state.states());
  }

  /// Considers `state`, at which the circuit has `value`.
  void add_state(const Evidence& state, const Number& value) {
    if (state_ && !is_improvement(value)) return;
    state_ = state;
    value_ = value;
    const Ball probability = (value / evidence_mass_).enclose(Integrals::double_precision);
    lower_bound_ = compute_bounds(probability).lower.value_or(0);
  }
  /// Records that states with conditional probabilities up to `bound` remain unexplored.
  void add_unexplored(const Rational& bound) { unexplored_ = std::max(unexplored_, bound); }

  /// Returns the result. `max_probability` bounds every state, if it is given.
  [[nodiscard]] MapResult to_result(const std::optional<Rational>& max_probability) const {
    MapResult result{state_.value(), value_ / evidence_mass_, std::nullopt};
    if (unexplored_.is_zero() || unexplored_ <= lower_bound_) return result;
    const Rational bound = std::max(unexplored_, bound_probability(value_));
    result.upper_bound = std::min(bound, max_probability.value_or(bound));
    return result;
  }

 private:
  [[nodiscard]] Rational bound_probability(const Number& value) const {
    return bound_above(enclose_coarsely(value / evidence_mass_));
  }

  /// Returns whether `value` is proved higher than the best. If enclosures cannot order the two,
  /// as for a tie, `value` counts as unexplored.
  bool is_improvement(const Number& value) {
    const Number difference = value - value_;
    for (const long precision : {Integrals::double_precision, Integrals::double_double_precision}) {
      if (const std::optional<int> sign = difference.enclose(precision).sign()) return *sign > 0;
    }
    add_unexplored(bound_probability(value));
    return false;
  }

  Number evidence_mass_;
  std::optional<Evidence> state_;
  Number value_;
  Rational lower_bound_;
  Rational unexplored_;
};

/// Returns the number of completions of `given`, which is infinite if a real variable is free.
double count_completions(const Variables& variables, const Evidence& given) {
  double count = 1;
  for (Variable v = 0; v < variables.size(); ++v) {
    if (!given.is_observed(v)) count *= variables.is_real(v) ? HUGE_VAL : variables.state_count(v);
  }
  return count;
}

/// Returns whether `p` is a compact circuit with real variables, and so many edges that the search
/// of its unfolded form, which subdivides intervals in exact arithmetic, would make no progress.
bool is_slow_to_subdivide(const Formula& p) {
  constexpr double max_subdivided_size = 1e4;
  return p.compact() && p.compact()->is_nonnegative() &&
         p.circuit_variables().has_real_variable() &&
         p.compact()->estimate_unfolded_size() > max_subdivided_size;
}

MapResult enumerate_completions(QueryPlanner& planner, const Formula& p, const NamedState& given) {
  const Variables& variables = p.circuit_variables();
  CircuitBuilder builder(variables);
  std::vector<Evidence> states{make_evidence(given, variables)};
  std::vector<NodeId> indicators{builder.add_product({})};
  for (Variable v = 0; v < variables.size(); ++v) {
    if (states[0].is_observed(v)) continue;
    const std::vector<NodeId> prefixes = std::exchange(indicators, {});
    const std::vector<Evidence> prefix_states = std::exchange(states, {});
    for (State s = 0; s < variables.state_count(v); ++s) {
      const NodeId last = builder.add_indicator(v, s);
      for (std::size_t i = 0; i < prefixes.size(); ++i) {
        indicators.push_back(builder.add_product({prefixes[i], last}));
        states.emplace_back(prefix_states[i]).set_state(v, s);
      }
    }
  }
  Incumbent incumbent(planner.positive_sum(p, given));
  const std::vector<Number> values = planner.sum_each(p, builder, indicators, given);
  // The highest value goes first, so that no tie between lower values is examined.
  const auto approximate = [](const Number& x) {
    return x.enclose(Integrals::double_precision).approximate();
  };
  const std::size_t best =
      std::ranges::max_element(values, std::less(), approximate) - values.begin();
  incumbent.add_state(states[best], values[best]);
  for (std::size_t i = 0; i < states.size(); ++i) {
    if (i != best) incumbent.add_state(states[i], values[i]);
  }
  return incumbent.to_result(1);
}

/// Best-first branch and bound. Each branch gives one variable its most promising state, or
/// excludes that state.
class CompactMapSearch {
 public:
  CompactMapSearch(QueryPlanner& planner, const Formula& p, const NamedState& given)
      : options_(planner.options()),
        p_(planner, p),
        given_(make_evidence(given, p_.variables())),
        has_free_real_(std::ranges::any_of(
            std::views::iota(0U, p_.variables().size()),
            [&](Variable v) { return p_.variables().is_real(v) && !given_.is_observed(v); })),
        incumbent_(planner.positive_sum(p_.formula(), given)),
        inverse_evidence_(enclose_coarsely(p_.mass() / incumbent_.get_evidence_mass())),
        local_search_(p_.model(), given_),
        relaxation_(p_.approximator()->make_relaxation(given_)) {}

  MapResult run(const Deadline& query_deadline) && {
    Progress progress("searching for the MAP state", 1000);
    find_first_incumbent(query_deadline);
    const Deadline deadline = query_deadline.take_fraction(stage_time_fraction);
    nodes_.emplace_back();
    add_node(relax_last_node(), deadline);
    while (!open_nodes_.empty() && !can_prune(open_nodes_.top().bound) && !deadline.has_expired()) {
      const OpenNode parent = open_nodes_.top();
      open_nodes_.pop();
      for (const bool is_negated : {true, false}) {
        nodes_.push_back({parent.index, {parent.variable, parent.state, is_negated}});
        MapRelaxation::Result result = relax_last_node();
        result.bound = std::min(result.bound, parent.bound);
        add_node(result, deadline);
      }
      progress.set_position(static_cast<std::size_t>(
          1000 * std::min(1.0, deadline.elapsed_seconds() / deadline.timeout_seconds())));
    }
    if (!open_nodes_.empty()) incumbent_.add_unexplored(to_conditional(open_nodes_.top().bound));
    return incumbent_.to_result(has_free_real_ ? std::nullopt : std::optional<Rational>(1));
  }

 private:
  struct SearchNode {
    std::size_t parent = 0;
    MapRelaxation::Decision decision{};
  };
  struct OpenNode {
    WideFloat bound;
    std::size_t index;
    Variable variable;
    State state;

    friend bool operator<(const OpenNode& a, const OpenNode& b) {
      return a.bound != b.bound ? a.bound < b.bound : a.index < b.index;
    }
  };

  [[nodiscard]] Rational to_conditional(WideFloat joint_bound) const {
    if (joint_bound.is_zero()) return 0;
    Ball bound = Ball(Rational::from_double(joint_bound.mantissa()), Integrals::double_precision) *
                 inverse_evidence_;
    acb_mul_2exp_si(bound.raw(), bound.raw(), joint_bound.exponent());
    return bound_above(bound);
  }
  [[nodiscard]] bool can_prune(WideFloat bound) const {
    return bound.is_zero() || to_conditional(bound) <= incumbent_.get_lower_bound();
  }

  /// Returns the relaxation of the last of `nodes_`. It omits the incumbent, whose value is known.
  [[nodiscard]] MapRelaxation::Result relax_last_node() const {
    std::vector<MapRelaxation::Decision> decisions;
    for (std::size_t index = nodes_.size() - 1; index != 0; index = nodes_[index].parent)
      decisions.push_back(nodes_[index].decision);
    return relaxation_->solve(decisions,
                              has_free_real_ ? std::span<const State>() : incumbent_.get_states());
  }

  /// Encloses the value at `state`, and compares it with the incumbent.
  void evaluate(const Evidence& state) {
    NamedState values;
    for (Variable v = 0; v < p_.variables().size(); ++v)
      values.emplace_back(p_.variables().name(v), state.value(v));
    incumbent_.add_state(state, QueryPlanner(options_).sum(p_.formula(), values));
  }
  void accept(ScoredState state) {
    best_ = std::move(state);
    const Evidence evidence = local_search_.to_evidence(best_.values);
    if (has_free_real_ || !incumbent_.has_state(evidence)) evaluate(evidence);
  }

  /// Ascends from the best sample, and from the candidate of the relaxation.
  void find_first_incumbent(const Deadline& deadline) {
    const auto ascend = [&](const ScoredState& start) {
      return local_search_.ascend(start, deadline.take_fraction(stage_time_fraction));
    };
    ScoredState state = ascend(local_search_.get_best_sample());
    const ScoredState decoded =
        local_search_.replace_states(state, relaxation_->solve({}, {}).candidate);
    if (std::isfinite(decoded.log_probability) && decoded.values != state.values)
      state = std::ranges::max(state, ascend(decoded), {}, &ScoredState::log_probability);
    accept(std::move(state));
  }

  /// Prunes, resolves or queues the last of `nodes_`, whose relaxation is `result`.
  void add_node(const MapRelaxation::Result& result, const Deadline& deadline) {
    if (can_prune(result.bound)) return;
    const ScoredState candidate = local_search_.replace_states(best_, result.candidate);
    if (candidate.log_probability > best_.log_probability)
      accept(local_search_.ascend(candidate, deadline.take_fraction(stage_time_fraction)));
    if (const Variable v = result.branching_variable; v != no_id) {
      open_nodes_.push({result.bound, nodes_.size() - 1, v, result.candidate[v]});
    } else if (has_free_real_) {
      incumbent_.add_unexplored(to_conditional(result.bound));
    } else if (const Evidence state = local_search_.to_evidence(candidate.values);
               !incumbent_.has_state(state)) {
      evaluate(state);
    }
  }

  QueryOptions options_;
  Approximand p_;
  Evidence given_;
  bool has_free_real_;
  Incumbent incumbent_;
  /// An upper bound on the reciprocal of the probability of the evidence.
  Ball inverse_evidence_;
  LocalSearch local_search_;
  std::unique_ptr<MapRelaxation> relaxation_;
  ScoredState best_;
  std::vector<SearchNode> nodes_;
  std::priority_queue<OpenNode> open_nodes_;
};

}  // namespace

MapResult search_map_state(QueryPlanner& planner, const Formula& p, const NamedState& given,
                           const Deadline& deadline) {
  return CompactMapSearch(planner, p, given).run(deadline);
}

std::pair<MapResult, Variables> find_map_state(QueryPlanner& planner, const Formula& p,
                                               const NamedState& given) {
  Formula nonnegative = planner.nonnegative(p);
  QueryPlan::Step step{.operation = "maximize " + nonnegative.str(),
                       .requirements = "decomposable",
                       .cost = "linear if deterministic, or a search"};
  if (const CompactPointer circuit = planner.find_compact_form(nonnegative))
    nonnegative = Formula(circuit, nonnegative.str());
  if ((nonnegative.compact() && has_large_circuit(nonnegative)) ||
      is_slow_to_subdivide(nonnegative)) {
    const Variables& variables = nonnegative.circuit_variables();
    if (count_completions(variables, make_evidence(given, variables)) <=
        max_enumerated_completion_count)
      return {enumerate_completions(planner, nonnegative, given), variables};
    nonnegative = planner.tabulate_if_smaller(nonnegative);
  }
  if (has_large_circuit(nonnegative) || is_slow_to_subdivide(nonnegative)) {
    const Deadline deadline = planner.deadline();
    MapResult result = search_map_state(planner, nonnegative, given, deadline);
    step.size = static_cast<std::size_t>(nonnegative.compact()->estimate_unfolded_size());
    step.seconds = deadline.elapsed_seconds();
    planner.plan.steps.push_back(std::move(step));
    return {std::move(result), nonnegative.circuit_variables()};
  }
  const Distribution& distribution = planner.distribution(nonnegative);
  const Variables& variables = distribution.variables();
  const Deadline deadline = planner.deadline();
  MapResult result = distribution.map(make_evidence(given, variables), deadline);
  planner.record_step(nonnegative, std::move(step), deadline);
  return {std::move(result), variables};
}

}  // namespace tractate
