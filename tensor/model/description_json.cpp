#include <tractate/tensor/model/description_json.hpp>

#include <fmt/format.h>

#include <tractate/base/error.hpp>

namespace tractate::tensor {

template <>
struct EnumNames<StateLabels::Type> {
  static constexpr std::array<std::string_view, 3> all{"text", "number", "boolean"};
};

namespace {

using Json = nlohmann::json;

Json encode_json(const StateLabels& labels) {
  Json label_texts = Json::array();
  for (State state = 0; state < labels.size(); ++state) label_texts.push_back(labels[state]);
  return {{"labels", std::move(label_texts)}, {"label_type", get_enum_name(labels.type())}};
}

Json encode_json(const Signature& signature) {
  Json variables = Json::array();
  for (Variable v = 0; v < signature.size(); ++v) {
    const Input& input = signature.inputs[v];
    Json& entry = variables.emplace_back(
        Json{{"name", signature.names[v]}, {"input", get_enum_name(input.family)}});
    if (!input.is_real()) entry["states"] = input.size;
    if (signature.labels.contains(v)) entry.update(encode_json(*signature.labels.at(v)));
    if (input.family == Family::spline)
      entry.update({{"intervals", input.size}, {"start", input.start}, {"step", input.step}});
  }
  return variables;
}

Signature read_signature(const Json& model) {
  Signature signature;
  for (const Json& entry : model.at("variables")) {
    const auto name = entry.at("name").get<std::string>();
    if (signature.names.find(name) != no_id)
      throw InputError(fmt::format("the variable name {} is not unique", quote(name)));
    signature.names.add(name);
    Input input{.family = parse_json_enum<Family>(entry.at("input"))};
    if (!input.is_real()) input.size = parse_natural(entry.at("states"));
    if (input.family == Family::spline) {
      input = {Family::spline, parse_natural(entry.at("intervals")),
               entry.at("start").get<double>(), entry.at("step").get<double>()};
    }
    if (entry.contains("labels")) {
      signature.labels[signature.size() - 1] = std::make_shared<const StateLabels>(
          entry["labels"].get<std::vector<std::string>>(),
          parse_json_enum<StateLabels::Type>(entry.at("label_type")));
    }
    signature.inputs.push_back(input);
  }
  if (model.contains("shape")) {
    for (const Json& extent : model["shape"]) signature.shape.push_back(parse_natural(extent));
  }
  return signature;
}

std::vector<Layer> read_layers(const Json& model) {
  std::vector<Layer> layers;
  for (const Json& entry : model.at("layers")) {
    Layer& layer = layers.emplace_back(Layer{parse_json_enum<Operation>(entry.at("type"))});
    if (layer.operation == Operation::input) {
      layer.variable = parse_natural(entry.at("variable"));
    } else {
      for (const Json& child : entry.at("of")) layer.children.push_back(parse_natural(child));
    }
    if (entry.contains("tied_to")) layer.tied_to = parse_natural(entry["tied_to"]);
  }
  return layers;
}

}  // namespace

Json encode_network(const Network& network) {
  Json layers = Json::array();
  for (LayerId id = 0; id < network.structure().size(); ++id) {
    const Layer& layer = network.structure()[id];
    Json& entry = layers.emplace_back(Json{{"type", get_enum_name(layer.operation)}});
    if (layer.operation == Operation::input) entry["variable"] = layer.variable;
    if (layer.operation != Operation::input) entry["of"] = layer.children;
    if (layer.tied_to != no_id) entry["tied_to"] = layer.tied_to;
  }
  Json circuits = Json::array();
  for (const Component& component : network.components())
    circuits.push_back(get_enum_name(component.field));
  return {{"variables", encode_json(network.signature())},
          {"shape", network.signature().shape},
          {"layers", std::move(layers)},
          {"circuits", std::move(circuits)}};
}

std::shared_ptr<const Structure> decode_structure(const Json& description) {
  return std::make_shared<const Structure>(read_signature(description), read_layers(description));
}

std::uint32_t parse_natural(const Json& json) {
  if (!json.is_number_unsigned() || json.get<std::uint64_t>() >= no_id)
    throw InputError(fmt::format(
        "a count or index in the model's description is {}; expected an integer from 0 to {}",
        json.is_number() ? json.dump() : json.type_name(), no_id - 1));
  return json.get<std::uint32_t>();
}

}  // namespace tractate::tensor
