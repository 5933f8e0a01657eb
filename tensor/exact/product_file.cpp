#include <tractate/tensor/exact/product_file.hpp>

#include <fmt/format.h>

#include <tractate/base/io/safetensors.hpp>
#include <tractate/tensor/exact/bounds/layered_marginals.hpp>
#include <tractate/tensor/model/description_json.hpp>
#include <tractate/tensor/model/file.hpp>

namespace tractate::tensor {

template <>
struct EnumNames<Factor::Part> {
  static constexpr std::array<std::string_view, 3> all{"function", "amplitude",
                                                       "conjugate_amplitude"};
};

namespace {

using Json = nlohmann::json;
using CircuitList = std::vector<std::shared_ptr<const LayeredCircuit>>;

/// Bounds the depth of the recursion through divisors.
constexpr std::size_t max_stored_product_count = 1000;
/// A product adds the copy numbers of its operands, which must not overflow.
constexpr VariableCopy max_stored_copy = 1 << 20;

void check_product_count(std::size_t count) {
  if (count > max_stored_product_count)
    throw Refusal(
        fmt::format("product_count={} exceeds the limit of {}", count, max_stored_product_count));
}

/// Numbers the distinct networks of a circuit, and its divisors in topological order.
class ProductIndex {
 public:
  explicit ProductIndex(const LayeredCircuit& circuit) { add_circuit(circuit); }

  std::vector<std::shared_ptr<const Network>> networks;
  std::vector<const LayeredCircuit*> circuits;
  std::map<const Network*, std::size_t> network_indices;

 private:
  void add_circuit(const LayeredCircuit& circuit) {
    if (std::ranges::contains(circuits, &circuit)) return;
    for (const Factor& factor : circuit.product().factors) add_network(factor.network);
    for (const auto& divisor : circuit.product().divisors) add_circuit(*divisor);
    circuits.push_back(&circuit);
  }

  void add_network(const std::shared_ptr<const Network>& network) {
    if (network_indices.contains(network.get())) return;
    const auto match = std::ranges::find_if(networks, [&](const auto& other) {
      return std::ranges::equal(network->weights(), other->weights()) &&
             std::ranges::equal(network->components(), other->components(), {}, &Component::units,
                                &Component::units) &&
             encode_network(*network) == encode_network(*other);
    });
    network_indices[network.get()] = match - networks.begin();
    if (match == networks.end()) networks.push_back(network);
  }
};

Json encode_endpoint(const std::optional<Rational>& endpoint) {
  return endpoint ? Json(endpoint->str()) : Json();
}

Json encode_mask(const Mask& mask) {
  Json entry{{"variable", mask.variable}, {"copy", mask.copy}, {"values", Json::array()}};
  for (const Rational& value : mask.values) entry["values"].push_back(value.str());
  for (const auto& [lower, upper] : mask.intervals)
    entry["intervals"].push_back(Json::array({encode_endpoint(lower), encode_endpoint(upper)}));
  return entry;
}

Json encode_product(const Product& product, const ProductIndex& index) {
  if (!product.scale.has_closed_form()) {
    throw Refusal(
        "the circuit cannot be saved, because it is scaled by a number that is only enclosed and "
        "has no closed form; to divide by the mass, use normalize");
  }
  Json entry{{"factors", Json::array()},
             {"masks", Json::array()},
             {"scale", product.scale.str()},
             {"divisors", Json::array()},
             {"normalized", product.is_normalized}};
  for (const auto& [network, part, hidden] : product.factors) {
    entry["factors"].push_back({{"network", index.network_indices.at(network.get())},
                                {"part", get_enum_name(part)},
                                {"hidden", Json::object_t(hidden.begin(), hidden.end())}});
  }
  for (const Mask& mask : product.masks) entry["masks"].push_back(encode_mask(mask));
  for (const auto& divisor : product.divisors)
    entry["divisors"].push_back(std::ranges::find(index.circuits, divisor.get()) -
                                index.circuits.begin());
  return entry;
}

/// Throws an InputError if `entry` has a key other than `keys`, which could change the function.
void reject_unknown_keys(const Json& entry, std::initializer_list<std::string_view> keys) {
  for (const auto& [key, value] : entry.get_ref<const Json::object_t&>()) {
    if (!std::ranges::contains(keys, key))
      throw InputError(fmt::format("the key {} is unknown", quote(key)));
  }
}

const Json::array_t& get_json_array(const Json& json) {
  return json.get_ref<const Json::array_t&>();
}

/// Returns the element of `items` at the index `json`. `role` names the index in the error.
template <class T>
const T& resolve_index(const std::vector<T>& items, const Json& json, std::string_view role) {
  const std::uint32_t index = parse_natural(json);
  if (index >= items.size())
    throw InputError(fmt::format("the {} index {} is out of range: it must be below {}", role,
                                 index, items.size()));
  return items[index];
}

VariableCopy decode_copy(const Json& json) {
  const VariableCopy copy = parse_natural(json);
  if (copy > max_stored_copy)
    throw InputError(fmt::format("copy={} exceeds the limit of {}", copy, max_stored_copy));
  return copy;
}

Rational decode_fraction(const Json& json) {
  const auto text = json.get<std::string>();
  if (auto value = Rational::parse(text)) return std::move(*value);
  throw InputError(fmt::format("expected a fraction, got {}", quote(text)));
}

std::optional<Rational> decode_endpoint(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(decode_fraction(json));
}

Mask decode_mask(const Json& entry) {
  reject_unknown_keys(entry, {"variable", "copy", "values", "intervals"});
  Mask mask{entry.at("variable").get<std::string>(), decode_copy(entry.at("copy"))};
  for (const Json& value : get_json_array(entry.at("values")))
    mask.values.push_back(decode_fraction(value));
  if (!entry.contains("intervals")) return mask;
  for (const Json& interval : get_json_array(entry["intervals"])) {
    if (interval.size() != 2)
      throw InputError(fmt::format("an interval of {} has {} endpoints, expected 2",
                                   quote(mask.variable), interval.size()));
    mask.intervals.push_back({decode_endpoint(interval.at(0)), decode_endpoint(interval.at(1))});
  }
  return mask;
}

Factor decode_factor(const Json& entry, const NetworkSet& set) {
  reject_unknown_keys(entry, {"network", "part", "hidden"});
  Factor factor{resolve_index(set.networks, entry.at("network"), "network"),
                parse_json_enum<Factor::Part>(entry.at("part"))};
  for (const auto& [name, copy] : entry.at("hidden").get_ref<const Json::object_t&>())
    factor.hidden[name] = decode_copy(copy);
  return factor;
}

/// Returns the product that `entry` describes. Its divisors are among `earlier_circuits`.
Product decode_product(const Json& entry, const NetworkSet& set,
                       const CircuitList& earlier_circuits,
                       const ClosedFormParser& parse_closed_form) {
  reject_unknown_keys(entry, {"factors", "masks", "scale", "divisors", "normalized"});
  Product product{.factors = {}, .is_normalized = entry.at("normalized").get<bool>()};
  for (const Json& factor : get_json_array(entry.at("factors")))
    product.factors.push_back(decode_factor(factor, set));
  for (const Json& mask : get_json_array(entry.at("masks")))
    product.masks.push_back(decode_mask(mask));
  const auto scale = entry.at("scale").get<std::string>();
  product.scale = parse_closed_form(scale);
  if (!product.scale.is_real() || product.scale.is_symbolic() || product.scale.is_infinite())
    throw InputError(fmt::format("the scale {} is not a finite real number", quote(scale)));
  for (const Json& divisor : get_json_array(entry.at("divisors")))
    product.divisors.push_back(resolve_index(earlier_circuits, divisor, "divisor"));
  return product;
}

/// Throws an InputError unless each partition function that `product` divides by is positive.
void check_divisors(Product product) {
  CircuitList divisors = product.divisors;
  if (std::exchange(product.is_normalized, false))
    divisors.push_back(std::make_shared<const LayeredCircuit>(std::move(product)));
  const auto has_positive_mass = [](const auto& divisor) {
    const Ball mass = enclose_marginal(*divisor, {}, 2);
    return mass.sign() == 1 && (divisor->is_real() || mass.is_real());
  };
  if (!std::ranges::all_of(divisors, has_positive_mass))
    throw InputError("it is divided by a mass that is not positive");
}

}  // namespace

std::shared_ptr<const LayeredCircuit> read_layered_circuit(
    InputFile& file, const ClosedFormParser& parse_closed_form,
    const std::shared_ptr<Backend>& backend) {
  const NetworkSet set = read_network_set(file);
  if (!set.products)
    return std::make_shared<const LayeredCircuit>(Product{{{set.networks.front()}}}, backend);
  CircuitList circuits;
  read_model_file(file, [&] {
    const Json entries = Json::parse(*set.products);
    if (get_json_array(entries).empty()) throw InputError("the list of products is empty");
    check_product_count(entries.size());
    for (const Json& entry : entries) {
      try {
        const auto circuit = std::make_shared<const LayeredCircuit>(
            decode_product(entry, set, circuits, parse_closed_form), backend);
        check_divisors(circuit->product());
        circuits.push_back(circuit);
      } catch (const InputError& error) {
        throw InputError(fmt::format("product {}: {}", circuits.size(), error.what()));
      }
    }
  });
  return circuits.back();
}

void save_layered_circuit(const LayeredCircuit& circuit, const std::string& path) {
  if (const auto network = circuit.network()) return save_network(*network, path);
  const ProductIndex index(circuit);
  check_product_count(index.circuits.size());
  Json entries = Json::array();
  for (const LayeredCircuit* entry : index.circuits)
    entries.push_back(encode_product(entry->product(), index));
  save_network_set({index.networks, entries.dump(-1, ' ', false, Json::error_handler_t::replace)},
                   path);
}

std::vector<std::shared_ptr<const Network>> list_distinct_networks(const LayeredCircuit& circuit) {
  return ProductIndex(circuit).networks;
}

}  // namespace tractate::tensor
