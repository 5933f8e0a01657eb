#include <tractate/tensor/model/structure.hpp>

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <tractate/base/error.hpp>

namespace tractate::tensor {
namespace {

/// A multiset of variables, represented by its size and a 128-bit sum of hashes. Explicit sets
/// would take quadratic space on a chain.
struct Scope {
  std::uint64_t size = 0;
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  static Scope from_variable(Variable v) { return {1, hash_mix(1, v), hash_mix(2, v)}; }
  Scope operator+(const Scope& other) const {
    return {size + other.size, low + other.low, high + other.high};
  }
  friend bool operator==(const Scope&, const Scope&) = default;
};

void check_input(std::string_view name, const Input& input) {
  const bool spline = input.family == Family::spline;
  const std::uint32_t max_size = spline ? Input::max_interval_count : Input::max_state_count;
  if (input.family != Family::gaussian && (input.size == 0 || input.size > max_size)) {
    throw InputError(fmt::format("{} must have 1 to {} {}, not {}", quote(name), max_size,
                                 spline ? "intervals" : "states", input.size));
  }
  const bool is_valid_range =
      std::isfinite(input.start) && input.step >= 1e-30 && input.step <= 1e30;
  if (spline && !is_valid_range)
    throw InputError(
        fmt::format("the spline of {} has start={} and step={}; expected a finite start and a step "
                    "from 1e-30 to 1e30",
                    quote(name), input.start, input.step));
}

}  // namespace

void fail_at_layer(LayerId layer, std::string_view cause) {
  throw InputError(fmt::format("layer {}: {}", layer, cause));
}

Signature Signature::with_default_names(std::vector<Input> inputs) {
  Signature signature{.inputs = std::move(inputs)};
  for (Variable v = 0; v < signature.inputs.size(); ++v)
    signature.names.add(format_default_name(v));
  return signature;
}

Schema Signature::to_schema() const {
  Schema schema{names, std::vector<StateSpace>(size())};
  for (Variable v = 0; v < size(); ++v)
    schema.spaces[v].state_count = inputs[v].is_real() ? 0 : static_cast<State>(inputs[v].size);
  for (const auto& [v, state_labels] : labels) schema.spaces[v].labels = state_labels;
  return schema;
}

void Signature::check() const {
  if (inputs.size() != size())
    throw InputError(fmt::format("expected an input for each of {} variable names, got {}", size(),
                                 inputs.size()));
  for (Variable v = 0; v < size(); ++v) check_input(names[v], inputs[v]);
  for (const auto& [v, state_labels] : labels) {
    const auto label_count = static_cast<std::uint32_t>(state_labels->size());
    if (inputs.at(v).is_real() || inputs[v].size != label_count) {
      throw InputError(fmt::format("{} has {} labels, but {} states", quote(names[v]), label_count,
                                   inputs[v].is_real() ? 0 : inputs[v].size));
    }
  }
  double pixel_count = 1;
  for (const std::size_t extent : shape) pixel_count *= static_cast<double>(extent);
  if (!shape.empty() && pixel_count != size()) {
    throw InputError(
        fmt::format("the shape has {} cells, but there are {} variables", pixel_count, size()));
  }
}

std::vector<std::size_t> compute_state_offsets(const Signature& signature) {
  std::vector<std::size_t> offsets{0};
  for (const Input& input : signature.inputs)
    offsets.push_back(offsets.back() + (input.is_real() ? 0 : input.size));
  return offsets;
}

Structure::Structure(Signature signature, std::vector<Layer> layers)
    : signature_(std::move(signature)), layers_(std::move(layers)) {
  if (layers_.empty() || layers_.size() > max_layer_count)
    throw InputError(
        fmt::format("a model must have 1 to {} layers, got {}", max_layer_count, layers_.size()));
  signature_.check();

  std::vector<std::uint32_t> parent_counts(size());
  for (LayerId id = 0; id < size(); ++id) {
    check_layer(id);
    for (const LayerId child : layers_[id].children) {
      if (++parent_counts[child] > 1) first_fork_ = std::min(first_fork_, child);
    }
    if (layers_[id].operation == Operation::mixing) first_fork_ = std::min(first_fork_, id);
  }
  if (const auto unused = std::ranges::find(parent_counts, 0U) - parent_counts.begin();
      unused != root())
    fail_at_layer(static_cast<LayerId>(unused),
                  "it is not a descendant of the root, which is the last layer");
  find_regions();
}

void Structure::check_layer(LayerId id) const {
  const auto& [operation, children, variable, tied_to] = layers_[id];
  const std::size_t expected_child_count = operation == Operation::input ? 0
                                           : operation == Operation::sum ? 1
                                                                         : 2;
  if (operation == Operation::mixing ? children.empty() : children.size() != expected_child_count)
    fail_at_layer(id, fmt::format("it cannot have {} children", children.size()));
  if (std::ranges::any_of(children, [&](LayerId child) { return child >= id; }))
    fail_at_layer(id, "its children must come before it");
  if (operation == Operation::input && variable >= signature_.size())
    fail_at_layer(id, fmt::format("variable {} is out of range: variable_count={}", variable,
                                  signature_.size()));
  if (tied_to != no_id &&
      (operation != Operation::sum || tied_to >= id || layers_[tied_to].operation != operation ||
       !layers_[tied_to].owns_weights()))
    fail_at_layer(
        id, fmt::format(
                "tied_to={} is invalid: only a sum can be tied, and only to an earlier, untied sum",
                tied_to));
}

/// Also checks smoothness and decomposability. Given smoothness, a variable that occurs twice in
/// any product occurs twice in the root's scope, so it suffices to compare that scope.
void Structure::find_regions() {
  std::vector<Scope> scopes;
  IdIndex index;
  for (LayerId id = 0; id < size(); ++id) {
    const Layer& layer = layers_[id];
    const auto get_child_scope = [&](std::size_t n) { return scopes[regions_[layer.children[n]]]; };
    if (layer.operation == Operation::sum || layer.operation == Operation::mixing) {
      regions_.push_back(regions_[layer.children[0]]);
      for (const LayerId child : layer.children) {
        if (regions_[child] != regions_[id])
          fail_at_layer(id, "its children have different scopes, so it is not smooth");
      }
      continue;
    }
    const Scope scope = layer.operation == Operation::input
                            ? Scope::from_variable(layer.variable)
                            : get_child_scope(0) + get_child_scope(1);
    if (scope.size > signature_.size())
      fail_at_layer(id, "its children share a variable, so it is not decomposable");
    std::uint32_t region = index.find(scope.low, [&](auto r) { return scopes[r] == scope; });
    if (region == no_id) {
      region = static_cast<std::uint32_t>(scopes.size());
      index.insert(scope.low, region);
      scopes.push_back(scope);
      first_layers_.push_back(id);
    }
    regions_.push_back(region);
  }
  Scope full_scope;
  for (Variable v = 0; v < signature_.size(); ++v)
    full_scope = full_scope + Scope::from_variable(v);
  if (scopes[regions_.back()] != full_scope)
    fail_at_layer(root(), "the root's scope must contain every variable exactly once");
}

}  // namespace tractate::tensor
