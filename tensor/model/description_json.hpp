#pragma once

// The JSON description of a network in a model file. Malformed JSON throws the exceptions of the
// JSON library, which `read_model_file` converts.

#include <nlohmann/json.hpp>

#include <tractate/tensor/model/network.hpp>

namespace tractate::tensor {

/// Returns the variables, the layers and the field of each circuit of `network`.
[[nodiscard]] nlohmann::json encode_network(const Network& network);
/// Returns the structure that `description`, a result of `encode_network`, describes.
[[nodiscard]] std::shared_ptr<const Structure> decode_structure(const nlohmann::json& description);

/// Returns `json` as an integer below `no_id`, or throws an InputError. The JSON library's
/// conversion would silently wrap negative numbers and truncate fractions.
[[nodiscard]] std::uint32_t parse_natural(const nlohmann::json& json);

/// Returns the enumerator that the string `json` names, or throws an InputError.
template <class Enum>
[[nodiscard]] Enum parse_json_enum(const nlohmann::json& json) {
  return parse_enum<Enum>(json.get<std::string>());
}

}  // namespace tractate::tensor
