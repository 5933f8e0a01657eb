#include <tractate/language/description.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tractate/circuits/properties/properties.hpp>
#include <tractate/dpp/kernel.hpp>
#include <tractate/tensor/exact/product_file.hpp>
#include <tractate/tensor/exact/unfold.hpp>

namespace tractate {
namespace {

/// Returns "x0, x1, ..., x15 in 0..1" for each of the first runs of variables with one domain.
std::string format_variables(const Variables& variables) {
  std::vector<std::string> runs;
  for (Variable first = 0, end = 0; first < variables.size(); first = end) {
    std::vector<std::string_view> names;
    for (; end < variables.size() && variables.domain(end) == variables.domain(first); ++end)
      names.push_back(variables.name(end));
    if (names.size() > 4) names = {names[0], names[1], "...", names.back()};
    runs.push_back(fmt::format("{} in {}", fmt::join(names, ", "), variables.domain(first).str()));
    if (runs.size() == 4 && end < variables.size())
      return fmt::format("{}; ...", fmt::join(runs, "; "));
  }
  return fmt::format("{}", fmt::join(runs, "; "));
}

std::string classify_circuit(const Circuit& circuit) {
  if (circuit.facts().logical) return "logical";
  if (circuit.has_parameters()) return "symbolic";
  if (circuit.has_complex_constants()) return "complex";
  return check_monotone(circuit).holds() ? "monotone" : "signed";
}

ModelDescription describe_scalar(const Circuit& circuit) {
  const Variables& variables = circuit.variables();
  std::size_t sum_count = 0;
  std::size_t product_count = 0;
  std::vector<std::uint32_t> depths(circuit.node_count());
  for (const NodeId node : circuit.nodes()) {
    sum_count += circuit.is_sum(node) ? 1 : 0;
    product_count += circuit.is_product(node) ? 1 : 0;
    for (const NodeId child : circuit.children(node))
      depths[node] = std::max(depths[node], depths[child] + 1);
  }
  const std::size_t leaf_count = circuit.node_count() - sum_count - product_count;
  return {.kind = classify_circuit(circuit),
          .counts = {{"variables", variables.size()},
                     {"nodes", circuit.node_count()},
                     {"edges", circuit.edge_count()},
                     {"sums", sum_count},
                     {"products", product_count},
                     {"leaves", leaf_count},
                     {"depth", depths.back()}},
          .text = fmt::format("variables  {}{}{}\nnodes      {}: {} sums, {} products, {} leaves\n"
                              "edges      {}\ndepth      {}\n",
                              variables.size(), variables.size() > 0 ? ": " : "",
                              format_variables(variables), circuit.node_count(), sum_count,
                              product_count, leaf_count, circuit.edge_count(), depths.back())};
}

/// Returns the description of `networks`, which are on `variables` and possibly on hidden ones.
ModelDescription describe_networks(std::span<const std::shared_ptr<const tensor::Network>> networks,
                                   const Variables& variables) {
  double node_count = 0;
  double edge_count = 0;
  std::size_t parameter_count = 0;
  std::size_t layer_count = 0;
  std::size_t square_count = 0;
  std::vector<std::string> components;
  for (const auto& network : networks) {
    const tensor::CircuitSize size = tensor::compute_unfolded_size(*network);
    node_count += size.nodes;
    edge_count += size.edges;
    parameter_count += network->parameter_count();
    layer_count += network->structure().size();
    square_count += network->squares().size();
    for (const tensor::Component& component : network->components())
      components.push_back(fmt::format("{} of {} units", get_enum_name(component.field),
                                       std::ranges::max(component.units)));
  }
  const std::size_t component_count = components.size();
  components.erase(std::ranges::unique(components).begin(), components.end());
  const tensor::Signature& signature = networks.front()->signature();
  const auto shape =
      signature.size() == variables.size() ? signature.shape : std::vector<std::size_t>();
  return {.kind = std::string(networks.front()->kind()),
          .counts = {{"variables", variables.size()},
                     {"nodes", static_cast<std::size_t>(node_count)},
                     {"edges", static_cast<std::size_t>(edge_count)},
                     {"parameters", parameter_count},
                     {"layers", layer_count},
                     {"squares", square_count}},
          .shape = shape,
          .text = fmt::format(
              "variables  {}{}{}{}\ncircuits   {}: {}\nlayers     {}\n"
              "parameters {}\nnodes      {:.0f}\nedges      {:.0f}\n",
              variables.size(), variables.size() > 0 ? ": " : "", format_variables(variables),
              shape.empty() ? "" : fmt::format(", as {}", fmt::join(shape, "x")), component_count,
              fmt::join(components, "; "), layer_count, parameter_count, node_count, edge_count)};
}

ModelDescription describe_layered(const tensor::LayeredCircuit& circuit) {
  const auto networks = tensor::list_distinct_networks(circuit);
  ModelDescription description = describe_networks(networks, circuit.variables());
  if (circuit.network()) return description;
  const tensor::Product& product = circuit.product();
  const std::size_t hidden_count =
      product.factors.front().network->signature().size() - circuit.variables().size();
  description.kind = "derived";
  description.counts.insert(description.counts.end(), {{"networks", networks.size()},
                                                       {"factors", product.factors.size()},
                                                       {"masks", product.masks.size()},
                                                       {"hidden_variables", hidden_count}});
  description.text +=
      fmt::format("networks   {}\nfactors    {}\nmasks      {}\nhidden     {} variables\n",
                  networks.size(), product.factors.size(), product.masks.size(), hidden_count);
  return description;
}

ModelDescription describe_generating(const pgc::Process& g) {
  std::map<std::string, std::size_t> component_counts;
  std::size_t node_count = 0;
  std::size_t edge_count = 0;
  std::size_t entry_count = 0;
  for (const pgc::Process& component : list_component_models(g)) {
    const auto& [function, arguments] = component->constructor_call();
    ++component_counts[function == "+" ? "sum" : function == "*" ? "product" : function];
    if (const auto* circuit = std::get_if<Circuit>(&arguments[0].value)) {
      node_count += circuit->node_count();
      edge_count += circuit->edge_count();
    } else if (const auto* matrix = std::get_if<MatrixPointer>(&arguments[0].value)) {
      entry_count += (*matrix)->row_count() *
                     ((*matrix)->features() ? (*matrix)->features() : *matrix)->column_count();
    }
  }
  std::vector<std::string> component_texts;
  for (const auto& [name, count] : component_counts)
    component_texts.push_back(fmt::format("{} {}", count, name));
  return {
      .kind = "generating",
      .counts = {{"variables", g->variable_count()},
                 {"nodes", node_count},
                 {"edges", edge_count},
                 {"matrix_entries", entry_count}},
      .parts = component_counts,
      .text = fmt::format("variables  {}: {}\nparts      {}\nnodes      {}\nedges      {}\n"
                          "matrices   {} entries\n",
                          g->variable_count(), format_variables(g->variables()),
                          fmt::join(component_texts, ", "), node_count, edge_count, entry_count)};
}

}  // namespace

ModelDescription describe_model(const Object& object) {
  if (const auto* g = std::get_if<pgc::Process>(&object)) return describe_generating(*g);
  if (const auto* layered = std::get_if<LayeredPointer>(&object))
    return describe_layered(**layered);
  return describe_scalar(as_circuit(object));
}

}  // namespace tractate
