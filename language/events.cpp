#include <tractate/language/events.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tractate/base/text.hpp>
#include <tractate/circuits/calculus/conditional_queries.hpp>
#include <tractate/circuits/properties/parameters.hpp>

namespace tractate {
namespace {

bool is_set_relation(std::string_view relation) { return relation == "in" || relation == "not in"; }
bool is_order_relation(std::string_view relation) {
  return relation.starts_with('<') || relation.starts_with('>');
}

/// A resolved constraint. Its values are state indices, unless it is an order relation or its
/// variable is real.
struct Comparison {
  std::string relation;
  std::vector<Rational> values;

  [[nodiscard]] bool holds(const Rational& x) const {
    return is_set_relation(relation) ? std::ranges::contains(values, x) == (relation == "in")
                                     : satisfies((x - values[0]).sign(), relation);
  }
};

std::string format_constraint(const ConstraintText& constraint) {
  std::vector<std::string> values;
  for (const auto& [text, number] : constraint.values)
    values.push_back(text.empty() && number ? number->str() : text);
  const std::string list = fmt::format("{}", fmt::join(values, ", "));
  return fmt::format(
      "{} {} {}", constraint.function ? constraint.function->str() : constraint.variable,
      constraint.relation, is_set_relation(constraint.relation) ? "{" + list + "}" : list);
}

void check_relation(const ConstraintText& constraint) {
  const bool is_comparison =
      is_one_of(constraint.relation, {"=", "==", "!=", "<", "<=", ">", ">="});
  if (is_comparison ? constraint.values.size() != 1
                    : !is_set_relation(constraint.relation) || constraint.function)
    throw InputError(fmt::format(
        "{} is no constraint: = != < <= > >= take one value, and a variable also takes \"in\" or "
        "\"not in\" with a set",
        quote(format_constraint(constraint))));
}

/// Returns the label of each state of `v` if all are numbers, and otherwise an empty vector.
std::vector<Rational> list_numeric_labels(const Variables& variables, Variable v) {
  const auto labels = variables.domain(v).labels;
  const bool is_numeric = !variables.get_integer_labels(v).empty() ||
                          (labels && labels->type() == StateLabels::Type::number);
  return is_numeric ? variables.get_numeric_values(v) : std::vector<Rational>();
}

Comparison resolve_comparison(const ConstraintText& constraint, const Variables& variables,
                              Variable v) {
  check_relation(constraint);
  const bool is_ordered = is_order_relation(constraint.relation);
  const auto labels = is_ordered ? list_numeric_labels(variables, v) : std::vector<Rational>();
  Comparison comparison{constraint.relation, {}};
  for (const StateText& text : constraint.values) {
    // A quoted label may be that of a numeric state too.
    Rational value = labels.empty() ? text.resolve(variables, v)
                     : text.number  ? *text.number
                                    : labels[text.resolve(variables, v).to_long().value()];
    if (!is_ordered && !variables.is_real(v) && !variables.domain(v).contains(value))
      throw InputError(fmt::format(
          "{0} = {1} is outside its domain, {2}; a line such as \"variable {0} in 0..9\" declares "
          "another",
          variables.name(v), value.str(), variables.domain(v).str()));
    comparison.values.push_back(std::move(value));
  }
  return comparison;
}

/// Returns the table of a discrete variable that is 1 where all `comparisons` hold.
std::vector<ConstantId> select_states(const Variables& variables, Variable v,
                                      std::span<const Comparison> comparisons) {
  std::vector<ConstantId> entries;
  const std::vector<Rational> labels = list_numeric_labels(variables, v);
  for (State s = 0; s < variables.state_count(v); ++s) {
    const auto holds = [&](const Comparison& c) {
      return c.holds(is_order_relation(c.relation) && !labels.empty() ? labels[s] : Rational(s));
    };
    entries.push_back(std::ranges::all_of(comparisons, holds) ? one_constant : zero_constant);
  }
  return entries;
}

/// Returns the interval on which the order relations among `comparisons` hold, up to its endpoints.
Interval select_interval(std::span<const Comparison> comparisons) {
  Interval interval;
  for (const auto& [relation, values] : comparisons) {
    if (relation.starts_with('<')) interval = intersect(interval, {std::nullopt, values[0]});
    if (relation.starts_with('>')) interval = intersect(interval, {values[0]});
  }
  return interval;
}

/// Returns the indicator of a constraint on a function.
Formula make_threshold(const ConstraintText& constraint) {
  check_relation(constraint);
  const auto& [text, bound] = constraint.values[0];
  if (!bound) throw InputError("a function is compared with a number, not with " + quote(text));
  const Formula& f = constraint.function.value();
  const Formula excess = bound->is_zero() ? f : f + Formula(Number(-*bound));
  const Formula deficit = Formula(Number(-1)) * excess;
  const std::string& relation = constraint.relation;
  if (is_order_relation(relation))
    return step(relation.starts_with('>') ? excess : deficit, relation.ends_with('='));
  return relation == "!=" ? step(excess, false) + step(deficit, false)
                          : step(excess, true) * step(deficit, true);
}

/// Returns the product of the indicator leaves `factors`, on their variables only.
Formula build_mask(CircuitBuilder& builder, std::span<const NodeId> factors,
                   std::string_view text) {
  return Formula(
      builder.build(builder.add_product(factors), {.deterministic = true, .nonnegative = true},
                    [](Variable) { return false; }),
      "[" + abbreviate(text, 60) + "]");
}

Event::Range make_range(const Variables& variables, Variable v,
                        std::vector<Comparison> comparisons) {
  const std::string name(variables.name(v));
  if (std::ranges::contains(comparisons, "in", &Comparison::relation))
    throw InputError(fmt::format(
        "{0} is real, so a finite set has probability 0; give a range, as in 1 <= {0} < 2", name));
  // An interval excludes its upper end, but a domain includes it.
  Interval interval = select_interval(comparisons);
  const auto holds_at_upper_end = [&](const Comparison& c) {
    return c.holds(interval.upper.value());
  };
  if (interval.upper && interval.upper == variables.domain(v).range.upper &&
      std::ranges::all_of(comparisons, holds_at_upper_end))
    interval.upper.reset();
  CircuitBuilder builder;
  const std::array leaves{
      builder.add_piece(builder.declare(name, variables.domain(v)), {.interval = interval})};
  return {name, build_mask(builder, leaves, "a range of " + name),
          [conditions = std::move(comparisons)](const Rational& x) {
            return std::ranges::all_of(conditions, [&](const Comparison& c) { return c.holds(x); });
          }};
}

}  // namespace

Event resolve_event(const EventText& text, const Variables& variables) {
  Event event;
  Assignments assignments = text.assignments;
  std::map<Variable, std::vector<Comparison>> comparisons_by_variable;
  for (const ConstraintText& constraint : text.constraints) {
    if (constraint.function) {
      event.indicators.push_back(make_threshold(constraint));
    } else if (is_one_of(constraint.relation, {"=", "=="}) && constraint.values.size() == 1) {
      assignments.emplace_back(constraint.variable, constraint.values[0]);
      continue;
    } else {
      const Variable v = variables.at(constraint.variable);
      comparisons_by_variable[v].push_back(resolve_comparison(constraint, variables, v));
    }
    event.description += (event.description.empty() ? "" : ", ") + format_constraint(constraint);
  }
  event.values = resolve(assignments, variables);

  CircuitBuilder builder;
  std::vector<NodeId> tables;
  NamedState single_states;
  for (auto& [v, comparisons] : comparisons_by_variable) {
    if (variables.is_real(v)) {
      event.ranges.push_back(make_range(variables, v, std::move(comparisons)));
      continue;
    }
    const std::vector<ConstantId> entries = select_states(variables, v, comparisons);
    const auto state_count = std::ranges::count(entries, one_constant);
    if (state_count == 1) {
      single_states.emplace_back(variables.name(v),
                                 std::ranges::find(entries, one_constant) - entries.begin());
    } else if (state_count == 0) {
      event.indicators.emplace_back(Number(0));
    } else if (state_count < std::ssize(entries)) {
      tables.push_back(
          builder.add_table(builder.declare(variables.name(v), variables.domain(v)), entries));
    }
  }
  if (!tables.empty()) event.indicators.push_back(build_mask(builder, tables, event.description));
  return event.with_values(single_states);
}

Term make_indicator(Workspace& workspace, std::span<const ConstraintText> constraints) {
  const ConstraintText& first = constraints.front();
  if (first.function) {
    Formula indicator = make_threshold(first);
    for (const ConstraintText& other : constraints.subspan(1))
      indicator = indicator * make_threshold(other);
    return {.formula = indicator};
  }
  const std::string& name = first.variable;
  const bool is_new = workspace.find_variable(name) == no_id;
  const Variable v = workspace.find_or_declare_variable(
      name, is_order_relation(first.relation) ? Domain::real() : Domain());
  CircuitBuilder& builder = workspace.builder;
  std::vector<Comparison> comparisons;
  for (const ConstraintText& constraint : constraints) {
    for (const StateText& value : constraint.values) {
      if (is_new && !value.number)
        throw InputError(fmt::format("{} is no number, and {} is not declared with named states",
                                     quote(value.text), quote(name)));
    }
    comparisons.push_back(resolve_comparison(constraint, builder.variables(), v));
  }
  if (builder.variables().is_real(v)) {
    const auto is_half_open = [](const Comparison& c) {
      return is_one_of(c.relation, {">=", "<"});
    };
    if (!std::ranges::all_of(comparisons, is_half_open))
      throw InputError(fmt::format(
          "an interval of a real variable includes its lower end and not its upper: [a <= {} < b]",
          name));
    return {builder.add_piece(v, {.interval = select_interval(comparisons)})};
  }
  if (comparisons.size() == 1 && first.relation.starts_with('='))
    return {
        builder.add_indicator(v, static_cast<State>(comparisons[0].values[0].to_long().value()))};
  return {builder.add_table(v, select_states(builder.variables(), v, comparisons))};
}

void include_event_variables(Workspace& workspace, Term& term, const EventText& event) {
  if (!workspace.is_file) return;
  Assignments mentioned = event.assignments;
  for (const ConstraintText& constraint : event.constraints) {
    if (!constraint.function) {
      mentioned.emplace_back(constraint.variable, StateText());
      continue;
    }
    const Variables variables = constraint.function->variables();
    for (Variable v = 0; v < variables.size(); ++v)
      mentioned.emplace_back(variables.name(v), StateText());
  }
  workspace.include_assigned_variables(term, mentioned);
}

Formula restrict_to_event(QueryPlanner& planner, const Formula& p, const Event& given) {
  const std::vector<Formula> factors = given.list_factors(given.values);
  if (factors.empty()) return p;
  const Variables variables = p.variables();
  std::vector operands{planner.nonnegative(p)};
  for (const Formula& factor : factors) operands.push_back(rebind_formula(factor, variables));
  // A threshold that has no circuit is refused here, before a search for its mass.
  Formula restricted = planner.nonnegative(Formula(Formula::Kind::product, std::move(operands)));
  static_cast<void>(ConditionalQueries(planner, p).compute_positive_mass(given));
  return restricted;
}

}  // namespace tractate
