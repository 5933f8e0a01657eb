#include <tractate/tensor/exact/contraction/contraction.hpp>

#include <fmt/format.h>

#include <tractate/base/interrupt.hpp>

namespace tractate::tensor {
namespace {

constexpr std::size_t max_contraction_term_count = 1 << 16;
constexpr std::size_t max_contraction_step_count = 1 << 24;

/// Returns the modes of each term of `factor`, which has the index `index`.
std::vector<std::vector<Mode>> list_factor_terms(const Factor& factor, std::size_t index) {
  const Network* network = factor.network.get();
  if (factor.part != Factor::Part::function) {
    const bool is_conjugate = factor.part == Factor::Part::conjugate_amplitude;
    return {{{index, network, network->squares().data(), is_conjugate}}};
  }
  std::vector<std::vector<Mode>> terms(network->term_count());
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (network->monotone() != nullptr) terms[i].push_back({index, network, network->monotone()});
    if (network->squares().empty()) continue;
    for (const bool is_conjugate : {false, true})
      terms[i].push_back({index, network, &network->squares()[i], is_conjugate});
  }
  return terms;
}

std::vector<std::vector<Mode>> list_product_terms(std::span<const Factor> factors) {
  std::vector<std::vector<Mode>> terms(1);
  for (std::size_t index = 0; index < factors.size(); ++index) {
    const std::vector<std::vector<Mode>> factor_terms = list_factor_terms(factors[index], index);
    if (terms.size() * factor_terms.size() > max_contraction_term_count)
      throw Refusal(fmt::format("a product of {} sums of squares exceeds the limit of 65,536 terms",
                                factors.size()));
    for (const std::vector<Mode>& prefix : std::exchange(terms, {})) {
      for (const std::vector<Mode>& suffix : factor_terms)
        terms.emplace_back(prefix).append_range(suffix);
    }
  }
  return terms;
}

/// The size and the lowest variable of a scope. Circuits that agree on these at every step have the
/// same scopes, because a scope of size 1 is its lowest variable.
struct ScopeSummary {
  std::uint32_t size = 1;
  Variable first = 0;

  friend bool operator==(const ScopeSummary&, const ScopeSummary&) = default;
};

/// Returns the scope of each layer of `structure`, with the variables numbered as in `names`.
std::vector<ScopeSummary> summarize_scopes(const Structure& structure, const NameTable& names) {
  std::vector<ScopeSummary> scopes;
  for (LayerId id = 0; id < structure.size(); ++id) {
    const Layer& layer = structure[id];
    if (layer.operation == Operation::input) {
      scopes.push_back({1, names.find(structure.signature().names[layer.variable])});
      continue;
    }
    ScopeSummary scope = scopes[layer.children[0]];
    if (layer.operation == Operation::hadamard || layer.operation == Operation::tucker) {
      const ScopeSummary& second = scopes[layer.children[1]];
      scope = {scope.size + second.size, std::min(scope.first, second.first)};
    }
    scopes.push_back(scope);
  }
  return scopes;
}

/// Lists the steps by a depth-first traversal. The stack is explicit because a chain can be deep.
class StepLister {
 public:
  explicit StepLister(std::span<const Mode> modes) : modes_(modes) {
    for (const Mode& mode : modes)
      scopes_.push_back(
          summarize_scopes(mode.network->structure(), modes[0].network->signature().names));
  }

  [[nodiscard]] std::uint32_t get_scope_size(LayerId layer) const { return scopes_[0][layer].size; }

  std::vector<ContractionStep> list_steps() {
    ContractionStep root{.is_kronecker = std::vector<bool>(modes_.size())};
    for (const Mode& mode : modes_) root.layers.push_back(mode.network->structure().root());
    std::vector<Frame> stack{make_frame(std::move(root))};
    while (!stack.empty()) {
      Frame& frame = stack.back();
      if (frame.pending.empty()) {
        add_step(std::move(frame.step));
        stack.pop_back();
      } else if (const auto& [position, child] = frame.pending.back(); find_step(child) == no_id) {
        stack.push_back(make_frame(child));
      } else {
        frame.step.children[position] = find_step(child);
        frame.pending.pop_back();
      }
    }
    return std::move(steps_);
  }

 private:
  struct Frame {
    ContractionStep step;
    /// The unfinished children, with their positions in `step.children`. The next is last.
    std::vector<std::pair<std::size_t, ContractionStep>> pending{};
  };

  static std::uint64_t hash_position(const ContractionStep& step) {
    std::uint64_t hash = 0;
    for (std::size_t j = 0; j < step.layers.size(); ++j)
      hash = hash_mix(hash, pack_pair(step.layers[j], step.is_kronecker[j] ? 1 : 0));
    return hash;
  }

  [[nodiscard]] std::uint32_t find_step(const ContractionStep& step) const {
    return index_.find(hash_position(step), [&](std::uint32_t id) {
      return steps_[id].layers == step.layers && steps_[id].is_kronecker == step.is_kronecker;
    });
  }

  void add_step(ContractionStep step) {
    check_interrupt();
    if (steps_.size() == max_contraction_step_count)
      throw Refusal("a product of layered circuits exceeds the limit of 2^24 tuples of layers");
    index_.insert(hash_position(step), static_cast<std::uint32_t>(steps_.size()));
    steps_.push_back(std::move(step));
  }

  [[nodiscard]] const Layer& get_layer(const ContractionStep& step, std::size_t mode) const {
    return modes_[mode].network->structure()[step.layers[mode]];
  }

  /// Completes `step`, of which only the layers are set, and lists its children.
  [[nodiscard]] Frame make_frame(ContractionStep step) const {
    step.region = modes_[0].network->structure().region(step.layers[0]);
    Frame frame{step};
    for (std::uint32_t mode = 0; mode < modes_.size(); ++mode) {
      const Layer& layer = get_layer(step, mode);
      if (layer.children.empty() || !layer.has_weights() || step.is_kronecker[mode]) continue;
      frame.step.mode = mode;
      frame.step.kind = layer.operation == Operation::mixing ? ContractionStep::Kind::mixing
                                                             : ContractionStep::Kind::sum;
      step.is_kronecker[mode] = layer.operation == Operation::tucker;
      const std::vector<LayerId> children =
          step.is_kronecker[mode] ? std::vector{step.layers[mode]} : layer.children;
      for (const LayerId child : children) {
        step.layers[mode] = child;
        frame.pending.emplace_back(frame.pending.size(), step);
      }
      break;
    }
    if (frame.pending.empty() && !get_layer(step, 0).children.empty()) split_product(frame);
    frame.step.children.resize(frame.pending.size());
    return frame;
  }

  void split_product(Frame& frame) const {
    ContractionStep& step = frame.step;
    step.kind = ContractionStep::Kind::product;
    ContractionStep first{.is_kronecker = std::vector<bool>(modes_.size())};
    ContractionStep second = first;
    for (std::size_t mode = 0; mode < modes_.size(); ++mode) {
      const std::vector<LayerId>& children = get_layer(step, mode).children;
      const std::vector<ScopeSummary>& scopes = scopes_[mode];
      const bool is_swapped = scopes[children[1]].first < scopes[children[0]].first;
      step.is_swapped.push_back(is_swapped);
      first.layers.push_back(children[is_swapped ? 1 : 0]);
      second.layers.push_back(children[is_swapped ? 0 : 1]);
      if (scopes[first.layers[mode]] != scopes_[0][first.layers[0]] ||
          scopes[second.layers[mode]] != scopes_[0][second.layers[0]])
        reject_incompatible(step.layers[0], step.layers[mode]);
    }
    // The larger child is first, so that few tensors are live at once.
    const bool is_first_larger = get_scope_size(first.layers[0]) > get_scope_size(second.layers[0]);
    frame.pending = {{0, std::move(first)}, {1, std::move(second)}};
    if (is_first_larger) std::swap(frame.pending[0], frame.pending[1]);
  }

  [[noreturn]] static void reject_incompatible(LayerId first, LayerId second) {
    throw Refusal(
        fmt::format("the circuits are not compatible: layer {} of one and layer {} of the other "
                    "partition their variables differently. Summing a product of incompatible "
                    "circuits is #P-hard (Vergari et al. 2021); train both on the same tree",
                    first, second),
        {.nodes = {{first, "layer"}, {second, "layer"}}});
  }

  std::span<const Mode> modes_;
  std::vector<std::vector<ScopeSummary>> scopes_;
  std::vector<ContractionStep> steps_;
  IdIndex index_;
};

}  // namespace

Contraction::Contraction(std::span<const Factor> factors) : terms_(list_product_terms(factors)) {
  StepLister lister(terms_[0]);
  steps_ = lister.list_steps();
  for (const LayerId layer : structure().first_layers())
    region_sizes_.push_back(lister.get_scope_size(layer));
}

std::vector<std::size_t> get_mode_widths(std::span<const Mode> term, const ContractionStep& step) {
  std::vector<std::size_t> widths;
  for (std::size_t mode = 0; mode < term.size(); ++mode) {
    const Block& block = term[mode].component->blocks[step.layers[mode]];
    widths.push_back(step.is_kronecker[mode] ? block.rows : block.units);
  }
  return widths;
}

}  // namespace tractate::tensor
