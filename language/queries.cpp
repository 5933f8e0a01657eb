// The MAP and information queries of the language. A new query is one function here and one entry
// in `make_query_functions`.

#include <tractate/circuits/calculus/map_search.hpp>
#include <tractate/circuits/calculus/queries.hpp>
#include <tractate/language/events.hpp>
#include <tractate/language/generating.hpp>

namespace tractate {
namespace {

/// Computes the most probable explanation, or the marginal MAP state of the listed variables.
Value evaluate_map(ArgumentReader& arguments) {
  QueryPlanner& planner = arguments.planner;
  Value model = arguments.read_value();
  if (const auto* g = std::get_if<pgc::Process>(&model); g && !arguments.has_next())
    return on_generating::evaluate_map(arguments, *g, false);
  Term term = arguments.workspace.to_term(std::move(model));
  std::optional<std::vector<std::string>> map_variables;
  if (arguments.has_next()) map_variables = arguments.read_names(true);
  const EventText evidence_text = arguments.read_evidence();
  include_event_variables(arguments.workspace, term, evidence_text);
  Formula p = arguments.workspace.to_formula(term);
  const Event event = resolve_event(evidence_text, p.variables());
  const NamedState& given = event.values;
  p = restrict_to_event(planner, p, event);
  if (map_variables) {
    for (const auto& [name, value] : given) map_variables->push_back(name);
    p = planner.tabulate_if_smaller(marginal(planner, planner.nonnegative(p), *map_variables));
  }
  auto [result, variables] = find_map_state(planner, p, given);
  const Evidence evidence = make_evidence(given, variables);
  for (Variable v = 0; v < variables.size(); ++v)
    arguments.workspace.is_density |= variables.is_real(v) && !evidence.is_observed(v);
  return std::make_shared<const NamedMap>(NamedMap{std::move(result), std::move(variables)});
}

Value evaluate_entropy(ArgumentReader& arguments) {
  return entropy(arguments.planner, arguments.read_formula());
}

Value evaluate_renyi_entropy(ArgumentReader& arguments) {
  const Formula p = arguments.read_formula();
  return renyi_entropy(arguments.planner, p, arguments.read_rational("the order"));
}

Value evaluate_mutual_information(ArgumentReader& arguments) {
  const Formula p = arguments.read_formula();
  const std::vector<std::string> first = arguments.read_names(false);
  return mutual_information(arguments.planner, p, first, arguments.read_names(false));
}

template <Number (*Divergence)(QueryPlanner&, const Formula&, const Formula&)>
Value evaluate_divergence(ArgumentReader& arguments) {
  const Formula p = arguments.read_formula();
  return Divergence(arguments.planner, p, arguments.read_formula());
}

Value evaluate_renyi_divergence(ArgumentReader& arguments) {
  const Formula p = arguments.read_formula();
  const Formula q = arguments.read_formula();
  return renyi_divergence(arguments.planner, p, q, arguments.read_rational("the order"));
}

}  // namespace

FunctionTable make_query_functions() {
  return {
      {"map", evaluate_map},
      {"entropy", evaluate_entropy},
      {"renyi_entropy", evaluate_renyi_entropy},
      {"mutual_information", evaluate_mutual_information},
      {"cross_entropy", evaluate_divergence<cross_entropy>},
      {"kl", evaluate_divergence<kl>},
      {"renyi_divergence", evaluate_renyi_divergence},
      {"cauchy_schwarz", evaluate_divergence<cauchy_schwarz>},
      {"itakura_saito", evaluate_divergence<itakura_saito>},
      {"squared_loss", evaluate_divergence<squared_loss>},
  };
}

}  // namespace tractate
