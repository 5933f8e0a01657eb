// The queries that take an event as evidence, optionally for each row of a table: probabilities and
// expectations.

#include <tractate/base/progress.hpp>
#include <tractate/base/text.hpp>
#include <tractate/circuits/calculus/conditional_queries.hpp>
#include <tractate/circuits/calculus/queries.hpp>
#include <tractate/circuits/queries/data_set.hpp>
#include <tractate/language/events.hpp>
#include <tractate/language/generating.hpp>

namespace tractate {
namespace {

constexpr long max_generating_moment_order = 1000;
constexpr std::size_t max_row_batch_size = 1024;

using ConditionalQuery = std::function<Number(ConditionalQueries&, const Event& given)>;

/// The distinct rows of a table, and the index among them of each row.
struct DistinctRows {
  std::vector<NamedState> states;
  std::vector<std::size_t> index_by_row;
};

DistinctRows read_distinct_rows(const Table& table, const Variables& variables) {
  const DataSet data(table, variables);
  const std::size_t batch_size = choose_batch_size(variables, max_row_batch_size);
  DistinctRows rows;
  std::map<NamedState, std::size_t> index_by_state;
  for (std::size_t first = 0; first < data.rows(); first += batch_size) {
    const Batch batch = data.batch(first, batch_size);
    for (std::size_t row = 0; row < batch.rows(); ++row) {
      const Evidence evidence = batch.evidence(row);
      NamedState state;
      for (Variable v = 0; v < variables.size(); ++v) {
        if (evidence.is_observed(v)) state.emplace_back(variables.name(v), evidence.value(v));
      }
      rows.index_by_row.push_back(
          index_by_state.try_emplace(std::move(state), index_by_state.size()).first->second);
    }
  }
  rows.states.resize(index_by_state.size());
  while (!index_by_state.empty()) {
    auto entry = index_by_state.extract(index_by_state.begin());
    rows.states[entry.mapped()] = std::move(entry.key());
  }
  return rows;
}

/// Answers `query` with each row of `table` added to `given`. The plan keeps the first row's steps.
RowNumbers answer_for_each_row(QueryPlanner& planner, const Formula& p, const Event& given,
                               const Table& table, const ConditionalQuery& query) {
  const DistinctRows rows = read_distinct_rows(table, p.variables());
  ConditionalQueries queries(planner, p, rows.states.size());
  Progress progress("evaluating rows", rows.states.size());
  std::vector<std::optional<Number>> values;
  std::vector<QueryPlan::Step> first_steps;
  for (const NamedState& state : rows.states) {
    // The timeout applies to each row.
    static_cast<void>(planner.deadline());
    try {
      values.emplace_back(query(queries, given.with_values(state)));
    } catch (const ImpossibleEvidence&) {
      values.emplace_back();
    }
    if (values.size() == 1) first_steps = planner.plan.steps;
    // The planner would otherwise keep the circuits and sums of every row.
    Conditions conditions = std::move(planner.plan.conditions);
    planner.clear();
    planner.plan.conditions = std::move(conditions);
    progress.advance();
  }
  planner.plan.steps = std::move(first_steps);
  RowNumbers result;
  for (const std::size_t index : rows.index_by_row) result.rows.push_back(values[index]);
  return result;
}

/// A distribution with the evidence that it is conditioned on.
struct Conditional {
  Formula p;
  Event given;
};

/// Reads the evidence, and returns it with `term` as a formula.
Conditional read_conditional(ArgumentReader& arguments, Term term) {
  const EventText evidence = arguments.read_evidence();
  include_event_variables(arguments.workspace, term, evidence);
  const Formula p = arguments.workspace.to_formula(term);
  return {p, resolve_event(evidence, p.variables())};
}

/// Returns the answer to `query`, or the answer for each row if the call has a table of evidence.
Value answer_conditional_query(ArgumentReader& arguments, const Conditional& conditional,
                               const ConditionalQuery& query) {
  const auto& [p, given] = conditional;
  if (arguments.evidence_rows != nullptr)
    return answer_for_each_row(arguments.planner, p, given, *arguments.evidence_rows, query);
  ConditionalQueries queries(arguments.planner, p);
  return query(queries, given);
}

/// Resolves an event on the variables of `p`, and records whether its probability is a density.
Event resolve_queried_event(Workspace& workspace, const EventText& text, const Formula& p) {
  const Variables variables = p.variables();
  Event event = resolve_event(text, variables);
  workspace.is_density |= make_evidence(event.values, variables).has_real_value();
  return event;
}

Value evaluate_mass(ArgumentReader& arguments, Term term) {
  const EventText event = arguments.read_event();
  include_event_variables(arguments.workspace, term, event);
  const Formula p = arguments.workspace.to_formula(term);
  return compute_event_mass(arguments.planner, p,
                            resolve_queried_event(arguments.workspace, event, p));
}

Value evaluate_probability(ArgumentReader& arguments) {
  Value model = arguments.read_value();
  if (const auto* g = std::get_if<pgc::Process>(&model); g && arguments.evidence_rows == nullptr)
    return on_generating::evaluate_probability(arguments, *g);
  Term term = arguments.workspace.to_term(std::move(model));
  const EventText text = arguments.read_event();
  include_event_variables(arguments.workspace, term, text);
  const Conditional conditional = read_conditional(arguments, std::move(term));
  const Event event = resolve_queried_event(arguments.workspace, text, conditional.p);
  return answer_conditional_query(arguments, conditional, [&](auto& queries, const Event& given) {
    return queries.compute_probability(event, given);
  });
}

/// Reads the evidence, and returns the answer to `query` on the distribution `model`.
Value answer_on_model(ArgumentReader& arguments, Value model, const ConditionalQuery& query) {
  return answer_conditional_query(
      arguments, read_conditional(arguments, arguments.workspace.to_term(std::move(model))), query);
}

/// Returns `p` if it is a generating model whose expectations the planner cannot compute on a
/// circuit, and otherwise null. A table of evidence always needs the circuit.
pgc::Process find_unconvertible_model(const ArgumentReader& arguments, const Value& p) {
  const auto* g = arguments.evidence_rows == nullptr ? std::get_if<pgc::Process>(&p) : nullptr;
  return g && ((*g)->decomposable() == nullptr || !(*g)->validity().holds()) ? *g : nullptr;
}

template <bool HasOrder>
Value evaluate_moment(ArgumentReader& arguments) {
  Value model = arguments.read_value();
  const Formula f = arguments.read_formula();
  if (const pgc::Process g = find_unconvertible_model(arguments, model)) {
    const long order =
        HasOrder ? arguments.read_integer("the order", 1, max_generating_moment_order) : 1;
    return on_generating::compute_expectation(arguments.workspace, g, std::vector(order, f),
                                              arguments.read_evidence());
  }
  const long order = HasOrder ? arguments.read_rational("the order").to_long().value_or(0) : 1;
  return answer_on_model(arguments, std::move(model), [&](auto& queries, const Event& given) {
    return queries.compute_moment(f, order, given);
  });
}

template <bool HasSecondFunction>
Value evaluate_covariance(ArgumentReader& arguments) {
  Value model = arguments.read_value();
  const Formula f = arguments.read_formula();
  const Formula g = HasSecondFunction ? arguments.read_formula() : f;
  if (const pgc::Process generating = find_unconvertible_model(arguments, model)) {
    const EventText evidence = arguments.read_evidence();
    const auto compute_mean = [&](const std::vector<Formula>& factors) {
      return on_generating::compute_expectation(arguments.workspace, generating, factors, evidence);
    };
    return compute_mean({f, g}) - compute_mean({f}) * compute_mean({g});
  }
  return answer_on_model(arguments, std::move(model), [&](auto& queries, const Event& given) {
    return queries.compute_covariance(f, g, given);
  });
}

Value evaluate_fairness_gap(ArgumentReader& arguments) {
  Value model = arguments.read_value();
  const Formula f = arguments.read_formula();
  const std::string attribute = arguments.read_name("the protected variable");
  return answer_on_model(arguments, std::move(model), [&](auto& queries, const Event& given) {
    return queries.compute_fairness_gap(f, attribute, given);
  });
}

Value evaluate_means(ArgumentReader& arguments) {
  const auto [p, given] = read_conditional(arguments, arguments.read_term());
  return NamedNumbers{conditional_means(
      arguments.planner, restrict_to_event(arguments.planner, p, given), given.values)};
}

}  // namespace

FunctionTable make_expectation_functions() {
  return {
      {"mass", dispatch_on_kind<evaluate_mass, on_generating::evaluate_mass>},
      {"prob", evaluate_probability},
      {"expect", evaluate_moment<false>},
      {"moment", evaluate_moment<true>},
      {"variance", evaluate_covariance<false>},
      {"covariance", evaluate_covariance<true>},
      {"fairness_gap", evaluate_fairness_gap},
      {"means", evaluate_means},
  };
}

void require_row_query(std::string_view function) {
  if (!is_one_of(function, {"prob", "expect", "moment", "variance", "covariance", "fairness_gap"}))
    throw InputError(
        "with a table of evidence, the query must be one call of prob, expect, moment, variance, "
        "covariance or fairness_gap, but it starts with " +
        quote(function));
}

}  // namespace tractate
