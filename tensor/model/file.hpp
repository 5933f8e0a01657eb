#pragma once

// Reads and writes networks as safetensors files. docs/reference/formats.md specifies the layout.

#include <map>
#include <optional>

#include <tractate/base/io/input_file.hpp>
#include <tractate/tensor/model/network.hpp>

namespace tractate::tensor {

/// Optional data that is saved with a network, such as the state of a checkpoint.
struct Attachments {
  std::map<std::string, std::string> metadata{};
  /// Arrays with the layout of the weights, keyed by the prefix of their tensor names.
  std::map<std::string, std::span<const float>> arrays{};
  /// If not empty, these are saved instead of the network's weights.
  std::span<const float> weights{};
  /// A flat array whose layout the learner defines.
  std::span<const float> learner{};
};

/// The contents of a file: the network and the `Attachments` that were saved with it.
struct NetworkFile {
  Network network;
  std::map<std::string, std::string> metadata;
  std::map<std::string, AlignedVector<float>> arrays;
  std::vector<float> learner{};
};

/// The networks of a model file, which may hold a circuit that is derived from several.
struct NetworkSet {
  std::vector<std::shared_ptr<const Network>> networks{};
  /// The JSON text that defines the derived circuit, which tensor/exact/product_file.hpp reads and
  /// writes. If it is absent, there is one network, which is the model.
  std::optional<std::string> products{};
};

/// The message of the InputError for a derived circuit where a single network is required.
inline constexpr const char* derived_circuit_error =
    "expected a trained layered circuit, got one that is derived by an operation such as "
    "condition, "
    "marginalize, normalize or a product; use the model that it was derived from";

/// Returns the contents of `file`. Throws an InputError that names the file if it is invalid, or
/// holds a derived circuit.
[[nodiscard]] NetworkFile read_network_file(InputFile& file);
/// Returns the network at `path`, without attachments. Throws as `read_network_file` does.
[[nodiscard]] Network load_network(const std::string& path);
/// Writes `network` and `attachments` to `path`.
void save_network(const Network& network, const std::string& path,
                  const Attachments& attachments = {});

/// Returns the networks of a file of any version. Throws an InputError that names the file if it is
/// invalid.
[[nodiscard]] NetworkSet read_network_set(InputFile& file);
/// Writes `set`, which must have `products`, to `path`.
void save_network_set(const NetworkSet& set, const std::string& path);

/// Returns whether `name` is valid UTF-8, as a variable name must be to be saved.
[[nodiscard]] bool is_valid_utf8(std::string_view name);

}  // namespace tractate::tensor
