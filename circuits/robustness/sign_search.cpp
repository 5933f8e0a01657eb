#include <tractate/circuits/robustness/sign_search.hpp>

#include <fmt/format.h>

#include <tractate/circuits/evaluation.hpp>
#include <tractate/circuits/operations/operations.hpp>
#include <tractate/circuits/properties/counterexamples.hpp>
#include <tractate/circuits/properties/smt_problem.hpp>
#include <tractate/circuits/robustness/box_search.hpp>
#include <tractate/circuits/robustness/polynomial_search.hpp>
#include <tractate/circuits/scopes.hpp>

namespace tractate::robustness {
namespace {

/// The fraction of the time that branch and bound may take before Z3 is tried.
constexpr double search_time_fraction = 0.8;

Circuit to_real_function(const Circuit& function, const Evidence& point, const Deadline& deadline) {
  if (function.has_complex_constants()) throw InputError("a complex function has no sign");
  function.require_no_parameters();
  Circuit f = as_arithmetic(function, deadline);
  for (Variable v = 0; v < f.variables().size(); ++v) {
    if (!point.is_observed(v) && f.scopes().mentions(f.root(), v))
      throw InputError("the point has no value for " + quote(f.variables().name(v)));
  }
  return f;
}

Verdict make_search_verdict(Outcome outcome) {
  if (outcome == Outcome::holds) return Verdict::proved("branch and bound finds no counterexample");
  return outcome == Outcome::refuted ? Verdict::refuted({}, {})
                                     : Verdict::undecided("branch and bound reached its limit");
}

/// Appends the SMT-LIB assertions that keep the variable `v` in `range` to `terms`.
void format_range(const Axis& axis, Variable v, const Range& range, bool is_open,
                  std::vector<std::string>& terms) {
  if (axis.is_real()) {
    const std::string x = SmtProblem::format_real_symbol(v);
    const std::string_view relation = is_open ? "<" : "<=";
    if (range.lower)
      terms.push_back(
          fmt::format("({} {} {})", relation, SmtProblem::format_literal(*range.lower), x));
    if (range.upper)
      terms.push_back(
          fmt::format("({} {} {})", relation, x, SmtProblem::format_literal(*range.upper)));
    return;
  }
  const auto state_count = static_cast<State>(axis.cell_count());
  for (State s = 0; s < state_count; ++s) {
    const Rational x = axis.get_coordinate(s);
    if (range.contains(x) && !(is_open && (x == range.lower || x == range.upper))) continue;
    terms.push_back(
        fmt::format("(=> {} {})", s == 0 ? "true" : SmtProblem::format_order_symbol(v, s),
                    s + 1 == state_count ? "false" : SmtProblem::format_order_symbol(v, s + 1)));
  }
}

}  // namespace

SignSearch::SignSearch(const Circuit& function, const Evidence& point, const Deadline& deadline)
    : function_(to_real_function(function, point, deadline)),
      axes_(Axis::make_axes(function_, point)),
      center_(point) {
  for (Variable v = 0; v < axes_.size(); ++v)
    center_.observe(function_.variables(), v, axes_[v].select_value(axes_[v].center_cell()));
  center_value_ = evaluate_at(function_, center_);
  sign_ = center_value_.sign();
  if (is_step_function(function_)) boxes_ = expand_to_boxes(function_, axes_);
}

Region SignSearch::make_region(std::span<const Rational> radii, const Rational& multiplier) const {
  Region region;
  for (const auto& [axis, radius] : std::views::zip(axes_, radii))
    region.push_back({axis.center() - multiplier * radius, axis.center() + multiplier * radius});
  return region;
}

bool SignSearch::is_counterexample(const Evidence& state, const Region& region,
                                   const Rational& margin) const {
  for (Variable v = 0; v < axes_.size(); ++v) {
    if (!region[v].contains(axes_[v].get_coordinate(state.value(v)))) return false;
  }
  const int sign = sign_.value();
  return (evaluate_at(function_, state) + Number(margin * sign)).sign().value_or(sign) != sign;
}

SearchResult SignSearch::run(const Region& region, const Deadline& deadline,
                             const SearchOptions& options) const {
  if (boxes_ && options.node_limit != SearchOptions::no_limit)
    return run_on_boxes(region, deadline, options);
  if (options.is_open) return run_solver(region, deadline, options);
  const Deadline search_deadline = deadline.take_fraction(search_time_fraction);
  SearchResult result = boxes_ ? run_on_boxes(region, search_deadline, options)
                               : run_on_polynomial(region, search_deadline, options);
  if (result.verdict.outcome != Outcome::undecided) return result;
  const bool has_timed_out = search_deadline.has_expired();
  result = run_solver(region, deadline, options);
  if (has_timed_out && result.verdict.outcome == Outcome::undecided)
    result.verdict.reason = "branch and bound timed out, and " + result.verdict.reason;
  return result;
}

SearchResult SignSearch::run_on_boxes(const Region& region, const Deadline& deadline,
                                      const SearchOptions& options) const {
  std::vector<CellRange> cell_ranges;
  for (const auto& [axis, range] : std::views::zip(axes_, region))
    cell_ranges.push_back(axis.find_cells(axis.clip(range)));
  Evidence state = center_;
  const CellVerifier verify = [&](std::span<const std::uint32_t> cells) {
    for (Variable v = 0; v < axes_.size(); ++v)
      state.observe(function_.variables(), v, axes_[v].select_value(cells[v], region[v]));
    return is_counterexample(state, region, options.margin);
  };
  Outcome outcome = Outcome::holds;
  // The function stays zero if neither it nor its negation becomes negative.
  for (const int sign : {1, -1}) {
    if (sign == -sign_.value()) continue;
    const Outcome partial =
        search_boxes(boxes_.value(), cell_ranges, {sign, options.margin, sign_ != 0}, verify,
                     options.node_limit, deadline);
    if (partial == Outcome::refuted) return {make_search_verdict(partial), state};
    if (partial == Outcome::undecided) outcome = partial;
  }
  return {make_search_verdict(outcome)};
}

SearchResult SignSearch::run_on_polynomial(const Region& region, const Deadline& deadline,
                                           const SearchOptions& options) const {
  if (sign_ == 0) return {make_search_verdict(Outcome::undecided)};
  const Circuit folded = fold_leaves(region);
  Region clipped;
  for (const auto& [axis, range] : std::views::zip(axes_, region))
    clipped.push_back(axis.clip(range));
  Evidence state = center_;
  const PointVerifier verify = [&](std::span<const Rational> values) {
    for (Variable v = 0; v < axes_.size(); ++v) {
      if (axes_[v].is_real())
        state.observe(function_.variables(), v,
                      folded.scopes().mentions(folded.root(), v)
                          ? values[v]
                          : clipped[v].clamp(axes_[v].center()));
    }
    return is_counterexample(state, region, options.margin);
  };
  const Outcome outcome =
      search_polynomial(folded, clipped, sign_.value(), options.margin, verify, deadline);
  return {make_search_verdict(outcome),
          outcome == Outcome::refuted ? std::optional(state) : std::nullopt};
}

SearchResult SignSearch::run_solver(const Region& region, const Deadline& deadline,
                                    const SearchOptions& options) const {
  const Circuit folded = fold_leaves(region);
  SearchResult result;
  const Replay replay = [&](const Evidence& state) -> std::optional<Verdict> {
    if (!is_counterexample(state, region, options.margin)) return std::nullopt;
    result.counterexample = state;
    return Verdict::refuted({}, {});
  };
  result.verdict =
      decide_with_solver(folded, format_folded_problem(folded, region, options), replay, deadline);
  return result;
}

std::optional<Number> SignSearch::find_constant_value(NodeId leaf, const Range& range) const {
  const Axis& axis = axes_[function_.variable(leaf)];
  if (!axis.is_real()) {
    const auto [begin, end] = axis.find_cells(range);
    if (end - begin > 1) return std::nullopt;
    return function_.constant(function_.entry(leaf, axis.get_state(begin)));
  }
  const Piece& piece = function_.piece(leaf);
  if (range.is_point()) return piece(range.lower.value());
  const auto [begin, end] = axis.find_cells(axis.clip(range));
  const CellRange support = axis.find_cells(piece.interval);
  if (end <= support.begin || begin >= support.end) return 0;
  const bool is_constant = !piece.gaussian && piece.polynomial.degree() <= 0 &&
                           support.begin <= begin && end <= support.end;
  return is_constant ? std::optional<Number>(piece.polynomial.coefficient(0)) : std::nullopt;
}

Circuit SignSearch::fold_leaves(const Region& region) const {
  return fold_constant_leaves(function_, [&](NodeId leaf) {
    return find_constant_value(leaf, region[function_.variable(leaf)]);
  });
}

std::string SignSearch::format_problem(const Region& region) const {
  return format_folded_problem(fold_leaves(region), region, {});
}

std::string SignSearch::format_folded_problem(const Circuit& folded, const Region& region,
                                              const SearchOptions& options) const {
  SmtProblem problem(folded);
  std::vector<std::string> terms;
  for (Variable v = 0; v < axes_.size(); ++v)
    format_range(axes_[v], v, region[v], options.is_open && !region[v].is_point(), terms);
  const int sign = sign_.value();
  terms.push_back(fmt::format("({} {} {})",
                              sign > 0   ? "<="
                              : sign < 0 ? ">="
                                         : "distinct",
                              problem.real_part(folded.root()),
                              SmtProblem::format_literal(options.margin * -sign)));
  return problem.finish("Does the sign change near the point? unsat: it is robust.",
                        SmtProblem::format_application("and", terms, "true"));
}

}  // namespace tractate::robustness
