#include <tractate/circuits/calculus/approximation.hpp>

#include <fmt/format.h>

#include <tractate/algebra/bounds.hpp>

namespace tractate {
namespace {

/// A compact circuit with at most this many edges unfolds in about a second.
constexpr double max_small_unfolded_size = 1e6;

std::optional<Rational> to_optional_endpoint(double endpoint) {
  return std::isfinite(endpoint) ? std::optional(Rational::from_double(endpoint)) : std::nullopt;
}

/// Returns `endpoint` rounded toward `limit`, which is an infinity and stands for an absent one.
double round_endpoint(const std::optional<Rational>& endpoint, double limit) {
  if (!endpoint) return limit;
  const double nearest = endpoint->to_double();
  return to_optional_endpoint(nearest) == endpoint ? nearest : std::nextafter(nearest, limit);
}

}  // namespace

bool has_large_circuit(const Formula& formula) {
  if (formula.compact())
    return formula.compact()->estimate_unfolded_size() > max_small_unfolded_size;
  return formula.has_compact_circuit() &&
         std::ranges::any_of(formula.operands(), has_large_circuit);
}

Approximand::Approximand(QueryPlanner& planner, Formula formula) : formula_(std::move(formula)) {
  const CompactPointer circuit = planner.find_compact_form(formula_);
  if (circuit && !formula_.compact()) formula_ = Formula(circuit, formula_.str());
  mass_ = planner.positive_sum(formula_, {}, QueryPlanner::ResultForm::enclosure);
  if (circuit && circuit->is_nonnegative()) {
    approximator_ = circuit->make_approximator();
    compact_model_ = approximator_->make_model(planner.deadline());
    model_ = compact_model_.get();
  } else if (has_large_circuit(formula_)) {
    throw Refusal(fmt::format(
        "{} is too large to unfold, and is not one layered circuit that is non-negative by "
        "construction. Bounds, estimates and MAP queries need one of the two",
        formula_.str()));
  } else {
    model_ = &planner.distribution(formula_);
  }
}

ProvedBounds to_proved_bounds(const Number& x, std::string_view method) {
  const auto [lower, upper] = compute_bounds(x, Integrals::double_precision);
  return {round_endpoint(lower, -HUGE_VAL), std::string(method), round_endpoint(upper, HUGE_VAL),
          std::string(method)};
}

Number to_bounded_number(const ProvedBounds& bounds) {
  if (bounds.lower == HUGE_VAL) return Number::infinity();
  return make_bounded_number(
      {to_optional_endpoint(bounds.lower), to_optional_endpoint(bounds.upper)});
}

Number record_bounds(QueryPlan& plan, const ProvedBounds& bounds) {
  const std::string methods =
      fmt::format("{} (lower bound), {} (upper bound)",
                  std::isfinite(bounds.lower) ? bounds.lower_method : "none",
                  std::isfinite(bounds.upper) ? bounds.upper_method : "none");
  if (bounds.lower < bounds.upper && !plan.approximation.contains(methods))
    plan.approximation += (plan.approximation.empty() ? "" : "; ") + methods;
  return to_bounded_number(bounds);
}

}  // namespace tractate
