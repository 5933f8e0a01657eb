// Bounds and estimates of entropies and divergences, against enumeration and closed forms.

#include <tractate/circuits/calculus/approximation.hpp>
#include <tractate/tensor/exact/bounds/latent_model.hpp>
#include <tractate/tensor/exact/bounds/leverage_bounds.hpp>

#include "approximation/enumerated_networks.hpp"
#include "support/catch.hpp"

namespace tractate::test {
namespace {

/// The entropy of p and its cross entropy with q, by enumeration or quadrature.
struct EnumeratedEntropies {
  EnumeratedEntropies(const MaskedNetwork& p, const MaskedNetwork& q) {
    double q_mass = 0;
    for (const auto& [row, volume] : p.make_grid()) {
      const double first = p.evaluate(row);
      const double second = q.evaluate(row);
      mass += volume * first;
      q_mass += volume * second;
      if (first == 0) continue;
      entropy -= volume * first * std::log(first);
      cross_entropy -= volume * first * std::log(second);
    }
    entropy = entropy / mass + std::log(mass);
    cross_entropy = cross_entropy / mass + std::log(q_mass);
    mass = std::min(mass, q_mass);
    if (std::ranges::any_of(p.signature().inputs, &tensor::Input::is_real)) tolerance = 2e-3;
  }

  /// Checks that `bounds` contain `expected`, up to the error of the oracle.
  void check_contains(const ProvedBounds& bounds, double expected) const {
    CAPTURE(bounds.lower_method, bounds.upper_method);
    CHECK(bounds.lower <= expected + tolerance);
    CHECK(bounds.upper >= expected - tolerance);
  }

  /// The smaller of the two partition functions.
  double mass = 0;
  double entropy = 0;
  double cross_entropy = 0;
  double tolerance = 1e-12;
};

MaskedNetwork make_nearby_network(Rng& rng, const MaskedNetwork& p, int seed) {
  MaskedNetwork q = p;
  q.network = perturb_weights(rng, p.network, seed % 2 == 0 ? 0.05 : 1);
  if (seed % 11 == 0) zero_some_weights(rng, q.network, 0.1);
  return q;
}

TEST_CASE("the logarithm and the exponential in doubles are within their error bounds") {
  Rng rng(0);
  const Rational unit = Rational::from_double(elementary_error);
  const auto bound_distance = [](double actual, const Ball& expected) {
    const Ball difference = Ball(Rational::from_double(actual), 128) - expected;
    return std::max(difference.upper(), -difference.lower());
  };
  int violation_count = 0;
  for (int i = 0; i < 20'000; ++i) {
    const double x = std::ldexp(1400 * rng.uniform() - 700, -(i % 16));
    const double power = compute_exp(x);
    if (bound_distance(power, exp(Ball(Rational::from_double(x), 128))) >
        unit * Rational::from_double(power))
      ++violation_count;
    const double logarithm = compute_log(WideFloat(power));
    if (bound_distance(logarithm, log(Ball(Rational::from_double(power), 128))) >
        unit * Rational::from_double(1 + std::abs(logarithm)))
      ++violation_count;
  }
  CHECK(violation_count == 0);
}

TEST_CASE("a product of surprisals is accurate where its shifted terms underflow") {
  using tensor::Surprisals;
  const std::array<double, 3> row{0, 5000, HUGE_VAL};
  const std::array<std::array<double, 2>, 3> columns{{{5000, HUGE_VAL}, {0, HUGE_VAL}, {0, 0}}};
  const Surprisals product =
      multiply_probabilities(Surprisals(1, 3, 0, [&](auto, auto j) { return row[j]; }),
                             Surprisals(3, 2, 0, [&](auto i, auto j) { return columns[i][j]; }));
  CHECK_NEAR(product(0, 0), 5000 - std::numbers::ln2, product.error());
  CHECK(product.error() < 1e-9);
  CHECK(product(0, 1) == HUGE_VAL);
}

TEST_CASE("the bounds through the latent variables contain the enumerated values") {
  const int seed = GENERATE(range(0, 120));
  CAPTURE(seed);
  Rng rng(seed);
  NetworkRecipe recipe = NetworkRecipe::from_seed(5 * seed);
  if (recipe.family >= tensor::Family::gaussian)
    recipe.variable_count = std::min(recipe.variable_count, 3U);
  const MaskedNetwork p = make_masked_network(rng, recipe, seed);
  const MaskedNetwork q = make_nearby_network(rng, p, seed);
  const EnumeratedEntropies expected(p, q);
  if (expected.mass == 0) return;
  const std::array circuits{p.to_circuit(), q.to_circuit()};
  const tensor::LatentModel first =
      tensor::LatentModel::from_product(circuits[0]->product()).value();
  const tensor::LatentModel second =
      tensor::LatentModel::from_product(circuits[1]->product()).value();
  for (const std::size_t table_size : {1, 4, 256}) {
    CAPTURE(table_size);
    const ProvedBounds entropy{
        .lower = bound_latent_entropy(first, Deadline(), table_size),
        .upper = bound_latent_cross_entropy(first, first, Deadline(), table_size)};
    expected.check_contains(entropy, expected.entropy);
    expected.check_contains(
        {.upper = bound_latent_cross_entropy(first, second, Deadline(), table_size)},
        expected.cross_entropy);
    expected.check_contains(
        {.upper = bound_joint_divergence(first, second, Deadline(), table_size)},
        expected.cross_entropy - expected.entropy);
    const bool is_tabulated = table_size == 256 && recipe.family < tensor::Family::gaussian &&
                              p.network.structure().first_fork() == no_id;
    CHECK(entropy.upper - entropy.lower < (is_tabulated ? 1e-6 : 20));
    CHECK(bound_joint_divergence(first, first, Deadline(), table_size) < 1e-6);
  }
}

TEST_CASE("the latent bounds are tight for a single Gaussian or B-spline") {
  using namespace tensor;
  const auto check_entropy = [](const Input& input, std::vector<std::vector<float>> weights,
                                double expected) {
    const LayeredCircuit circuit(
        make_network(Field::nonnegative, {make_input_layer(0, std::move(weights))}, input));
    const LatentModel p = LatentModel::from_product(circuit.product()).value();
    CHECK_NEAR(bound_latent_entropy(p, Deadline()), expected, 1e-6);
    CHECK_NEAR(bound_latent_cross_entropy(p, p, Deadline()), expected, 1e-6);
  };
  check_entropy({Family::gaussian}, {{7}, {0.5}},
                std::log(2 * std::numbers::pi * std::numbers::e / 4) / 2);
  // The first B-spline is the beta distribution with the parameters 1 and 3, on one interval.
  check_entropy({Family::spline, 3, 1, 2}, {{5}, {0}, {0}, {0}, {0}}, 2.0 / 3 - std::log(3.0 / 2));
  // An inner one is the distribution of a sum of three uniform variables.
  check_entropy({Family::spline, 3, 1, 1}, {{0}, {0}, {5}, {0}, {0}}, 0.7192948527751927);
}

TEST_CASE("the bounds of every kind of model contain the enumerated values") {
  const int seed = GENERATE(range(0, 100));
  CAPTURE(seed);
  Rng rng(seed);
  NetworkRecipe recipe = NetworkRecipe::from_seed(seed);
  if (recipe.family >= tensor::Family::gaussian)
    recipe.variable_count = std::min(recipe.variable_count, 2U);
  const MaskedNetwork p = make_masked_network(rng, recipe, seed);
  const MaskedNetwork q = make_nearby_network(rng, p, seed);
  const EnumeratedEntropies expected(p, q);
  if (expected.mass == 0) return;
  QueryPlanner planner;
  const Approximand first(planner, Formula(p.to_circuit(), "p"));
  const Approximand second(planner, Formula(q.to_circuit(), "q"));
  const ProvedBounds entropy = bound_entropy(planner, first);
  expected.check_contains(entropy, expected.entropy);
  CHECK(entropy.upper - entropy.lower < 10);
  expected.check_contains(bound_cross_entropy(planner, first, second), expected.cross_entropy);
  expected.check_contains(bound_kl(planner, first, second),
                          expected.cross_entropy - expected.entropy);
}

TEST_CASE("the leverages of squares bound the enumerated entropy and maximum") {
  using namespace tensor;
  const int seed = GENERATE(range(0, 24));
  CAPTURE(seed);
  Rng rng(seed);
  const auto structure = std::make_shared<const Structure>(
      build_structure(Signature::with_default_names(std::vector(3, Input{Family::embedding, 9})),
                      make_linear_tree(3), static_cast<SumProductLayer>(seed % 4)));
  const Component square{seed % 3 == 0 ? Field::complex : Field::real,
                         make_uniform_unit_counts(*structure, 2)};
  MaskedNetwork p{Network(structure, std::vector(seed % 3 == 1 ? 2 : 1, square)), seed % 5 == 0,
                  seed % 7 == 0};
  p.network.for_each_block([&](const Component&, LayerId, const Block& block) {
    for (std::size_t i = 0; i < block.rows; ++i) {
      for (float& weight : std::span(p.network.row(block, i), block.columns()))
        weight = static_cast<float>(rng.normal());
    }
  });
  const EnumeratedEntropies expected(p, p);
  const auto circuit = p.to_circuit();
  const double entropy = bound_entropy_by_leverage(*circuit).value();
  CHECK(entropy > 0.1);
  CHECK(entropy <= expected.entropy);

  Evidence given(circuit->variables());
  if (seed % 2 == 0) given.set_state(0, 1);
  double maximum = 0;
  double evidence_mass = 0;
  for (const GridPoint& point : p.make_grid(seed % 2 == 0 ? Row{1} : Row{})) {
    maximum = std::max(maximum, p.evaluate(point.row));
    evidence_mass += p.evaluate(point.row);
  }
  const double bound =
      bound_maximum_by_leverage(*circuit, given).value().upper().to_double() * expected.mass;
  CHECK(bound >= maximum);
  CHECK(bound < evidence_mass);
}

TEST_CASE("the mean-field bound holds for a model of another structure or kind") {
  const int seed = GENERATE(range(0, 40));
  CAPTURE(seed);
  Rng rng(seed);
  const MaskedNetwork p{make_random_network(rng, {static_cast<tensor::Kind>(seed % 5)})};
  const auto structure = std::make_shared<const tensor::Structure>(
      build_structure(p.signature(), tensor::make_quad_graph({2, 2}),
                      static_cast<tensor::SumProductLayer>(seed % 4)));
  tensor::Network network(structure,
                          {{tensor::Field::nonnegative, make_uniform_unit_counts(*structure, 2)}});
  network.for_each_block([&](const auto&, tensor::LayerId, const tensor::Block& block) {
    for (std::size_t i = 0; i < block.rows; ++i)
      std::fill_n(network.row(block, i), block.units, 1.0F);
  });
  const MaskedNetwork q{perturb_weights(rng, network, 1)};
  const EnumeratedEntropies expected(p, q);
  QueryPlanner planner;
  const Approximand first(planner, Formula(p.to_circuit(), "p"));
  const ProvedBounds bounds =
      bound_cross_entropy(planner, first, Approximand(planner, Formula(q.to_circuit(), "q")));
  expected.check_contains(bounds, expected.cross_entropy);
  CHECK(bounds.upper < expected.cross_entropy + 2);
}

TEST_CASE("confidence intervals cover the enumerated divergence at about their level") {
  int covered_count = 0;
  constexpr int trial_count = 60;
  for (int seed = 0; seed < trial_count; ++seed) {
    Rng rng(seed);
    const MaskedNetwork p{make_random_network(rng, NetworkRecipe::from_seed(seed))};
    const MaskedNetwork q{perturb_weights(rng, p.network, 0.2)};
    const EnumeratedEntropies expected(p, q);
    QueryPlanner planner({.estimate = 500, .seed = rng.bits()});
    const Approximand first(planner, Formula(p.to_circuit(), "p"));
    const Approximand second(planner, Formula(q.to_circuit(), "q"));
    const Number estimate = estimate_mean(planner, first, {{&first, 1}, {&second, -1}});
    if (is_within_bounds(estimate, expected.cross_entropy - expected.entropy)) ++covered_count;
    CHECK(compute_bound_width(estimate) < 0.5);
  }
  CHECK(covered_count >= 51);
}

}  // namespace
}  // namespace tractate::test
