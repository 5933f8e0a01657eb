#include <tractate/tensor/model/file.hpp>

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tractate/base/error.hpp>
#include <tractate/base/io/safetensors.hpp>
#include <tractate/base/text.hpp>
#include <tractate/tensor/model/description_json.hpp>

namespace tractate::tensor {
namespace {

using Json = nlohmann::json;

// A model is written in the lowest version that can represent it.
constexpr std::string_view version_without_labels = "1";
constexpr std::string_view version_with_labels = "2";
constexpr std::string_view version_with_products = "3";
constexpr const char* learner_tensor_name = "learner";

/// A block and the array, in the layout of its network's weights, that a tensor is stored in.
template <class Float>
struct StoredBlock {
  Block block;
  std::span<Float> array;

  [[nodiscard]] std::span<Float> get_row(std::size_t row) const {
    return array.subspan(block.offset + row * block.stride(), block.columns());
  }
};

template <class Float>
using NamedBlocks = std::vector<std::pair<std::string, StoredBlock<Float>>>;

std::string format_network_prefix(std::size_t index) { return fmt::format("network{}.", index); }

std::string format_tensor_name(std::string_view prefix, std::size_t component, LayerId layer) {
  return fmt::format("{}circuit{}.layer{}", prefix, component, layer);
}

std::vector<std::size_t> get_tensor_shape(const Block& block) {
  if (block.complex) return {block.rows, block.units, 2};
  return {block.rows, block.units};
}

std::string dump_description(const Json& description) {
  return description.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// Returns each block of `array` with its tensor name, in the order of the weights of `network`.
template <class Float>
NamedBlocks<Float> list_named_blocks(const Network& network, std::string_view prefix,
                                     std::span<Float> array) {
  NamedBlocks<Float> blocks;
  network.for_each_block([&](const Component& component, LayerId layer, const Block& block) {
    blocks.emplace_back(format_tensor_name(prefix, &component - network.components().data(), layer),
                        StoredBlock<Float>{block, array});
  });
  return blocks;
}

/// Returns the network that `model` describes, with zero weights. The layer widths come from the
/// shapes of the `tensors` whose names start with `prefix`.
Network make_zero_network(const Json& model, const std::vector<TensorEntry>& tensors,
                          std::string_view prefix) {
  const std::shared_ptr<const Structure> structure = decode_structure(model);
  std::map<std::string_view, const TensorEntry*> by_name;
  for (const TensorEntry& tensor : tensors) by_name[tensor.name] = &tensor;
  std::vector<Component> components;
  for (const Json& field : model.at("circuits")) {
    Component component{parse_json_enum<Field>(field)};
    for (LayerId id = 0; id < structure->size(); ++id) {
      const Layer& layer = (*structure)[id];
      if (!layer.owns_weights()) {
        component.units.push_back(
            component.units[layer.has_weights() ? layer.tied_to : layer.children[0]]);
        continue;
      }
      const std::string name = format_tensor_name(prefix, components.size(), id);
      const auto match = by_name.find(name);
      if (match == by_name.end() || match->second->shape.size() < 2)
        throw InputError(fmt::format("the matrix {} is missing", name));
      component.units.push_back(
          static_cast<std::uint32_t>(std::min<std::size_t>(match->second->shape[1], no_id)));
    }
    components.push_back(std::move(component));
  }
  return {structure, std::move(components)};
}

/// Returns the header of `file`, whose metadata has a supported version.
SafetensorsHeader read_versioned_header(InputFile& file) {
  SafetensorsHeader header = read_safetensors_header(file);
  if (!header.metadata.contains("tractate"))
    file.fail(
        "this safetensors file is no tractate model: its metadata lacks the key \"tractate\"");
  const std::string& version = header.metadata["tractate"];
  if (!is_one_of(version, {version_without_labels, version_with_labels, version_with_products})) {
    file.fail(
        fmt::format("the model has format version {}, and this release reads up to version {}",
                    quote(version), version_with_products));
  }
  return header;
}

/// The blocks that the tensors of a file are read into, by name.
class BlockReader {
 public:
  BlockReader(InputFile& file, const NamedBlocks<float>& blocks)
      : file_(file), blocks_(blocks.begin(), blocks.end()) {}

  [[nodiscard]] std::size_t block_count() const { return blocks_.size(); }

  /// Returns the block called `name`, which must have the shape of `tensor`.
  [[nodiscard]] StoredBlock<float> find_block(const TensorEntry& tensor,
                                              const std::string& name) const {
    const auto match = blocks_.find(name);
    if (match == blocks_.end())
      file_.fail(fmt::format("no layer has the tensor {}", quote(tensor.name)));
    if (tensor.shape != get_tensor_shape(match->second.block)) {
      file_.fail(fmt::format("the tensor {} has shape {}, expected {}", quote(tensor.name),
                             tensor.shape, get_tensor_shape(match->second.block)));
    }
    return match->second;
  }

  void read_block(const StoredBlock<float>& target) const {
    for (std::size_t row = 0; row < target.block.rows; ++row)
      read_floats(file_, target.get_row(row));
  }

  void require_end_of_file() const {
    if (!file_.peek(1).empty()) file_.fail("more bytes follow the last tensor");
  }

 private:
  InputFile& file_;
  std::map<std::string, StoredBlock<float>> blocks_;
};

/// Reads the tensors of a file of version 1 or 2.
NetworkFile read_single_network(InputFile& file, SafetensorsHeader header) {
  NetworkFile contents{
      make_zero_network(Json::parse(header.metadata["model"]), header.tensors, ""), {}, {}};
  const BlockReader reader(file,
                           list_named_blocks(contents.network, "", contents.network.weights()));
  std::map<std::string, std::size_t> tensor_counts;
  for (const TensorEntry& tensor : header.tensors) {
    if (tensor.name == learner_tensor_name) {
      // Reading in chunks keeps a corrupt header from causing a huge allocation.
      for (std::size_t read_count = 0; read_count < tensor.size();
           read_count = contents.learner.size()) {
        contents.learner.resize(std::min(tensor.size(), read_count + (1U << 20)));
        read_floats(file, std::span(contents.learner).subspan(read_count));
      }
      continue;
    }
    const std::size_t slash = tensor.name.find('/');
    StoredBlock<float> target = reader.find_block(tensor, tensor.name.substr(slash + 1));
    if (slash != std::string::npos) {
      const std::string prefix = tensor.name.substr(0, slash);
      contents.arrays[prefix].resize(target.array.size());
      target.array = contents.arrays[prefix];
      ++tensor_counts[prefix];
    }
    reader.read_block(target);
  }
  for (const auto& [prefix, count] : tensor_counts) {
    if (count != reader.block_count())
      file.fail(fmt::format("tensors of {} are missing: expected {}, got {}", quote(prefix),
                            reader.block_count(), count));
  }
  reader.require_end_of_file();
  contents.network.check_weights();
  contents.metadata = std::move(header.metadata);
  return contents;
}

/// Reads the tensors of a file of version 3.
NetworkSet read_several_networks(InputFile& file, SafetensorsHeader header) {
  for (const char* key : {"networks", "products"}) {
    if (!header.metadata.contains(key))
      file.fail(fmt::format("the metadata of format version 3 lacks the key {}", quote(key)));
  }
  NetworkSet set{.products = header.metadata["products"]};
  NamedBlocks<float> blocks;
  for (const Json& model : Json::parse(header.metadata["networks"])) {
    const std::string prefix = format_network_prefix(set.networks.size());
    const auto network =
        std::make_shared<Network>(make_zero_network(model, header.tensors, prefix));
    blocks.append_range(list_named_blocks(*network, prefix, network->weights()));
    set.networks.push_back(network);
  }
  const BlockReader reader(file, blocks);
  for (const TensorEntry& tensor : header.tensors)
    reader.read_block(reader.find_block(tensor, tensor.name));
  reader.require_end_of_file();
  for (const auto& network : set.networks) network->check_weights();
  return set;
}

void write_tensors(const std::string& path, SafetensorsHeader header,
                   const NamedBlocks<const float>& blocks, std::span<const float> learner) {
  for (const auto& [name, source] : blocks)
    header.tensors.push_back({name, get_tensor_shape(source.block)});
  if (!learner.empty()) header.tensors.push_back({learner_tensor_name, {learner.size()}});
  OutputFile file(path);
  write_safetensors_header(file, header);
  std::vector<float> packed;
  for (const auto& [name, source] : blocks) {
    packed.clear();
    for (std::size_t row = 0; row < source.block.rows; ++row)
      packed.append_range(source.get_row(row));
    write_floats(file, packed);
  }
  if (!learner.empty()) write_floats(file, learner);
  file.commit();
}

}  // namespace

NetworkFile read_network_file(InputFile& file) {
  std::optional<NetworkFile> contents;
  read_model_file(file, [&] {
    SafetensorsHeader header = read_versioned_header(file);
    if (header.metadata["tractate"] == version_with_products)
      file.fail(fmt::format("format version {}: {}", version_with_products, derived_circuit_error));
    contents = read_single_network(file, std::move(header));
  });
  return std::move(contents).value();
}

NetworkSet read_network_set(InputFile& file) {
  NetworkSet set;
  read_model_file(file, [&] {
    SafetensorsHeader header = read_versioned_header(file);
    if (header.metadata["tractate"] == version_with_products) {
      set = read_several_networks(file, std::move(header));
    } else {
      set.networks.push_back(
          std::make_shared<const Network>(read_single_network(file, std::move(header)).network));
    }
  });
  return set;
}

bool is_valid_utf8(std::string_view name) {
  return Json::parse(Json(name).dump(-1, ' ', false, Json::error_handler_t::ignore))
             .get<std::string>() == name;
}

Network load_network(const std::string& path) {
  InputFile file(path);
  return read_network_file(file).network;
}

void save_network(const Network& network, const std::string& path, const Attachments& attachments) {
  SafetensorsHeader header{attachments.metadata};
  header.metadata.emplace("tractate", network.signature().labels.empty() ? version_without_labels
                                                                         : version_with_labels);
  header.metadata["model"] = dump_description(encode_network(network));
  NamedBlocks<const float> blocks = list_named_blocks(
      network, "", attachments.weights.empty() ? network.weights() : attachments.weights);
  for (const auto& [prefix, array] : attachments.arrays)
    blocks.append_range(list_named_blocks(network, prefix + "/", array));
  write_tensors(path, std::move(header), blocks, attachments.learner);
}

void save_network_set(const NetworkSet& set, const std::string& path) {
  Json descriptions = Json::array();
  NamedBlocks<const float> blocks;
  for (const auto& network : set.networks) {
    blocks.append_range(list_named_blocks(*network, format_network_prefix(descriptions.size()),
                                          network->weights()));
    descriptions.push_back(encode_network(*network));
  }
  write_tensors(path,
                {{{"tractate", std::string(version_with_products)},
                  {"networks", dump_description(descriptions)},
                  {"products", set.products.value()}}},
                blocks, {});
}

}  // namespace tractate::tensor
