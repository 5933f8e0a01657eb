#include <tractate/language/objects.hpp>

#include <set>

#include <fmt/format.h>

#include <tractate/algebra/symbolic.hpp>
#include <tractate/circuits/formats/formats.hpp>
#include <tractate/dpp/kernel.hpp>
#include <tractate/pgc/generating_circuit.hpp>
#include <tractate/pgc/validity.hpp>
#include <tractate/tensor/exact/distribution/product_model.hpp>
#include <tractate/tensor/model/file.hpp>

namespace tractate {
namespace {

[[noreturn]] void reject_matrix() {
  throw InputError("this is a matrix, not a model; dpp(L) makes a model of it");
}

void append_components(const pgc::Process& g, std::set<pgc::Process>& visited,
                       std::vector<pgc::Process>& components) {
  if (!visited.insert(g).second) return;
  for (const auto& argument : g->constructor_call().arguments) {
    if (const auto* component = std::get_if<pgc::Process>(&argument.value))
      append_components(*component, visited, components);
  }
  components.push_back(g);
}

std::vector<Parameter> list_generating_parameters(const pgc::Process& g) {
  std::vector<Number> numbers;
  const auto append_symbolic = [&](std::span<const Number> values) {
    std::ranges::copy_if(values, std::back_inserter(numbers), &Number::is_symbolic);
  };
  for (const pgc::Process& component : list_component_models(g)) {
    for (const auto& [value, key] : component->constructor_call().arguments) {
      if (const auto* number = std::get_if<Number>(&value)) append_symbolic({number, 1});
      if (const auto* circuit = std::get_if<Circuit>(&value)) append_symbolic(circuit->constants());
      if (const auto* matrix = std::get_if<MatrixPointer>(&value);
          matrix && (*matrix)->is_symbolic())
        append_symbolic(
            ((*matrix)->features() ? (*matrix)->features() : *matrix)->exact().entries());
    }
  }
  return get_sorted_parameters(numbers);
}

}  // namespace

Object make_layered(tensor::Network network, std::shared_ptr<tensor::Backend> backend) {
  return std::make_shared<const tensor::LayeredCircuit>(std::move(network), std::move(backend));
}

std::string_view get_kind_name(const Object& object) {
  constexpr std::array names{"circuit", "generating", "matrix", "network"};
  static_assert(names.size() == std::variant_size_v<Object>);
  return names.at(object.index());
}

const Variables& get_variables(const Object& object) {
  if (const auto* circuit = std::get_if<Circuit>(&object)) return circuit->variables();
  if (const auto* g = std::get_if<pgc::Process>(&object)) return (*g)->variables();
  if (const auto* layered = std::get_if<LayeredPointer>(&object)) return (*layered)->variables();
  reject_matrix();
}

bool is_symbolic(const Object& object) {
  if (const auto* circuit = std::get_if<Circuit>(&object)) return circuit->has_parameters();
  if (const auto* g = std::get_if<pgc::Process>(&object)) return (*g)->has_parameters();
  const auto* matrix = std::get_if<MatrixPointer>(&object);
  return matrix != nullptr && (*matrix)->is_symbolic();
}

Circuit as_circuit(const Object& object, const Deadline& deadline) {
  if (const auto* circuit = std::get_if<Circuit>(&object)) return *circuit;
  if (const auto* g = std::get_if<pgc::Process>(&object)) return pgc::to_circuit(**g, deadline);
  if (const auto* layered = std::get_if<LayeredPointer>(&object))
    return (*layered)->unfold(deadline);
  reject_matrix();
}

pgc::Process as_generating(const Object& object, const Deadline& deadline) {
  if (const auto* g = std::get_if<pgc::Process>(&object)) return *g;
  return pgc::to_generating(as_circuit(object, deadline), deadline);
}

const tensor::Network& as_network(const Object& object) {
  if (const auto* layered = std::get_if<LayeredPointer>(&object)) {
    if ((*layered)->network()) return *(*layered)->network();
    throw InputError(tensor::derived_circuit_error);
  }
  throw InputError(fmt::format("expected a trained layered circuit, got an object of the kind {}",
                               quote(get_kind_name(object))));
}

std::unique_ptr<Model> make_distribution(const Object& object, const QueryOptions& options,
                                         pgc::Sampling sampling) {
  if (const auto* g = std::get_if<pgc::Process>(&object)) return pgc::as_model(*g, sampling);
  if (const auto* layered = std::get_if<LayeredPointer>(&object))
    return tensor::make_model(*layered, options.arithmetic, Deadline(options.timeout));
  return std::make_unique<Distribution>(as_circuit(object), options.arithmetic,
                                        Deadline(options.timeout));
}

bool has_fixed_sampler(const Object& object) {
  return std::holds_alternative<LayeredPointer>(object);
}

std::string draw_model(const Object& object, std::size_t max_nodes, const Deadline& deadline) {
  const auto* g = std::get_if<pgc::Process>(&object);
  return to_dot(g ? (*g)->polynomial() : as_circuit(object, deadline), max_nodes);
}

Object apply_validity_options(Object object, const QueryOptions& options) {
  if (auto* g = std::get_if<pgc::Process>(&object)) {
    (*g)->set_validity_timeout(options.timeout);
    if (options.assume_valid) *g = pgc::assume_valid(*g);
  }
  return object;
}

std::vector<pgc::Process> list_component_models(const pgc::Process& g) {
  std::set<pgc::Process> visited;
  std::vector<pgc::Process> components;
  append_components(g, visited, components);
  return components;
}

std::vector<Parameter> list_parameters(const Object& object) {
  if (const auto* circuit = std::get_if<Circuit>(&object))
    return get_sorted_parameters(circuit->constants());
  if (!is_symbolic(object)) return {};
  if (const auto* g = std::get_if<pgc::Process>(&object)) return list_generating_parameters(*g);
  return get_sorted_parameters(std::get<MatrixPointer>(object)->exact().entries());
}

}  // namespace tractate
