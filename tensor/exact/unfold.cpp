#include <tractate/tensor/exact/unfold.hpp>

#include <ranges>

#include <fmt/format.h>

#include <tractate/base/progress.hpp>
#include <tractate/circuits/builder.hpp>
#include <tractate/circuits/operations/operations.hpp>
#include <tractate/circuits/queries/marginals.hpp>
#include <tractate/tensor/exact/masks.hpp>
#include <tractate/tensor/model/spline.hpp>

namespace tractate::tensor {
namespace {

constexpr double max_unfolded_size = 5e7;

/// Builds the scalar circuit of one component, layer by layer.
class Unfolder {
 public:
  Unfolder(const Network& network, const Component& component)
      : network_(network),
        component_(component),
        builder_(make_variables(network.signature())),
        nodes_(network.structure().size()) {}

  Circuit build() && {
    const Structure& structure = network_.structure();
    Progress progress("unfolding the model", structure.size());
    for (LayerId id = 0; id < structure.size(); ++id, progress.advance()) {
      block_ = component_.blocks[id];
      structure[id].children.empty() ? add_input_layer(id) : add_inner_layer(id);
    }
    return builder_.finish(nodes_.back()[0],
                           {.nonnegative = component_.field == Field::nonnegative});
  }

 private:
  [[nodiscard]] Rational get_stored_weight(std::size_t row, std::size_t column) const {
    return Rational::from_double(network_.row(block_, row)[column]);
  }
  ConstantId intern_weight(std::size_t row, std::size_t unit) {
    if (!block_.complex) return builder_.intern(get_stored_weight(row, unit));
    return builder_.intern(
        ComplexRational{get_stored_weight(row, 2 * unit), get_stored_weight(row, 2 * unit + 1)});
  }
  /// Adds the sum node of `unit`, in which row i of the weights multiplies the node `input(i)`.
  template <class Input>
  NodeId add_weighted_sum(std::size_t unit, Input input) {
    std::vector<WeightedInput> inputs;
    for (std::size_t i = 0; i < block_.rows; ++i)
      inputs.push_back({input(i), intern_weight(i, unit)});
    return builder_.add_sum(inputs);
  }

  void add_inner_layer(LayerId id) {
    const Layer& layer = network_.structure()[id];
    const std::vector<NodeId>& a = nodes_[layer.children.front()];
    const std::vector<NodeId>& b = nodes_[layer.children.back()];
    std::vector<NodeId> inputs = layer.operation == Operation::sum ? a : std::vector<NodeId>();
    for (std::size_t i = 0; layer.operation == Operation::tucker && i < block_.rows; ++i)
      inputs.push_back(builder_.add_product({a[i / b.size()], b[i % b.size()]}));
    for (std::size_t k = 0; k < component_.units[id]; ++k) {
      const auto input = [&](std::size_t i) {
        return layer.operation == Operation::mixing ? nodes_[layer.children[i]][k] : inputs[i];
      };
      nodes_[id].push_back(layer.has_weights() ? add_weighted_sum(k, input)
                                               : builder_.add_product({a[k], b[k]}));
    }
  }

  /// Adds the normalised B-splines of an input on `v`, each as a sum of polynomial pieces.
  std::vector<NodeId> add_splines(Variable v, const Input& input) {
    const Rational step = Rational::from_double(input.step);
    std::vector<std::vector<WeightedInput>> pieces(input.weight_row_count());
    for (std::uint32_t j = 0; j < input.size; ++j) {
      const Rational left = Rational::from_double(input.start) + step * j;
      const Polynomial local_coordinate{-left / step, 1 / step};
      std::uint32_t spline = j;
      for (const Polynomial& doubled :
           evaluate_doubled_splines(local_coordinate, Polynomial{1} - local_coordinate)) {
        const Polynomial scale{3 / (step * get_spline_integral_sixths(spline, input.size))};
        pieces[spline++].push_back({builder_.add_piece(v, {doubled * scale, {left, left + step}})});
      }
    }
    std::vector<NodeId> splines;
    for (const auto& spline_pieces : pieces) splines.push_back(builder_.add_sum(spline_pieces));
    return splines;
  }

  NodeId add_unit(Variable v, const Input& input, std::size_t k, std::span<const NodeId> splines) {
    if (input.family == Family::spline)
      return add_weighted_sum(k, [&](std::size_t i) { return splines[i]; });
    if (input.is_table()) {
      std::vector<ConstantId> entries;
      for (std::size_t state = 0; state < input.size; ++state)
        entries.push_back(intern_weight(state, k));
      return builder_.add_table(v, entries);
    }
    const Rational first = get_stored_weight(0, k);
    const Rational second = get_stored_weight(1, k);
    if (input.family == Family::gaussian)
      return builder_.add_piece(v, {.gaussian = Gaussian{first, second * second}});
    return builder_.add_scaled(builder_.add_binomial(v, second / (first + second)),
                               pow(Number(first + second), Number(input.size - 1)));
  }

  void add_input_layer(LayerId id) {
    const Input& input = network_.structure().input(id);
    const Variable v = network_.structure()[id].variable;
    const std::vector<NodeId> splines =
        input.family == Family::spline ? add_splines(v, input) : std::vector<NodeId>();
    for (std::size_t k = 0; k < block_.units; ++k)
      nodes_[id].push_back(add_unit(v, input, k, splines));
  }

  const Network& network_;
  const Component& component_;
  CircuitBuilder builder_;
  std::vector<std::vector<NodeId>> nodes_;
  Block block_;
};

CircuitSize compute_layer_size(const Network& network, const Component& component, LayerId id) {
  const Block& block = component.blocks[id];
  const double units = block.units;
  const double weights = units * block.rows;
  switch (network.structure()[id].operation) {
    case Operation::hadamard:
      return {units, 2 * units};
    case Operation::tucker:
      return {units + block.rows, weights + 2.0 * block.rows};
    case Operation::input:
      break;
    default:
      return {units, weights};
  }
  const Input& input = network.structure().input(id);
  if (input.family == Family::spline)
    return {units + block.rows + 3.0 * input.size, weights + 3.0 * input.size};
  return {units, 0, input.is_real() ? 0 : units * input.size};
}

/// Estimates the edges and table entries: each copy of a circuit in a product multiplies a layer's
/// size by its width.
double estimate_expanded_size(const Network& network) {
  double total = 0;
  for (LayerId id = 0; id < network.structure().size(); ++id) {
    for (const Component& component :
         network.squares().empty() ? network.components() : network.squares()) {
      const CircuitSize layer_size = compute_layer_size(network, component, id);
      double copy_count =
          network.squares().empty() ? 1 : static_cast<double>(component.columns(id));
      if (!network.squares().empty() && network.monotone() != nullptr)
        copy_count *= network.monotone()->units[id];
      total += (layer_size.edges + layer_size.table_entries) * copy_count;
    }
  }
  return total;
}

void check_unfolded_size(double size) {
  if (size <= max_unfolded_size) return;
  throw Refusal(
      fmt::format("this needs the model's scalar nodes, and unfolded, the model would have about "
                  "{:.0f} million "
                  "edges and table entries, past the limit of 50 million",
                  size / 1e6));
}

Circuit unfold_factor(const Factor& factor, const Deadline& deadline) {
  const Network& network = *factor.network;
  if (factor.part == Factor::Part::function) return real_part(unfold(network, deadline));
  const Circuit amplitude = unfold(network, network.squares()[0]);
  return factor.part == Factor::Part::amplitude ? amplitude : conjugate(amplitude);
}

}  // namespace

Variables make_variables(const Signature& signature) {
  Variables variables;
  const Schema schema = signature.to_schema();
  for (Variable v = 0; const auto& [state_count, labels] : schema.spaces)
    variables.declare(signature.names[v++], {state_count, {}, labels});
  const auto get_number = [&](Variable v) { return parse_default_name(signature.names[v]); };
  if (variables.has_numbered_names() &&
      !std::ranges::is_sorted(std::views::iota(0U, signature.size()), {}, get_number))
    variables.fix_order();
  return variables;
}

CircuitSize compute_unfolded_size(const Network& network) {
  CircuitSize total;
  for (const Component& component : network.components()) {
    for (LayerId id = 0; id < network.structure().size(); ++id) {
      const CircuitSize layer_size = compute_layer_size(network, component, id);
      total = {total.nodes + layer_size.nodes, total.edges + layer_size.edges,
               total.table_entries + layer_size.table_entries};
    }
  }
  return total;
}

Circuit unfold(const Network& network, const Component& component) {
  return Unfolder(network, component).build();
}

Circuit unfold(const Network& network, const Deadline& deadline) {
  check_unfolded_size(estimate_expanded_size(network));
  std::optional<Circuit> total;
  for (const Component& component : network.squares()) {
    const Circuit term = square(unfold(network, component), deadline);
    total = total ? add(*total, term) : term;
  }
  if (network.monotone() == nullptr) return total.value();
  const Circuit factor = unfold(network, *network.monotone());
  return total ? multiply(factor, *total, deadline) : factor;
}

double estimate_expanded_size(const Product& product) {
  // The size for each layer multiplies across the factors.
  const double layer_count = product.factors[0].network->structure().size();
  double size = layer_count;
  for (const Factor& factor : product.factors) {
    const CircuitSize amplitude = compute_unfolded_size(*factor.network);
    size *= (factor.part == Factor::Part::function ? estimate_expanded_size(*factor.network)
                                                   : amplitude.edges + amplitude.table_entries) /
            layer_count;
  }
  return size;
}

Circuit unfold(const Product& product, const Variables& variables, const Deadline& deadline) {
  assert(!product.is_normalized);
  check_unfolded_size(estimate_expanded_size(product));
  CircuitBuilder builder(variables);
  const Variables all_variables = make_variables(product.factors[0].network->signature());
  std::map<std::pair<std::string_view, VariableCopy>, Variable> hidden_variables;
  const auto declare_copy = [&](std::string_view name, VariableCopy copy) {
    if (copy == visible_copy) return variables.at(name);
    const auto [entry, is_new] = hidden_variables.try_emplace({name, copy}, no_id);
    std::string unique_name(name);
    while (is_new && builder.variables().find(unique_name) != no_id) unique_name += '\'';
    if (is_new)
      entry->second = builder.declare(unique_name, all_variables.domain(all_variables.at(name)));
    return entry->second;
  };
  std::vector<NodeId> factors;
  for (const Factor& factor : product.factors) {
    const Circuit circuit = unfold_factor(factor, deadline);
    std::vector<Variable> targets;
    for (Variable v = 0; v < circuit.variables().size(); ++v) {
      const std::string_view name =
          all_variables.name(all_variables.at(circuit.variables().name(v)));
      targets.push_back(declare_copy(name, factor.get_copy(name)));
    }
    factors.push_back(Copier(circuit, builder, targets).copy_all(circuit.nodes()));
  }
  for (const Mask& mask : product.masks)
    factors.push_back(add_mask(builder, declare_copy(mask.variable, mask.copy), mask));
  Number scale = product.scale;
  for (const auto& divisor : product.divisors)
    scale = scale / real_part(mass(divisor->unfold(deadline)));
  const Circuit joint =
      expand(builder.build(builder.add_scaled(builder.add_product(factors), scale)), deadline);
  std::vector<Variable> removed;
  for (const auto& [key, v] : hidden_variables)
    removed.push_back(joint.variables().at(builder.variables().name(v)));
  return removed.empty() ? joint : marginalize(joint, removed, deadline);
}

}  // namespace tractate::tensor
