#include <tractate/tensor/exact/layered_circuit.hpp>

#include <set>

#include <fmt/format.h>

#include <tractate/circuits/builder.hpp>
#include <tractate/tensor/exact/contraction/contraction.hpp>
#include <tractate/tensor/exact/contraction/layered_integrals.hpp>
#include <tractate/tensor/exact/masks.hpp>
#include <tractate/tensor/exact/unfold.hpp>
#include <tractate/tensor/inference.hpp>

namespace tractate::tensor {
namespace {

bool is_complex_amplitude(const Factor& factor) {
  return factor.part != Factor::Part::function && factor.network->squares()[0].is_complex();
}

Factor conjugate_factor(Factor factor) {
  using Part = Factor::Part;
  if (is_complex_amplitude(factor))
    factor.part = factor.part == Part::amplitude ? Part::conjugate_amplitude : Part::amplitude;
  return factor;
}

bool are_identical_networks(const Network& a, const Network& b) {
  if (&a == &b) return true;
  const Structure& first = a.structure();
  const Structure& second = b.structure();
  const auto is_same_layer = [&](LayerId id) {
    const auto get_key = [](const Layer& x) {
      return std::tie(x.operation, x.children, x.variable, x.tied_to);
    };
    return get_key(first[id]) == get_key(second[id]);
  };
  const auto is_same_component = [](const Component& x, const Component& y) {
    return x.field == y.field && x.units == y.units;
  };
  return first.size() == second.size() && std::ranges::equal(a.weights(), b.weights()) &&
         a.signature().inputs == b.signature().inputs &&
         a.signature().to_schema() == b.signature().to_schema() &&
         std::ranges::all_of(std::views::iota(0U, first.size()), is_same_layer) &&
         std::ranges::equal(a.components(), b.components(), is_same_component);
}

bool are_identical_factors(const Factor& a, const Factor& b) {
  return a.part == b.part && a.hidden == b.hidden && are_identical_networks(*a.network, *b.network);
}

/// Replaces each amplitude and its conjugate by the square, which is non-negative.
void merge_amplitudes(std::vector<Factor>& factors) {
  for (std::size_t i = 0; i < factors.size(); ++i) {
    if (factors[i].part == Factor::Part::function) continue;
    const Factor conjugate = conjugate_factor(factors[i]);
    const auto match =
        std::find_if(factors.begin() + static_cast<std::ptrdiff_t>(i) + 1, factors.end(),
                     [&](const Factor& other) { return are_identical_factors(other, conjugate); });
    if (match == factors.end()) continue;
    factors.erase(match);
    factors[i].part = Factor::Part::function;
  }
}

/// Returns whether each of the variables `part` is among `whole`, with the same domain.
bool is_subset(const Variables& part, const Variables& whole) {
  return std::ranges::all_of(std::views::iota(0U, part.size()), [&](Variable v) {
    const Variable match = whole.find(part.name(v));
    return match != no_id && whole.domain(match) == part.domain(v);
  });
}

bool has_same_variables(const Network& a, const Network& b) {
  return &a == &b || (a.signature().size() == b.signature().size() &&
                      is_subset(make_variables(a.signature()), make_variables(b.signature())));
}

void check_factor(const Factor& factor, const Network& first) {
  const Network& network = *factor.network;
  if (!has_same_variables(network, first))
    throw InputError("the factors of a layered product must have the same variables");
  if (factor.part != Factor::Part::function &&
      (network.monotone() != nullptr || network.squares().size() != 1))
    throw InputError(
        fmt::format("an amplitude needs a single square, got the kind {}", network.kind()));
  for (const auto& [name, copy] : factor.hidden) {
    if (copy == visible_copy || network.signature().names.find(name) == no_id)
      throw InputError(fmt::format("copy {} of {} is not a hidden variable", copy, quote(name)));
  }
}

bool has_copy(const Product& product, std::string_view variable, VariableCopy copy) {
  return std::ranges::any_of(
      product.factors, [&](const Factor& factor) { return factor.get_copy(variable) == copy; });
}

/// Returns the highest copy of any variable.
VariableCopy find_last_copy(const Product& product) {
  VariableCopy last = visible_copy;
  for (const Factor& factor : product.factors) {
    for (const auto& [name, copy] : factor.hidden) last = std::max(last, copy);
  }
  return last;
}

}  // namespace

LayeredCircuit::LayeredCircuit(Network network, std::shared_ptr<Backend> backend)
    : LayeredCircuit(Product{{{std::make_shared<const Network>(std::move(network))}}},
                     std::move(backend)) {}

LayeredCircuit::LayeredCircuit(Product product, std::shared_ptr<Backend> backend)
    : product_(std::move(product)), backend_(backend ? std::move(backend) : make_cpu_backend()) {
  if (product_.factors.empty()) throw InputError("a layered product needs at least one factor");
  const Network& first = *product_.factors[0].network;
  for (const Factor& factor : product_.factors) check_factor(factor, first);
  merge_amplitudes(product_.factors);
  if (product_.factors.size() > 1) static_cast<void>(Contraction(product_.factors));
  const Variables all_variables = make_variables(first.signature());
  for (const Mask& mask : product_.masks) {
    check_mask(mask, all_variables.domain(all_variables.at(mask.variable)));
    if (!has_copy(product_, mask.variable, mask.copy))
      throw InputError(fmt::format("no factor has copy {} of {}", mask.copy, quote(mask.variable)));
  }
  if (all_variables.has_fixed_order()) variables_.fix_order();
  for (Variable v = 0; v < all_variables.size(); ++v) {
    if (has_copy(product_, all_variables.name(v), visible_copy))
      variables_.declare(all_variables.name(v), all_variables.domain(v));
  }
}

std::shared_ptr<const Network> LayeredCircuit::network() const {
  const Factor& factor = product_.factors[0];
  const bool is_unchanged = product_.factors.size() == 1 && factor.part == Factor::Part::function &&
                            factor.hidden.empty() && product_.masks.empty() &&
                            product_.scale.is_one() && product_.divisors.empty() &&
                            !is_normalized();
  return is_unchanged ? factor.network : nullptr;
}

bool LayeredCircuit::is_real() const {
  return std::ranges::none_of(product_.factors, is_complex_amplitude);
}

bool LayeredCircuit::is_nonnegative() const {
  return product_.scale.sign() >= 0 &&
         std::ranges::all_of(product_.factors, [](const Factor& factor) {
           return factor.part == Factor::Part::function;
         });
}

bool LayeredCircuit::is_identical(const CompactCircuit& other) const {
  const auto* layered = dynamic_cast<const LayeredCircuit*>(&other);
  if (layered == nullptr || layered == this) return layered == this;
  const Product& a = product_;
  const Product& b = layered->product_;
  return a.is_normalized == b.is_normalized && a.scale == b.scale &&
         std::ranges::is_permutation(a.masks, b.masks) &&
         std::ranges::is_permutation(a.factors, b.factors, are_identical_factors) &&
         std::ranges::is_permutation(a.divisors, b.divisors, [](const auto& x, const auto& y) {
           return x->is_identical(*y);
         });
}

double LayeredCircuit::estimate_unfolded_size() const { return estimate_expanded_size(product_); }

const Circuit& LayeredCircuit::unfold(const Deadline& deadline) const {
  const std::scoped_lock lock(mutex_);
  if (!unfolded_) {
    unfolded_ = network() ? tensor::unfold(*network(), deadline)
                          : tensor::unfold(to_explicit_quotient(), variables_, deadline)
                                .with_facts({.nonnegative = is_nonnegative()});
  }
  return *unfolded_;
}

std::shared_ptr<const LayeredCircuit> LayeredCircuit::get_unnormalized() const {
  const std::scoped_lock lock(mutex_);
  if (!unnormalized_) {
    Product product = product_;
    product.is_normalized = false;
    unnormalized_ = std::make_shared<const LayeredCircuit>(std::move(product), backend_);
  }
  return unnormalized_;
}

Product LayeredCircuit::to_explicit_quotient() const {
  Product product = product_;
  if (std::exchange(product.is_normalized, false)) product.divisors.push_back(get_unnormalized());
  return product;
}

CompactPointer LayeredCircuit::multiply(const CompactCircuit& other) const {
  const auto* layered = dynamic_cast<const LayeredCircuit*>(&other);
  if (layered == nullptr ||
      !has_same_variables(*product_.factors[0].network, *layered->product_.factors[0].network))
    return nullptr;
  Product product = to_explicit_quotient();
  Product second = layered->to_explicit_quotient();
  const VariableCopy offset = find_last_copy(product);
  for (Factor& factor : second.factors) {
    for (auto& [name, copy] : factor.hidden) copy += offset;
  }
  for (Mask& mask : second.masks) mask.copy += mask.copy == visible_copy ? 0 : offset;
  product.factors.append_range(second.factors);
  product.masks.append_range(second.masks);
  product.divisors.append_range(second.divisors);
  product.scale *= second.scale;
  return std::make_shared<const LayeredCircuit>(std::move(product), backend_);
}

CompactPointer LayeredCircuit::multiply(const Circuit& mask) const {
  const std::optional<MaskProduct> factors = find_masks(mask);
  if (!factors || !is_subset(mask.variables(), variables_)) return nullptr;
  Product product = to_explicit_quotient();
  product.masks.append_range(factors->masks);
  product.scale *= factors->scale;
  return std::make_shared<const LayeredCircuit>(std::move(product), backend_);
}

CompactPointer LayeredCircuit::scale(const Number& factor) const {
  if (!factor.is_real() || factor.is_symbolic()) return nullptr;
  Product product = factor.is_one() ? product_ : to_explicit_quotient();
  product.scale *= factor;
  return std::make_shared<const LayeredCircuit>(std::move(product), backend_);
}

CompactPointer LayeredCircuit::conjugate() const {
  Product product = product_;
  for (Factor& factor : product.factors) factor = conjugate_factor(std::move(factor));
  return std::make_shared<const LayeredCircuit>(std::move(product), backend_);
}

CompactPointer LayeredCircuit::normalize() const {
  // Constant factors cancel. The mass is positive, so a negative scale still changes the sign.
  Product product = product_;
  product.scale = product.scale.sign() == -1 ? -1 : 1;
  product.divisors.clear();
  product.is_normalized = true;
  return std::make_shared<const LayeredCircuit>(std::move(product), backend_);
}

CompactPointer LayeredCircuit::marginalize(std::span<const std::string> removed) const {
  Product product = product_;
  const VariableCopy copy = find_last_copy(product) + 1;
  const std::set<std::string_view> names(std::from_range, removed);
  for (const std::string_view name : names) {
    static_cast<void>(variables_.at(name));
    for (Factor& factor : product.factors) factor.hidden.try_emplace(std::string(name), copy);
  }
  for (Mask& mask : product.masks) {
    if (mask.copy == visible_copy && names.contains(mask.variable)) mask.copy = copy;
  }
  return std::make_shared<const LayeredCircuit>(std::move(product), backend_);
}

std::shared_ptr<const Integrals> LayeredCircuit::schedule_integrals(
    const Graph& graph, std::span<const NodeId> functions, const NamedState& evidence) const {
  if (graph.has_parameters() || graph.has_complex_constants() ||
      !is_subset(graph.variables(), variables_))
    return nullptr;
  // This throws for a value outside its domain.
  static_cast<void>(make_evidence(evidence, variables_));
  return make_layered_integrals(to_explicit_quotient(), is_real(), graph, functions, evidence);
}

std::shared_ptr<const Integrals> LayeredCircuit::schedule_mass() const {
  const std::scoped_lock lock(mutex_);
  if (!mass_) {
    CircuitBuilder builder;
    mass_ = schedule_integrals(builder, std::array{builder.add_product({})}, {});
  }
  return mass_;
}

}  // namespace tractate::tensor
