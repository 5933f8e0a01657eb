// The JSON document of a query. Its keys, and their meanings, are stable: scripts rely on them.

#include <tractate/api/answer_text.hpp>
#include <tractate/api/json_document.hpp>
#include <tractate/base/text.hpp>

namespace tractate::api {
namespace {

Json encode_map_state(const NamedMap& map, const JsonStyle& style) {
  const auto& [state, probability, upper_bound] = map.result;
  const Witness::NamedValues values = state.to_named_values(map.variables);
  Json::object_t assignment;
  for (Variable v = 0; v < values.size(); ++v) {
    const auto& [name, text] = values[v];
    const Cell cell = map.variables.is_real(v)
                          ? Cell::from_string(text)
                          : map.variables.domain(v).to_state_space().to_cell(state.state(v));
    const auto integer = parse_as<long>(text);
    assignment.emplace_back(name, cell.kind == Cell::Kind::boolean ? Json(cell.value != 0)
                                  : cell.kind == Cell::Kind::number && integer ? Json(*integer)
                                                                               : Json(text));
  }
  Json json;
  json["value"] = encode_number(probability, style);
  json["state"] = std::move(assignment);
  json["optimal"] = !upper_bound;
  if (map.unnormalized) json["unnormalized"] = true;
  if (upper_bound) json["upper_bound"] = encode_number(*upper_bound, style);
  return json;
}

Json encode_perturbation(const Perturbation& perturbation, const JsonStyle& style) {
  Json json;
  json["distance"] = encode_number(perturbation.distance, style);
  json["optimal"] = !perturbation.lower_bound;
  if (perturbation.lower_bound)
    json["lower_bound"] = encode_number(*perturbation.lower_bound, style);
  if (perturbation.distance.is_infinite()) return json;
  json["attained"] = perturbation.attained;
  json["state"] = encode_named_values(perturbation.state, true);
  json["value"] = encode_number(perturbation.value, style);
  return json;
}

/// Encodes `number`, which is part of `answer`, as an estimate if it is one.
Json encode_entry(const Answer& answer, const Number& number, const JsonStyle& style) {
  const std::optional<Estimate> estimate = find_estimate(answer, number);
  if (!estimate) return encode_number(number, style);
  Json json;
  json["estimate"] = encode_float(estimate->value);
  json["interval"] = Json::array({encode_float(estimate->lower), encode_float(estimate->upper)});
  json["grade"] = to_string(Grade::tested);
  return json;
}

Json encode_rows(const QueryResult& result, const RowNumbers& table, const JsonStyle& style) {
  Json json = start_with_output(result.output);
  json["count"] = table.rows.size();
  json["zero_probability_rows"] = count_impossible_rows(table);
  Json& rows = json["rows"] = Json::array();
  for (const std::optional<Number>& row : table.rows)
    rows.push_back(row ? encode_entry(result.answer, *row, style) : Json());
  return json;
}

Json encode_query_value(const QueryResult& result, const JsonStyle& style) {
  const Answer& answer = result.answer;
  const auto& value = answer.value;
  if (const auto* verdict = std::get_if<Verdict>(&value)) return encode_verdict(*verdict, style);
  if (const auto* map = std::get_if<NamedMap>(&value)) return encode_map_state(*map, style);
  if (const auto* perturbation = std::get_if<Perturbation>(&value))
    return encode_perturbation(*perturbation, style);
  if (const auto* table = std::get_if<RowNumbers>(&value))
    return encode_rows(result, *table, style);
  Json json;
  if (const auto* number = std::get_if<Number>(&value)) {
    if (find_estimate(answer, *number)) return encode_entry(answer, *number, style);
    json["value"] = encode_number(*number, style);
  } else if (const auto* named = std::get_if<NamedNumbers>(&value)) {
    Json::object_t values;
    for (const auto& [name, entry] : named->entries)
      values.emplace_back(name, encode_entry(answer, entry, style));
    json["values"] = std::move(values);
  } else {
    json = start_with_output(result.output);
    json["variables"] = get_variables(answer.find_model().value()).size();
  }
  if (const auto* circuit = std::get_if<Circuit>(&value)) {
    json["nodes"] = circuit->node_count();
    json["edges"] = circuit->edge_count();
  }
  return json;
}

Json encode_plan(const QueryPlan& plan) {
  Json steps = Json::array();
  for (const auto& [operation, inputs, needs, cost, size, unit, seconds] : plan.steps) {
    Json& step = steps.emplace_back();
    step["operation"] = operation;
    step["inputs"] = inputs;
    step["needs"] = needs;
    step["size"] = size;
    step["unit"] = unit;
    step["cost"] = cost;
    step["seconds"] = seconds;
  }
  return steps;
}

}  // namespace

std::string format_json(const QueryResult& result, const JsonStyle& style) {
  Json json = encode_query_value(result, style);
  if (!result.answer.approximation.empty()) json["method"] = result.answer.approximation;
  if (result.answer.sample_count > 0) json["samples"] = result.answer.sample_count;
  if (result.answer.density) json["density"] = true;
  if (result.answer.enumerated) json["enumerated"] = true;
  const auto add_remark = [&](const char* key, const std::optional<QueryPlan::Caveat>& remark) {
    if (!remark) return;
    json[key]["reason"] = format_message(remark->text, style);
    json[key]["witness"] = encode_witness(remark->witness);
  };
  add_remark("infinite", result.answer.infinite);
  add_remark("unproved", result.answer.unproved);
  if (result.plan) json["plan"] = encode_plan(*result.plan);
  return dump_json(json, style);
}

}  // namespace tractate::api
