// Tests that the checks on layers agree with those on the unfolded circuit.

#include <tractate/circuits/properties/properties.hpp>
#include <tractate/tensor/exact/properties/layered_properties.hpp>
#include <tractate/tensor/model/structure_builder.hpp>

#include "support/catch.hpp"
#include "support/layered_products.hpp"
#include "support/samples.hpp"

namespace tractate::test {
namespace {

using namespace tensor;

SharedLayeredCircuit share_product(Product product) {
  return std::make_shared<const LayeredCircuit>(std::move(product));
}

SharedLayeredCircuit share_network(Network network, Factor::Part part = Factor::Part::function) {
  return share_product({{{std::make_shared<const Network>(std::move(network)), part}}});
}

/// Returns a small network of every kind in turn. Each weight of a sum or a table is zero with the
/// probability `zero_rate`.
Network make_sparse_network(int seed, double zero_rate) {
  Rng rng(seed);
  NetworkRecipe recipe = NetworkRecipe::from_seed(seed);
  recipe.unit_count = 2;
  Network network = make_random_network(rng, recipe);
  network.for_each_block([&](const Component&, LayerId id, const Block& block) {
    if (network.structure()[id].children.empty() && !network.structure().input(id).is_table())
      return;
    for (std::size_t row = 0; row < block.rows; ++row) {
      for (float& weight : std::span(network.row(block, row), block.columns()))
        weight = rng.uniform() < zero_rate ? 0 : weight;
    }
  });
  return network;
}

void check_same_outcome(const Verdict& actual, const Verdict& expected) {
  CAPTURE(actual.reason, expected.reason);
  CHECK(actual.outcome == expected.outcome);
  const Witness& witness = actual.witness;
  if (actual.outcome == Outcome::refuted)
    CHECK(witness.nodes.size() + witness.state.size() + witness.values.size() > 0);
}

void compare_with_unfolded(const AnyCircuit& layered, Rng& rng) {
  const Deadline deadline;
  const Circuit& scalar = to_scalar_circuit(layered, deadline);
  check_same_outcome(check_smooth(layered), check_smooth(scalar));
  check_same_outcome(check_decomposable(layered), check_decomposable(scalar));
  check_same_outcome(check_structured(layered, deadline), check_structured(scalar));
  for (int trial = 0; trial < 10; ++trial) {
    const Vtree vtree = random_vtree(rng, scalar.variables().size());
    check_same_outcome(check_structured(layered, vtree), check_structured(scalar, vtree));
  }
  check_same_outcome(check_monotone(layered, deadline), check_monotone(scalar));
  check_same_outcome(check_deterministic(layered, deadline), check_deterministic(scalar));
  check_same_outcome(check_normalized(layered, deadline), check_normalized(scalar));
  check_same_outcome(check_nonnegative(layered, deadline), check_nonnegative(scalar));
}

TEST_CASE("the checks of a network agree with those of its unfolded circuit") {
  const int seed = GENERATE(range(0, 100));
  CAPTURE(seed);
  Rng rng(seed, 1);
  compare_with_unfolded(share_network(make_sparse_network(seed, 0)), rng);
}

TEST_CASE("the checks of a sparse network or amplitude agree with those of its unfolded circuit") {
  const int seed = GENERATE(range(0, 60));
  const double zero_rate = GENERATE(0.2, 0.4);
  CAPTURE(seed, zero_rate);
  const Network network = make_sparse_network(seed, zero_rate);
  const bool has_amplitude = network.components().size() == 1 && network.monotone() == nullptr;
  const AnyCircuit layered = share_network(
      network, has_amplitude && seed % 2 == 0 ? Factor::Part::amplitude : Factor::Part::function);
  const Deadline deadline;
  const Circuit& scalar = to_scalar_circuit(layered, deadline);
  check_same_outcome(check_deterministic(layered, deadline), check_deterministic(scalar));
  check_same_outcome(check_monotone(layered, deadline), check_monotone(scalar));
  check_same_outcome(check_nonnegative(layered, deadline), check_nonnegative(scalar));
}

TEST_CASE("the checks of a derived circuit agree with those of its unfolded circuit") {
  const int seed = GENERATE(range(0, 100));
  CAPTURE(seed);
  const SharedLayeredCircuit circuit = make_random_product(seed);
  Rng rng(seed, 1);
  if (circuit->estimate_unfolded_size() < 2000) compare_with_unfolded(circuit, rng);
  const AnyCircuit normalized =
      std::static_pointer_cast<const LayeredCircuit>(circuit->normalize());
  CHECK(check_normalized(normalized, Deadline()).holds());
  CHECK(check_equivalent(normalized, circuit, Deadline()).outcome == Outcome::refuted);
}

TEST_CASE("compatibility and equivalence of networks agree with the unfolded circuits") {
  const int seed = GENERATE(range(0, 40));
  CAPTURE(seed);
  const Network network = make_sparse_network(seed, 0);
  Rng rng(seed, 1);
  const auto structure = std::make_shared<const Structure>(build_structure(
      network.signature(), make_vtree_regions(random_vtree(rng, network.signature().size())),
      SumProductLayer::cp));
  Network other(structure, {{Field::nonnegative, make_uniform_unit_counts(*structure, 1)}});
  other.for_each_block([&](const Component&, LayerId, const Block& block) {
    for (std::size_t row = 0; row < block.rows; ++row) *other.row(block, row) = 1;
  });
  const Deadline deadline;
  const AnyCircuit p = share_network(network);
  const Circuit& scalar_p = to_scalar_circuit(p, deadline);
  for (const AnyCircuit& q : {AnyCircuit(share_network(other)), AnyCircuit(share_network(network)),
                              AnyCircuit(scalar_p)}) {
    const Circuit& scalar_q = to_scalar_circuit(q, deadline);
    check_same_outcome(check_compatible(p, q, deadline), check_compatible(scalar_p, scalar_q));
    check_same_outcome(check_equivalent(q, p, deadline), check_equivalent(scalar_q, scalar_p));
  }
}

TEST_CASE("a square that is too large to unfold is checked on its layers") {
  Rng rng(0);
  Network network = make_random_network(rng, {.kind = Kind::squared, .unit_count = 400});
  const AnyCircuit p = share_network(network);
  const Deadline deadline;
  CHECK_FAILS(Refusal, to_scalar_circuit(p, deadline), "unfolded, the model would have");
  CHECK(check_structured(p, deadline).holds());
  CHECK(check_nonnegative(p, deadline).holds());
  CHECK(check_compatible(p, p, deadline).holds());
  CHECK(check_equivalent(p, share_network(network), deadline).holds());
  CHECK(check_monotone(p, deadline).outcome == Outcome::refuted);
  const Verdict verdict = check_deterministic(p, deadline);
  REQUIRE(verdict.outcome == Outcome::refuted);
  CHECK(verdict.witness.nodes.at(0).kind == "layer");
  CHECK(verdict.witness.state.size() == 4);

  const Factor factor = std::get<SharedLayeredCircuit>(p)->product().factors[0];
  CHECK(check_normalized(share_product({{factor, factor}}), deadline).outcome ==
        Outcome::undecided);

  std::ranges::fill(network.weights(), 0);
  network.for_each_block([&](const Component&, LayerId, const Block& block) {
    for (std::size_t row = 0; block.rows < 400 && row < block.rows; ++row)
      std::fill_n(network.row(block, row), block.columns(), 1);
  });
  const Verdict undecided = check_deterministic(share_network(network), deadline);
  CHECK(undecided.outcome == Outcome::undecided);
  CHECK(undecided.reason.contains("past the limit"));
}

TEST_CASE("a mass of exactly 1 is proved, and a witness names the layer and the unit") {
  const std::vector<LayerWeights> layers{make_input_layer(0, {{0.25F, 0}, {0.75F, 1}}),
                                         {{Operation::sum, {0}}, {{0.5F}, {0.5F}}}};
  const AnyCircuit p = share_network(make_network(Field::nonnegative, layers, {}));
  CHECK(check_normalized(p, Deadline()).reason == "the mass is exactly 1");
  CHECK(check_deterministic(p, Deadline()).reason ==
        "unit 0 of layer 1 has two nonzero inputs, 0 and 1, at x0=1");
}

}  // namespace
}  // namespace tractate::test
