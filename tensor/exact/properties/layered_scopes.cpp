// Checks the properties of a layered circuit that depend only on scopes. All units of a layer have
// the same scope, so the scalar checks run on a circuit with one unit for each layer.

#include <tractate/circuits/builder.hpp>
#include <tractate/circuits/properties/properties.hpp>
#include <tractate/tensor/exact/properties/layered_properties.hpp>
#include <tractate/tensor/model/network.hpp>

namespace tractate::tensor {
namespace {

/// The nodes of layer i are marked with this line number plus i, which no source file reaches.
constexpr std::uint32_t first_layer_line = 1U << 31;

/// Returns whether `circuit` is small, and has factors that hide different variables. Multiplying
/// those out regroups nested products, so the unfolded circuit may respect another vtree.
bool may_unfold_to_other_scopes(const LayeredCircuit& circuit) {
  constexpr double max_cheap_unfolded_size = 1e6;
  const std::vector<Factor>& factors = circuit.product().factors;
  return circuit.estimate_unfolded_size() <= max_cheap_unfolded_size &&
         std::ranges::adjacent_find(factors, std::not_equal_to(), &Factor::hidden) != factors.end();
}

/// Returns whether each unit of the layer `id` of the first factor of `product` has one input, so
/// that the products below it can be regrouped.
bool has_single_input(const Product& product, LayerId id) {
  return product.factors.size() == 1 &&
         std::ranges::all_of(product.factors.front().network->components(),
                             [&](const Component& x) { return x.blocks[id].rows == 1; });
}

/// Returns a scalar circuit as it is. For a layered circuit, returns one with the sums, products
/// and visible scopes of one unit of each layer of the first factor, since all factors partition
/// their scopes alike.
Circuit make_scope_circuit(const AnyCircuit& circuit) {
  if (const auto* scalar = std::get_if<Circuit>(&circuit)) return *scalar;
  const LayeredCircuit& layered = *std::get<1>(circuit);
  if (may_unfold_to_other_scopes(layered)) return layered.unfold(Deadline());
  const Structure& structure = layered.product().factors.front().network->structure();
  CircuitBuilder builder(layered.variables());
  builder.fix_order();
  std::vector<NodeId> nodes;
  for (LayerId id = 0; id < structure.size(); ++id) {
    const Layer& layer = structure[id];
    builder.set_line(first_layer_line + id);
    if (layer.operation == Operation::input) {
      const Variable v = layered.variables().find(structure.signature().names[layer.variable]);
      nodes.push_back(v == no_id ? builder.add_product({}) : builder.add_free(v));
      continue;
    }
    std::vector<WeightedInput> inputs;
    for (const LayerId child : layer.children) inputs.push_back({nodes[child]});
    if (layer.operation == Operation::hadamard || layer.operation == Operation::tucker)
      inputs = {{builder.add_product({inputs[0].node, inputs[1].node})}};
    if (inputs.size() == 1 && !has_single_input(layered.product(), id)) inputs.push_back(inputs[0]);
    nodes.push_back(layer.has_weights() ? builder.add_sum(inputs) : inputs[0].node);
  }
  return builder.finish(nodes.back());
}

/// Returns `verdict` with each node that `make_scope_circuit` made for a layer named as that layer.
Verdict name_layers(Verdict verdict) {
  for (Witness::Node& node : verdict.witness.nodes) {
    if (node.line < first_layer_line) continue;
    const std::string old_name =
        to_string(std::exchange(node, {node.line - first_layer_line, "layer"}));
    for (std::size_t at = 0; (at = verdict.reason.find(old_name, at)) != std::string::npos;)
      verdict.reason.replace(at, old_name.size(), to_string(node));
  }
  return verdict;
}

}  // namespace

Verdict check_smooth(const AnyCircuit& circuit) {
  return name_layers(tractate::check_smooth(make_scope_circuit(circuit)));
}

Verdict check_decomposable(const AnyCircuit& circuit) {
  return name_layers(tractate::check_decomposable(make_scope_circuit(circuit)));
}

Verdict check_structured(const AnyCircuit& circuit, const Deadline& deadline) {
  return name_layers(tractate::check_structured(make_scope_circuit(circuit), deadline));
}

Verdict check_structured(const AnyCircuit& circuit, const Vtree& vtree) {
  return name_layers(tractate::check_structured(make_scope_circuit(circuit), vtree));
}

Verdict check_compatible(const AnyCircuit& p, const AnyCircuit& q, const Deadline& deadline) {
  return name_layers(
      tractate::check_compatible(make_scope_circuit(p), make_scope_circuit(q), deadline));
}

}  // namespace tractate::tensor
