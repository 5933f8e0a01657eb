#include "results.hpp"

#include <tractate/api/answer_text.hpp>
#include <tractate/base/text.hpp>
#include <tractate/learning/type_inference.hpp>

namespace tractate::python {
namespace {

/// Converts a number, an enumerator, a string, an optional, a range, or a type for which
/// `to_python` is declared.
template <class T>
nb::object convert(const T& value) {
  if constexpr (std::derived_from<T, nb::handle>) {
    return nb::borrow(value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return nb::cast(value);
  } else if constexpr (std::is_enum_v<T>) {
    return decode_text(to_string(value));
  } else if constexpr (std::convertible_to<T, std::string_view>) {
    return decode_text(value);
  } else if constexpr (requires { value.has_value(); }) {
    return value ? convert(*value) : nb::none();
  } else if constexpr (std::ranges::range<T>) {
    nb::list items;
    for (const auto& item : value) items.append(convert(item));
    return items;
  } else {
    return to_python(value);
  }
}

/// Returns None for an empty string or range.
template <class T>
nb::object convert_nonempty(const T& value) {
  return value.empty() ? nb::none() : convert(value);
}

/// A keyword argument of a dataclass.
struct KeywordArgument {
  template <class T>
  KeywordArgument(const char* field_name, const T& field_value)
      : name(field_name), value(convert(field_value)) {}

  const char* name;
  nb::object value;
};
using KeywordArguments = std::initializer_list<KeywordArgument>;

nb::object find_report_class(const char* class_name) {
  return nb::module_::import_("tractate._reports").attr(class_name);
}

/// Returns an instance of `class_name` with `fields` and the entries of `keywords`.
nb::object make_report(const char* class_name, KeywordArguments fields,
                       const nb::dict& keywords = {}) {
  for (const auto& [name, value] : fields) keywords[name] = value;
  return find_report_class(class_name)(**keywords);
}

/// Returns `entries` as a NamedValues, whose keys are also attributes.
nb::object make_named_values(const nb::dict& entries) {
  return find_report_class("NamedValues")(entries);
}

nb::dict to_keywords(const Verdict& verdict) {
  nb::dict keywords;
  keywords["verdict"] = convert(verdict.outcome);
  keywords["grade"] = verdict.grade == Grade::none ? nb::none() : convert(verdict.grade);
  keywords["reason"] = convert(verdict.reason);
  keywords["witness"] = convert(verdict.witness);
  return keywords;
}

/// Converts a witness's values. An integer or a fraction becomes a number. Any other text, such as
/// a label or a rounded decimal, stays a string.
nb::object convert_witness_values(const Witness::NamedValues& values) {
  if (values.empty()) return nb::none();
  nb::dict entries;
  for (const auto& [name, text] : values) {
    const bool may_be_exact = text.find_first_not_of("-0123456789/") == std::string::npos;
    const std::optional<Rational> number = may_be_exact ? Rational::parse(text) : std::nullopt;
    nb::object value = convert(text);
    if (number && number->str() == text)
      value = number->is_integer() ? nb::int_(convert(*number)) : convert(*number);
    entries[decode_text(name)] = value;
  }
  return make_named_values(entries);
}

nb::object convert_map_result(const NamedMap& map, bool is_density) {
  const auto& [state, probability, upper_bound] = map.result;
  nb::dict values;
  for (Variable v = 0; v < map.variables.size(); ++v) {
    if (!state.is_observed(v)) continue;
    const StateSpace space = map.variables.domain(v).to_state_space();
    values[decode_text(map.variables.name(v))] = space.is_real() ? convert(state.value(v))
                                                 : space.labels
                                                     ? to_label(space.to_cell(state.state(v)))
                                                     : convert(state.state(v));
  }
  return make_report("MapResult", {{"value", probability},
                                   {"state", make_named_values(values)},
                                   {"optimal", !upper_bound},
                                   {"upper_bound", upper_bound},
                                   {"density", is_density},
                                   {"unnormalized", map.unnormalized}});
}

nb::object convert_perturbation(const Perturbation& perturbation) {
  const auto& [distance, lower_bound, attained, state, value] = perturbation;
  const bool has_state = !distance.is_infinite();
  return make_report("Perturbation", {{"distance", distance},
                                      {"optimal", !lower_bound},
                                      {"lower_bound", lower_bound},
                                      {"attained", has_state ? convert(attained) : nb::none()},
                                      {"state", convert_witness_values(state)},
                                      {"value", has_state ? convert(value) : nb::none()}});
}

/// Converts `number`, which is part of `answer`, to an Estimate or a number.
nb::object convert_entry(const Answer& answer, const Number& number) {
  if (const std::optional<api::Estimate> estimate = api::find_estimate(answer, number))
    return make_report("Estimate", {{"estimate", estimate->value},
                                    {"interval", nb::make_tuple(estimate->lower, estimate->upper)},
                                    {"grade", Grade::tested},
                                    {"method", answer.approximation},
                                    {"samples", answer.sample_count}});
  nb::object result = convert(number);
  if (!number.is_refinable() && !answer.approximation.empty())
    result.attr("method") = convert(answer.approximation);
  return result;
}

nb::object convert_answer(const Answer& answer) {
  const auto& value = answer.value;
  if (std::optional<Object> model = answer.find_model()) return make_model(std::move(*model));
  if (const auto* map = std::get_if<NamedMap>(&value))
    return convert_map_result(*map, answer.density);
  if (const auto* verdict = std::get_if<Verdict>(&value)) return to_python(*verdict);
  if (const auto* perturbation = std::get_if<Perturbation>(&value))
    return convert_perturbation(*perturbation);
  if (const auto* named = std::get_if<NamedNumbers>(&value)) {
    nb::dict values;
    for (const auto& [name, number] : named->entries)
      values[decode_text(name)] = convert_entry(answer, number);
    return values;
  }
  if (const auto* table = std::get_if<RowNumbers>(&value)) {
    nb::list rows;
    for (const std::optional<Number>& row : table->rows)
      rows.append(row ? convert_entry(answer, *row) : convert(NAN));
    return rows;
  }
  return convert_entry(answer, std::get<Number>(value));
}

nb::object convert_epoch(const learning::TrainingState& state, std::size_t index) {
  const auto& [training, validation] = state.history.at(index);
  return make_report("Epoch",
                     {{"epoch", index + 1}, {"training", training}, {"validation", validation}});
}

/// Returns `math.inf` if no circuit of the class exists.
nb::object convert_size_bound(std::optional<long> bound) {
  return bound == separations::LowerBound::infinite ? convert(HUGE_VAL) : convert(bound);
}

nb::object convert_bounds(const api::ClassSeparation& result, const nb::dict& keywords) {
  const auto& [separation, cut] = result;
  nb::dict bounds_by_class;
  for (const ModelClass kind : all_classes) {
    const separations::ClassBounds& bounds = separation.bounds[kind];
    const auto without_cut = [&](long value) { return cut.empty() ? convert(value) : nb::none(); };
    bounds_by_class[convert(kind)] = make_report(
        cut.empty() ? "ClassBounds" : "CutBounds",
        {{"lower", convert_size_bound(bounds.lower.size)},
         {"upper", convert_size_bound(bounds.upper)},
         {"grade", bounds.grade},
         {"width", without_cut(bounds.lower.width)},
         {"balanced", without_cut(bounds.lower.balanced)},
         {"upper_at_cut", cut.empty() ? nb::none() : convert_size_bound(bounds.upper_at_cut)}});
  }
  nb::list gaps;
  for (const separations::Gap& gap : separation.gaps())
    gaps.append(make_report(
        "Gap", {{"small", gap.small}, {"large", gap.large}, {"only_at_cut", gap.only_at_cut}}));
  return make_report("Separation",
                     {{"vtrees", cut.empty() ? "all" : "cut"},
                      {"cut", convert_nonempty(cut)},
                      {"bounds", make_named_values(bounds_by_class)},
                      {"gaps", gaps},
                      {"lemmas", separation.certificate.lemmas},
                      {"limit", convert_nonempty(separation.limit_reason)}},
                     keywords);
}

nb::object convert_bounds(const separations::TreeBounds& bounds, const nb::dict& keywords) {
  nb::dict bounds_by_class;
  bounds_by_class["generating"] = make_report(
      "ClassBounds",
      {{"lower", nb::none()}, {"upper", bounds.product_count}, {"grade", bounds.products_grade}});
  bounds_by_class["monotone"] =
      make_report("ClassBounds", {{"lower", bounds.monotone_lower},
                                  {"upper", nb::none()},
                                  {"grade", Grade::certificate},
                                  {"vertices", bounds.subgraph_vertex_count},
                                  {"trees", bounds.tree_count},
                                  {"rectangle", bounds.max_rectangle_area}});
  return make_report(
      "Separation",
      {{"bounds", make_named_values(bounds_by_class)}, {"lemmas", bounds.certificate.lemmas}},
      keywords);
}

nb::object convert_matrix(const NumberMatrix& matrix) {
  nb::list rows;
  for (std::size_t i = 0; i < matrix.row_count(); ++i) {
    nb::list row;
    for (std::size_t j = 0; j < matrix.column_count(); ++j) row.append(convert(matrix(i, j)));
    rows.append(row);
  }
  return rows;
}

nb::object convert_bounds(const api::KernelSeparation& result, const nb::dict& keywords) {
  nb::dict verdicts;
  for (std::size_t index = 0; const auto& answer : result.representation.classes) {
    verdicts[convert(separations::kernel_class_names.at(index++))] =
        make_report("KernelVerdict",
                    {{"solver", answer.solver},
                     {"kernel", answer.kernel ? convert_matrix(*answer.kernel) : nb::none()},
                     {"rounded", answer.kernel ? convert(answer.rounded) : nb::none()}},
                    to_keywords(answer.verdict));
  }
  return make_report("Separation",
                     {{"generating_products", result.product_count},
                      {"matrix", result.representation.marginal ? "K" : "L"},
                      {"kernels", make_named_values(verdicts)}},
                     keywords);
}

nb::object convert_decision(const argmax::LabelSet& labels, const argmax::Result& result,
                            Grade grade, const nb::object& ideal = nb::none()) {
  const bool is_decided = result.outcome != Outcome::undecided;
  const nb::object witness =
      !is_decided ? nb::none()
      : result.outcome == Outcome::holds
          ? make_report("Witness", {{"input", result.witness}})
          : make_report("Witness", {{"conflict", result.conflict},
                                    {"multipliers", convert_nonempty(result.multipliers)}});
  const Verdict verdict{result.outcome,
                        is_decided ? grade : Grade::none,
                        is_decided ? std::string(api::format_decision(result)) : "it timed out",
                        {}};
  return make_report("LabelSetVerdict",
                     {{"witness", witness},
                      {"labels", labels},
                      {"radius", result.radius_as_number()},
                      {"ideal", ideal}},
                     to_keywords(verdict));
}

nb::object summarize_decisions(const api::ArgmaxDecisions& decisions,
                               const std::optional<Rational>& general_position_count = {}) {
  return make_report("ArgmaxSummary", {{"argmaxable", decisions.argmaxable_count},
                                       {"unargmaxable", decisions.unargmaxable_count},
                                       {"undecided", decisions.undecided_count},
                                       {"interval", nb::cast(decisions.interval)},
                                       {"general_position",
                                        general_position_count
                                            ? nb::object(nb::int_(convert(general_position_count)))
                                            : nb::none()}});
}

nb::object convert_experiment_run(const experiments::ExperimentRun& run, experiments::Scale scale) {
  nb::list claims;
  for (const experiments::Claim& claim : run.findings.claims)
    claims.append(make_report(
        "Claim", {{"statement", claim.statement},
                  {"published", claim.published},
                  {"source", claim.source},
                  {"ours", claim.ours},
                  {"grade", claim.grade},
                  {"status", claim.status},
                  {"needs", claim.agrees ? convert(experiments::describe_shortfall(claim, scale))
                                         : nb::none()},
                  {"agrees", claim.agrees}}));
  nb::list tables;
  for (const experiments::Listing& table : run.findings.listings)
    tables.append(
        make_report("ResultTable",
                    {{"caption", table.caption}, {"header", table.header}, {"rows", table.rows}}));
  return make_report("ExperimentRun", {{"name", run.experiment->name},
                                       {"title", run.experiment->title},
                                       {"seconds", run.seconds},
                                       {"runs", run.findings.runs.size()},
                                       {"kept_runs", run.findings.reused_run_count},
                                       {"claims", claims},
                                       {"tables", tables}});
}

}  // namespace

nb::object to_python(const Witness& witness) {
  nb::list nodes;
  for (const auto& [id, kind, line] : witness.nodes)
    nodes.append(make_report(
        "WitnessNode",
        {{"id", id}, {"kind", kind}, {"line", line != 0 ? convert(line) : nb::none()}}));
  const nb::object report =
      make_report("Witness", {{"nodes", witness.nodes.empty() ? nb::none() : nb::object(nodes)},
                              {"variables", convert_nonempty(witness.variables)},
                              {"state", convert_witness_values(witness.state)},
                              {"quantities", convert_witness_values(witness.values)},
                              {"vtree", convert_nonempty(witness.vtree)}});
  return nb::len(report) == 0 ? nb::none() : report;
}

nb::object to_python(const Verdict& verdict) {
  return make_report("Verdict", {}, to_keywords(verdict));
}

nb::object to_python(const api::QueryResult& result) {
  if (!result.plan) return convert_answer(result.answer);
  nb::list steps;
  for (const auto& [operation, inputs, needs, cost, size, unit, seconds] : result.plan->steps)
    steps.append(make_report("PlanStep", {{"operation", operation},
                                          {"inputs", inputs},
                                          {"needs", needs},
                                          {"size", size},
                                          {"unit", unit},
                                          {"cost", cost},
                                          {"seconds", seconds}}));
  return make_report("Explanation", {{"value", convert_answer(result.answer)}, {"plan", steps}});
}

nb::object to_python(const RowValues& values) {
  const nb::object distinct_values = convert(values.values);
  nb::list rows;
  for (const std::size_t index : values.value_index_by_row) rows.append(distinct_values[index]);
  return rows;
}

nb::object to_python(const learning::TrainingState& state) {
  return convert_epoch(state, state.history.size() - 1);
}

nb::object to_python(const OptionValue& value) {
  return std::visit(
      []<class T>(const T& alternative) {
        // No option has a non-empty mapping as its default or among a run's settings.
        if constexpr (std::same_as<T, std::monostate> || requires { typename T::mapped_type; }) {
          return nb::object(nb::none());
        } else {
          return convert(alternative);
        }
      },
      value);
}

nb::object to_python(const Option& option) {
  nb::object default_value = to_python(option.get());
  if (nb::isinstance<nb::list>(default_value) && nb::len(default_value) == 0)
    default_value = nb::none();
  return make_report("OptionInfo", {{"name", option.name},
                                    {"type", option.type},
                                    {"description", option.description},
                                    {"default", default_value},
                                    {"default_text", option.default_text},
                                    {"value_name", option.value_name},
                                    {"choices", option.choices},
                                    {"range", nb::cast(option.range)}});
}

nb::object to_python(const experiments::Experiment& experiment) {
  return make_report(
      "ExperimentInfo",
      {{"name", experiment.name}, {"title", experiment.title}, {"summary", experiment.summary}});
}

nb::object to_python(const api::ArgmaxResult& result) {
  nb::list verdicts;
  for (std::size_t i = 0; i < result.sets.size(); ++i)
    verdicts.append(convert_decision(result.sets[i], result.decisions.results[i], result.grade));
  return make_report(
      "Argmaxability",
      {{"labels", result.label_count},
       {"features", result.feature_count},
       {"summary", summarize_decisions(result.decisions, result.general_position_count)},
       {"box_of_radii", result.radius_box},
       {"results", verdicts}});
}

nb::object to_python(const api::CheckResult& result) {
  nb::dict verdicts;
  for (const auto& [property, verdict] : result.properties)
    verdicts[property.c_str()] = to_python(verdict);
  return make_named_values(verdicts);
}

nb::object to_python(const api::DataListResult& result) {
  nb::list data_sets;
  for (const api::DataSetInfo& info : result.data_sets)
    data_sets.append(make_report("DataSetInfo", {{"name", info.name},
                                                 {"cached", info.is_cached},
                                                 {"credit", info.credit},
                                                 {"licence", info.licence},
                                                 {"origin", info.origin}}));
  return data_sets;
}

nb::object to_python(const api::DftResult& result) {
  if (const auto& classifier = result.classifier)
    return make_report("DftClassifier", {{"output", classifier->output},
                                         {"parameters", classifier->parameter_count},
                                         {"f1", classifier->f1},
                                         {"f1_at_3", classifier->f1_at_3}});
  nb::list verdicts;
  for (std::size_t i = 0; i < result.sets.size(); ++i)
    verdicts.append(
        convert_decision(result.sets[i], result.rounded.results[i], Grade::exact,
                         convert_decision(result.sets[i], result.ideal.results[i], Grade::exact)));
  return make_report("Argmaxability", {{"labels", result.label_count},
                                       {"features", result.feature_count},
                                       {"type", result.type},
                                       {"summary", summarize_decisions(result.rounded)},
                                       {"ideal_summary", summarize_decisions(result.ideal)},
                                       {"results", verdicts}});
}

nb::object to_python(const api::EvalResult& result) {
  nb::dict keywords;
  if (const auto* exact = std::get_if<api::ExactLikelihoods>(&result.likelihoods)) {
    keywords["arithmetic"] = "exact";
    keywords["mean_log_likelihood"] = exact->mean ? convert(exact->mean) : convert(-HUGE_VAL);
    keywords["rows"] = convert(exact->probabilities);
  } else {
    const auto& floats = std::get<api::FloatLikelihoods>(result.likelihoods);
    keywords["arithmetic"] = "floating point";
    keywords["mean_log_likelihood"] = floats.mean;
    keywords["rows"] = convert(floats.log_probabilities);
    keywords["bits_per_dimension"] = convert(floats.bits_per_dimension);
    keywords["mean_of_other_rows"] = convert(floats.finite_mean);
    if (const auto& audit = floats.audit)
      keywords["audit"] = make_report("Audit", {{"rows", audit->row_count},
                                                {"largest_error", audit->max_error},
                                                {"row", audit->worst_row}});
  }
  return make_report("Likelihood",
                     {{"count", result.row_count},
                      {"density", result.is_density},
                      {"zero_probability_rows", result.zero_probability_row_count}},
                     keywords);
}

nb::object to_python(const api::InfoResult& result) {
  const ModelDescription& description = result.description;
  nb::dict counts;
  for (const auto& [name, count] : description.counts) counts[name.c_str()] = count;
  if (description.parts) {
    nb::dict parts;
    for (const auto& [function, count] : *description.parts) parts[function.c_str()] = count;
    counts["parts"] = make_named_values(parts);
  }
  nb::list names;
  nb::list domains;
  for (Variable v = 0; v < result.variables.size(); ++v) {
    names.append(decode_text(result.variables.name(v)));
    domains.append(decode_text(result.variables.domain(v).str()));
  }
  return make_report("ModelInfo",
                     {{"format", result.format},
                      {"kind", description.kind},
                      {"shape", description.shape},
                      {"names", names},
                      {"domains", domains}},
                     counts);
}

nb::object to_python(const api::RankResult& result) {
  const RankBounds& bounds = result.bounds;
  return make_report("RankBounds", {{"lower", bounds.lower},
                                    {"upper", bounds.upper},
                                    {"grade", bounds.grade},
                                    {"verdict", bounds.lower == bounds.upper ? Outcome::holds
                                                                             : Outcome::undecided},
                                    {"rows", result.row_count},
                                    {"columns", result.column_count},
                                    {"lower_reason", bounds.lower_reason},
                                    {"upper_reason", bounds.upper_reason}});
}

nb::object to_python(const api::ReproduceResult& result) {
  nb::list runs;
  for (const experiments::ExperimentRun& run : result.runs)
    runs.append(convert_experiment_run(run, result.scale));
  return make_report("Reproduction", {{"scale", result.scale},
                                      {"report", result.report},
                                      {"experiments", runs},
                                      {"html", result.html}});
}

nb::object to_python(const api::SeparationResult& result) {
  nb::dict keywords = to_keywords(result.verdict);
  keywords["function"] = convert(result.function);
  keywords["variables"] = result.variable_count;
  keywords["trials"] = convert(result.trial_count);
  return std::visit([&](const auto& bounds) { return convert_bounds(bounds, keywords); },
                    result.bounds);
}

nb::object to_python(const api::TrainResult& result) {
  nb::dict columns;
  for (Variable v = 0; v < result.schema.size(); ++v)
    columns[convert(result.schema.name(v))] =
        convert(learning::get_type_name(learning::get_column_type(result.schema.spaces[v])));
  nb::dict settings;
  const auto add_settings = [&](auto values) {
    for (const Option& option : OptionTable(values)) {
      std::string key(option.name);
      std::ranges::replace(key, '_', '-');
      settings[key.c_str()] = to_python(option.get());
    }
  };
  std::visit(add_settings, result.settings);
  nb::list history;
  for (std::size_t i = 0; i < result.state.history.size(); ++i)
    history.append(convert_epoch(result.state, i));
  const std::size_t best_epoch = result.state.find_best_epoch();
  return make_report("Fit", {{"model", make_model(result.model.value())},
                             {"output", convert_nonempty(result.output)},
                             {"parameters", result.parameter_count},
                             {"rows_per_second", result.rows_per_second},
                             {"mean_log_likelihood", result.mean_log_likelihood},
                             {"bits_per_dimension", result.bits_per_dimension},
                             {"validation_log_likelihood", result.validation_log_likelihood},
                             {"best_epoch", best_epoch != 0 ? convert(best_epoch) : nb::none()},
                             {"epochs", result.state.history.size()},
                             {"curve", result.curve_svg},
                             {"columns", make_named_values(columns)},
                             {"settings", make_named_values(settings)},
                             {"history", history}});
}

nb::object to_python(const api::VerifyResult& result) {
  return make_report("Verification", {{"statements", result.statements}, {"lemmas", result.lemmas}},
                     to_keywords(result.verdict));
}

}  // namespace tractate::python
