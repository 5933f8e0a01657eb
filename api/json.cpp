// The keys of these documents, and their meanings, are stable: scripts rely on them.

#include <tractate/api/json_document.hpp>

#include <fmt/format.h>

#include <tractate/base/text.hpp>
#include <tractate/learning/type_inference.hpp>

namespace tractate::api {
namespace {

Json encode_bound(std::optional<long> bound) {
  return !bound ? Json() : *bound == separations::LowerBound::infinite ? Json("inf") : Json(*bound);
}

Json encode_bounds(Json lower, Json upper, Grade grade) {
  Json json;
  json["lower"] = std::move(lower);
  json["upper"] = std::move(upper);
  json["grade"] = to_string(grade);
  return json;
}

void add_class_bounds(Json& json, const ClassSeparation& bounds, const JsonStyle& style) {
  const auto& [separation, cut] = bounds;
  json["vtrees"] = cut.empty() ? "all" : "cut";
  if (!cut.empty()) json["cut"] = cut;
  for (const ModelClass model_class : all_classes) {
    const auto& [lower, upper, upper_at_cut, grade, circuit] = separation.bounds[model_class];
    Json entry = encode_bounds(encode_bound(lower.size), encode_bound(upper), grade);
    if (cut.empty()) {
      entry["width"] = lower.width;
      entry["balanced"] = lower.balanced;
    } else {
      entry["upper_at_cut"] = encode_bound(upper_at_cut);
    }
    json["bounds"][std::string(to_string(model_class))] = std::move(entry);
  }
  json["gaps"] = Json::array();
  for (const separations::Gap& gap : separation.gaps()) {
    Json& entry = json["gaps"].emplace_back();
    entry["small"] = to_string(gap.small);
    entry["large"] = to_string(gap.large);
    entry["only_at_cut"] = gap.only_at_cut;
  }
  json["lemmas"] = separation.certificate.lemmas;
  if (!separation.limit_reason.empty())
    json["limit"] = format_message(separation.limit_reason, style);
}

void add_tree_bounds(Json& json, const separations::TreeBounds& bounds) {
  json["bounds"]["generating"] = encode_bounds(Json(), bounds.product_count, bounds.products_grade);
  Json monotone = encode_bounds(bounds.monotone_lower, Json(), Grade::certificate);
  monotone["vertices"] = bounds.subgraph_vertex_count;
  monotone["trees"] = bounds.tree_count;
  monotone["rectangle"] = bounds.max_rectangle_area;
  json["bounds"]["monotone"] = std::move(monotone);
  json["lemmas"] = bounds.certificate.lemmas;
}

void add_kernels(Json& json, const KernelSeparation& kernels, const JsonStyle& style) {
  json["generating_products"] = kernels.product_count;
  json["matrix"] = kernels.representation.marginal ? "K" : "L";
  for (std::size_t i = 0; const auto& answer : kernels.representation.classes) {
    Json entry = encode_verdict(answer.verdict, style);
    entry["solver"] = to_string(answer.solver);
    if (answer.kernel) {
      entry["kernel"] = format_kernel(answer);
      entry["rounded"] = answer.rounded;
    }
    json["kernels"][std::string(separations::kernel_class_names.at(i++))] = std::move(entry);
  }
}

Json encode_decision(const argmax::LabelSet& set, const argmax::Result& result, Grade grade,
                     const JsonStyle& style) {
  const bool is_decided = result.outcome != Outcome::undecided;
  Json json = encode_verdict({result.outcome,
                              is_decided ? grade : Grade::none,
                              std::string(is_decided ? format_decision(result) : "it timed out"),
                              {}},
                             style);
  json["labels"] = set;
  if (result.outcome == Outcome::holds)
    json["witness"]["input"] = argmax::format_rationals(result.witness);
  if (result.outcome == Outcome::refuted) json["witness"]["conflict"] = result.conflict;
  if (!result.multipliers.empty())
    json["witness"]["multipliers"] = argmax::format_rationals(result.multipliers);
  if (const std::optional<Number> radius = result.radius_as_number())
    json["radius"] = encode_number(*radius, style);
  return json;
}

Json encode_decision_counts(const ArgmaxDecisions& decisions) {
  Json json;
  json["argmaxable"] = decisions.argmaxable_count;
  json["unargmaxable"] = decisions.unargmaxable_count;
  json["undecided"] = decisions.undecided_count;
  if (decisions.interval) json["interval"] = *decisions.interval;
  return json;
}

}  // namespace

Json encode_float(double value) {
  return std::isfinite(value) ? Json(value) : Json(fmt::format("{}", value));
}

Json encode_number(const Number& number, const JsonStyle& style) {
  const auto [decimal, exact, lower, upper] = describe(number, style.digits);
  Json json;
  if (decimal) json["decimal"] = *decimal;
  if (exact) json["exact"] = *exact;
  if (lower) json["lower"] = *lower;
  if (upper) json["upper"] = *upper;
  return json;
}

Json encode_named_values(const Witness::NamedValues& values, bool are_states) {
  Json::object_t object;
  for (const auto& [name, value] : values) {
    const auto state = are_states ? parse_as<int>(value) : std::nullopt;
    object.emplace_back(name, state ? Json(*state) : Json(value));
  }
  return object;
}

Json encode_witness(const Witness& witness) {
  Json json;
  for (const auto& [id, kind, line] : witness.nodes) {
    Json& node = json["nodes"].emplace_back();
    node["id"] = id;
    node["kind"] = kind;
    if (line != 0) node["line"] = line;
  }
  if (!witness.variables.empty()) json["variables"] = witness.variables;
  if (!witness.state.empty()) json["state"] = encode_named_values(witness.state, true);
  if (!witness.values.empty()) json["values"] = encode_named_values(witness.values, false);
  if (!witness.vtree.empty()) json["vtree"] = witness.vtree;
  return json;
}

Json encode_verdict(const Verdict& verdict, const JsonStyle& style) {
  Json json;
  json["verdict"] = to_string(verdict.outcome);
  json["grade"] = verdict.grade == Grade::none ? Json() : Json(to_string(verdict.grade));
  json["reason"] = format_message(verdict.reason, style);
  json["witness"] = encode_witness(verdict.witness);
  return json;
}

Json start_with_output(const std::string& path) {
  Json json;
  json["output"] = path.empty() ? Json() : Json(path);
  return json;
}

std::string dump_json(const Json& document, const JsonStyle& style) {
  return document.dump(style.indent, ' ', false, Json::error_handler_t::replace);
}

std::string format_message(std::string_view message, const JsonStyle& style) {
  return style.rewrite_message != nullptr ? style.rewrite_message(message) : std::string(message);
}

std::string format_json(const Verdict& verdict, const JsonStyle& style) {
  return dump_json(encode_verdict(verdict, style), style);
}

std::string format_json(const Witness& witness, const JsonStyle& style) {
  return dump_json(encode_witness(witness), style);
}

std::string format_error_json(std::string_view message, const Witness& witness,
                              const JsonStyle& style) {
  Json json;
  json["error"]["message"] = format_message(message, style);
  if (Json evidence = encode_witness(witness); !evidence.is_null())
    json["error"]["witness"] = std::move(evidence);
  return dump_json(json, style);
}

std::string format_json(const InfoResult& result, const JsonStyle& style) {
  const ModelDescription& description = result.description;
  Json json;
  json["format"] = result.format;
  json["kind"] = description.kind;
  for (const auto& [name, count] : description.counts) json[name] = count;
  if (description.shape) json["shape"] = *description.shape;
  if (description.parts) json["parts"] = *description.parts;
  Json::array_t names;
  Json::array_t domains;
  for (Variable v = 0; v < result.variables.size(); ++v) {
    names.emplace_back(result.variables.name(v));
    domains.emplace_back(result.variables.domain(v).str());
  }
  json["names"] = std::move(names);
  json["domains"] = std::move(domains);
  return dump_json(json, style);
}

std::string format_json(const CheckResult& result, const JsonStyle& style) {
  Json json;
  for (const auto& [name, verdict] : result.properties)
    json["properties"][name] = encode_verdict(verdict, style);
  return dump_json(json, style);
}

std::string format_json(const EvalResult& result, const JsonStyle& style) {
  const auto* floats = std::get_if<FloatLikelihoods>(&result.likelihoods);
  Json json;
  Json::array_t rows;
  if (floats != nullptr) {
    json["mean_log_likelihood"] = encode_float(floats->mean);
    for (std::size_t row = 0; result.lists_rows && row < result.row_count; ++row)
      rows.push_back(encode_float(floats->log_probabilities[row]));
  } else {
    const auto& [probabilities, mean] = std::get<ExactLikelihoods>(result.likelihoods);
    if (mean) {
      json["mean_log_likelihood"] = encode_number(*mean, style);
    } else {
      json["mean_log_likelihood"]["decimal"] = "-inf";
    }
    for (std::size_t row = 0; result.lists_rows && row < result.row_count; ++row)
      rows.push_back(encode_number(probabilities[row], style));
  }
  json["count"] = result.row_count;
  json["arithmetic"] = floats != nullptr ? "floating point" : "exact";
  if (result.is_density) json["density"] = true;
  if (floats != nullptr && floats->bits_per_dimension)
    json["bits_per_dimension"] = encode_float(*floats->bits_per_dimension);
  if (floats != nullptr && floats->finite_mean) {
    json["zero_probability_rows"] = result.zero_probability_row_count;
    json["mean_of_other_rows"] = encode_float(*floats->finite_mean);
  }
  if (floats != nullptr && floats->audit) {
    const auto& [audited_row_count, largest_error, worst_row] = *floats->audit;
    json["audit"]["rows"] = audited_row_count;
    json["audit"]["largest_error"] = encode_float(largest_error);
    json["audit"]["row"] = worst_row;
  }
  if (result.lists_rows) json["rows"] = std::move(rows);
  return dump_json(json, style);
}

std::string format_json(const RowsResult& result, const JsonStyle& style) {
  Json json = start_with_output(result.output);
  json["count"] = result.row_count;
  return dump_json(json, style);
}

std::string format_json(const TrainResult& result, const JsonStyle& style) {
  Json json = start_with_output(result.output);
  json["parameters"] = result.parameter_count;
  json["rows_per_second"] = result.rows_per_second;
  json["mean_log_likelihood"] = encode_float(result.mean_log_likelihood);
  if (result.bits_per_dimension)
    json["bits_per_dimension"] = encode_float(*result.bits_per_dimension);
  if (result.validation_log_likelihood) {
    json["validation_log_likelihood"] = encode_float(*result.validation_log_likelihood);
    json["best_epoch"] = result.state.find_best_epoch();
  }
  json["epochs"] = result.state.history.size();
  json["curve"] = result.curve.empty() ? Json() : Json(result.curve);
  Json::object_t column_types;
  for (Variable v = 0; v < result.schema.size(); ++v)
    column_types.emplace_back(
        result.schema.name(v),
        learning::get_type_name(learning::get_column_type(result.schema.spaces[v])));
  json["columns"] = std::move(column_types);
  json["settings"] = Json::parse(
      std::visit([](const auto& settings) { return settings.format_json(); }, result.settings));
  json["history"] = Json::parse(result.state.format_json())["history"];
  return dump_json(json, style);
}

std::string format_json(const CompressionSummary& result, const JsonStyle& style) {
  Json json = start_with_output(result.output);
  json["rows"] = result.row_count;
  json["bytes"] = result.byte_count;
  json["bits_per_dimension"] = result.bits_per_dimension;
  return dump_json(json, style);
}

std::string format_json(const CompileResult& result, const JsonStyle& style) {
  Json json;
  json["variables"] = result.variable_count;
  json["elements"] = result.element_count;
  json["nodes"] = result.circuit.node_count();
  json["edges"] = result.circuit.edge_count();
  json["seconds"] = result.seconds;
  json["models"] = encode_number(result.model_count, style);
  if (result.weighted_count) json["weighted_count"] = encode_number(*result.weighted_count, style);
  if (result.equivalence) json["equivalent"] = encode_verdict(*result.equivalence, style);
  if (!result.output.empty()) json["output"] = result.output;
  return dump_json(json, style);
}

std::string format_json(const ConvertResult& result, const JsonStyle& style) {
  return dump_json(start_with_output(result.output), style);
}

std::string format_json(const PlotResult& result, const JsonStyle& style) {
  return dump_json(start_with_output(result.output), style);
}

std::string format_json(const RankResult& result, const JsonStyle& style) {
  const RankBounds& bounds = result.bounds;
  Json json = encode_bounds(bounds.lower, bounds.upper, bounds.grade);
  json["verdict"] = to_string(bounds.lower == bounds.upper ? Outcome::holds : Outcome::undecided);
  json["rows"] = result.row_count;
  json["columns"] = result.column_count;
  json["lower_reason"] = format_message(bounds.lower_reason, style);
  json["upper_reason"] = format_message(bounds.upper_reason, style);
  return dump_json(json, style);
}

std::string format_json(const SeparationResult& result, const JsonStyle& style) {
  const auto* classes = std::get_if<ClassSeparation>(&result.bounds);
  Json json = classes != nullptr ? Json() : encode_verdict(result.verdict, style);
  json["function"] = result.function;
  json["variables"] = result.variable_count;
  if (result.trial_count) json["trials"] = *result.trial_count;
  if (classes != nullptr) {
    json.update(encode_verdict(result.verdict, style));
    add_class_bounds(json, *classes, style);
  } else if (const auto* kernels = std::get_if<KernelSeparation>(&result.bounds)) {
    add_kernels(json, *kernels, style);
  } else {
    add_tree_bounds(json, std::get<separations::TreeBounds>(result.bounds));
  }
  return dump_json(json, style);
}

std::string format_json(const ArgmaxResult& result, const JsonStyle& style) {
  Json json;
  json["labels"] = result.label_count;
  json["features"] = result.feature_count;
  json["summary"] = encode_decision_counts(result.decisions);
  if (result.general_position_count)
    json["summary"]["general_position"] = result.general_position_count->str();
  if (result.radius_box) json["box_of_radii"] = result.radius_box->str();
  Json& decisions = json["results"] = Json::array();
  for (std::size_t k = 0; k < result.sets.size(); ++k)
    decisions.push_back(
        encode_decision(result.sets[k], result.decisions.results[k], result.grade, style));
  return dump_json(json, style);
}

std::string format_json(const DftResult& result, const JsonStyle& style) {
  Json json;
  if (result.classifier) {
    json = start_with_output(result.classifier->output);
    json["parameters"] = result.classifier->parameter_count;
    json["f1"] = result.classifier->f1;
    json["f1_at_3"] = result.classifier->f1_at_3;
    return dump_json(json, style);
  }
  json["labels"] = result.label_count;
  json["features"] = result.feature_count;
  json["type"] = result.type;
  json["results"] = Json::array();
  for (std::size_t k = 0; k < result.sets.size(); ++k) {
    Json entry = encode_decision(result.sets[k], result.rounded.results[k], Grade::exact, style);
    entry["ideal"] = encode_decision(result.sets[k], result.ideal.results[k], Grade::exact, style);
    json["results"].push_back(std::move(entry));
  }
  json["summary"] = encode_decision_counts(result.rounded);
  json["ideal_summary"] = encode_decision_counts(result.ideal);
  return dump_json(json, style);
}

std::string format_json(const VerifyResult& result, const JsonStyle& style) {
  Json json = encode_verdict(result.verdict, style);
  json["statements"] = result.statements;
  json["lemmas"] = result.lemmas;
  return dump_json(json, style);
}

std::string format_json(const DataListResult& result, const JsonStyle& style) {
  Json json;
  json["cache"] = result.cache_directory;
  Json& data_sets = json["sets"] = Json::array();
  for (const DataSetInfo& data_set : result.data_sets) {
    Json& entry = data_sets.emplace_back();
    entry["name"] = data_set.name;
    entry["cached"] = data_set.is_cached;
    entry["credit"] = data_set.credit;
    entry["licence"] = data_set.licence;
    entry["origin"] = data_set.origin;
  }
  return dump_json(json, style);
}

std::string format_json(const DataFetchResult& result, const JsonStyle& style) {
  Json json;
  json["cache"] = result.cache_directory;
  json["files"] = result.files;
  return dump_json(json, style);
}

}  // namespace tractate::api
