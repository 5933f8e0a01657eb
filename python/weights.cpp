// Converts between networks and arrays of weights, and computes log-likelihoods and gradients.

#include <map>

#include <fmt/format.h>
#include <nanobind/stl/tuple.h>

#include <tractate/tensor/exact/enclosures.hpp>
#include <tractate/tensor/inference.hpp>
#include <tractate/tensor/training_step.hpp>

#include "bindings.hpp"

namespace tractate::python {
namespace {

using namespace tensor;
using FloatBlocks = nb::ndarray<const float, nb::ndim<3>, nb::device::cpu, nb::c_contig>;

/// Maps a network's weights to arrays and back. Each array holds all blocks of one shape and
/// constraint, indexed by block, row and column.
class WeightLayout {
 public:
  explicit WeightLayout(const ModelHandle& model) : template_(as_network(model.object())) {
    std::map<std::tuple<tensor::Constraint, std::uint32_t, std::size_t>, std::vector<Block>>
        blocks_by_shape;
    template_.for_each_block([&](const Component&, LayerId, const Block& block) {
      blocks_by_shape[{block.constraint, block.rows, block.columns()}].push_back(block);
    });
    for (auto& [key, blocks] : blocks_by_shape) groups_.push_back(std::move(blocks));
  }

  [[nodiscard]] std::vector<std::string> list_constraints() const {
    constexpr std::array names{"none", "simplex", "gaussian"};
    std::vector<std::string> result;
    for (const auto& group : groups_)
      result.emplace_back(names.at(static_cast<std::size_t>(group[0].constraint)));
    return result;
  }
  [[nodiscard]] nb::list get_initial_weights() const { return to_arrays(template_.weights()); }

  [[nodiscard]] nb::object build_model(const std::vector<FloatBlocks>& arrays) const {
    return make_handle(make_layered(make_network(arrays)));
  }

  [[nodiscard]] nb::object compute_log_probabilities(const std::vector<FloatBlocks>& arrays,
                                                     const Table& table) const {
    return to_array(run_without_gil([&] {
      const Network network = make_network(arrays);
      const Data data(table, network.signature(), UnknownValues::mark);
      data.report_unknown_values("their probability is 0");
      return Inference(network, make_ball_evaluator)
          .compute_log_likelihoods({&data, make_indices(data.rows())});
    }));
  }

  /// Returns the gradient of the sum of the rows' log-probabilities, weighted by `factors`.
  [[nodiscard]] nb::list compute_gradient(const std::vector<FloatBlocks>& arrays,
                                          const Table& table, const Doubles& factors) const {
    return to_arrays(run_without_gil([&] {
      Network network = make_network(arrays);
      const Data data(table, network.signature(), UnknownValues::mark);
      if (factors.size() != data.rows())
        throw InputError(fmt::format("expected a factor for each of {} rows, got {}", data.rows(),
                                     factors.size()));
      std::vector<double> scaled(factors.data(), factors.data() + factors.size());
      for (std::size_t row = 0; row < scaled.size(); ++row)
        scaled[row] =
            data.has_unknown_value(row) ? 0 : scaled[row] * static_cast<double>(data.rows());
      return TrainingStep(network).compute_gradient({&data, make_indices(data.rows())}, scaled);
    }));
  }

 private:
  /// Calls `visit(weight_offset, array_offset, column_count)` for each row of each block.
  static void for_each_row(std::span<const Block> group, auto visit) {
    for (std::size_t array_offset = 0; const Block& block : group) {
      for (std::size_t row = 0; row < block.rows; ++row, array_offset += block.columns())
        visit(block.offset + row * block.stride(), array_offset, block.columns());
    }
  }

  [[nodiscard]] nb::list to_arrays(std::span<const float> weights) const {
    nb::list arrays;
    for (const auto& group : groups_) {
      std::vector<float> values(group.size() * group[0].rows * group[0].columns());
      for_each_row(group,
                   [&](std::size_t weight_offset, std::size_t array_offset, std::size_t count) {
                     std::copy_n(&weights[weight_offset], count, &values[array_offset]);
                   });
      arrays.append(to_array(std::move(values), {group.size(), group[0].rows, group[0].columns()}));
    }
    return arrays;
  }

  [[nodiscard]] Network make_network(const std::vector<FloatBlocks>& arrays) const {
    Network network = template_;
    if (arrays.size() != groups_.size())
      throw InputError(
          fmt::format("expected {} weight arrays, got {}", groups_.size(), arrays.size()));
    for (std::size_t i = 0; i < groups_.size(); ++i) {
      const auto& group = groups_[i];
      const std::size_t expected_size = group.size() * group[0].rows * group[0].columns();
      if (arrays[i].size() != expected_size)
        throw InputError(fmt::format("weight array {} has {} elements, expected {}", i,
                                     arrays[i].size(), expected_size));
      for_each_row(
          group, [&](std::size_t weight_offset, std::size_t array_offset, std::size_t count) {
            std::copy_n(arrays[i].data() + array_offset, count, &network.weights()[weight_offset]);
          });
    }
    network.check_weights();
    return network;
  }

  Network template_;
  std::vector<std::vector<Block>> groups_;
};

/// A variable's name, the family of its input layers, and its number of states.
using InputSpec = std::tuple<std::string, std::string, std::uint32_t>;
/// A layer's operation, its children, its variable or nullopt, its unit count, and its weights in
/// the layout of a `Block` without padding.
using LayerSpec =
    std::tuple<std::string, std::vector<LayerId>, std::optional<Variable>, std::uint32_t,
               nb::ndarray<const float, nb::ndim<2>, nb::device::cpu, nb::c_contig>>;

Network make_single_component_network(const std::vector<InputSpec>& input_specs,
                                      const std::vector<LayerSpec>& layer_specs,
                                      tensor::Field field) {
  Signature signature;
  for (const auto& [name, family, state_count] : input_specs) {
    signature.names.add(name);
    Input& input = signature.inputs.emplace_back(Input{parse_enum<Family>(family)});
    if (!input.is_real()) input.size = state_count;
  }
  std::vector<Layer> layers;
  Component component{field};
  for (const auto& [operation, children, variable, unit_count, weights] : layer_specs) {
    layers.push_back(
        {parse_enum<tensor::Operation>(operation), children, variable.value_or(no_id)});
    component.units.push_back(unit_count);
  }
  Network network(std::make_shared<const Structure>(std::move(signature), std::move(layers)),
                  {std::move(component)});
  network.for_each_block([&](const Component&, LayerId layer, const Block& block) {
    const auto& weights = std::get<4>(layer_specs[layer]);
    if (weights.shape(0) != block.rows || weights.shape(1) != block.columns())
      fail_at_layer(layer,
                    fmt::format("its weights have shape {}x{}, expected {}x{}", weights.shape(0),
                                weights.shape(1), block.rows, block.columns()));
    for (std::size_t row = 0; row < block.rows; ++row)
      std::copy_n(&weights(row, 0), block.columns(), network.row(block, row));
  });
  network.check_weights();
  return network;
}

/// Returns the circuit that the layers compute. If `field` is not "nonnegative", that is the
/// amplitude of a network with one square.
nb::object build_layered_circuit(const std::vector<InputSpec>& input_specs,
                                 const std::vector<LayerSpec>& layer_specs,
                                 const std::string& field) {
  return make_handle(run_without_gil([&]() -> Object {
    Network network =
        make_single_component_network(input_specs, layer_specs, parse_enum<tensor::Field>(field));
    if (network.monotone() != nullptr) return make_layered(std::move(network));
    return std::make_shared<const LayeredCircuit>(tensor::Product{
        {{std::make_shared<const Network>(std::move(network)), tensor::Factor::Part::amplitude}}});
  }));
}

}  // namespace

void bind_weights(nb::module_& core) {
  core.def("build_layered_circuit", build_layered_circuit);
  nb::class_<WeightLayout>(core, "WeightLayout")
      .def(nb::init<const ModelHandle&>())
      .def("list_constraints", &WeightLayout::list_constraints)
      .def("get_initial_weights", &WeightLayout::get_initial_weights)
      .def("build_model", &WeightLayout::build_model)
      .def("compute_log_probabilities", &WeightLayout::compute_log_probabilities)
      .def("compute_gradient", &WeightLayout::compute_gradient);
}

}  // namespace tractate::python
