// Entropies and divergences of models that are too large to enumerate, against closed forms.

#include <tractate/circuits/builder.hpp>
#include <tractate/circuits/calculus/approximation.hpp>
#include <tractate/circuits/calculus/queries.hpp>

#include "approximation/enumerated_networks.hpp"
#include "support/catch.hpp"

namespace tractate::test {
namespace {

double compute_bernoulli_cross_entropy(double p, double q) {
  return -p * std::log(q) - (1 - p) * std::log(1 - q);
}

/// Returns a scalar mixture of two equal products of 30 Bernoulli variables, which is neither
/// deterministic nor enumerable.
Formula make_redundant_mixture(const Rational& probability, std::string name) {
  CircuitBuilder builder(Variables::binary(30));
  std::vector<WeightedInput> components;
  for (int component = 0; component < 2; ++component) {
    std::vector<NodeId> factors;
    for (Variable v = 0; v < 30; ++v) factors.push_back(builder.add_bernoulli(v, probability));
    components.push_back({builder.add_product(factors)});
  }
  return Formula(builder.build(builder.add_sum(components)), std::move(name));
}

TEST_CASE("an information query on a large model is tractable, bounded, estimated or refused") {
  const Formula p = make_large_product_distribution(0.25, "p");
  const Formula q = make_large_product_distribution(0.5, "q");
  const double expected_entropy = 64 * compute_bernoulli_cross_entropy(0.25, 0.25);
  const double expected_kl = 64 * std::numbers::ln2 - expected_entropy;
  const std::vector<std::string> half{
      std::from_range, std::views::iota(0U, 32U) | std::views::transform(format_default_name)};
  const auto check_not_unfolded = [](const QueryPlanner& planner) {
    CHECK(std::ranges::none_of(
        planner.plan.steps, [](const auto& step) { return step.operation.starts_with("unfold"); }));
  };
  REQUIRE(has_large_circuit(p));

  SECTION("a refusal gives the hardness result and both options") {
    QueryPlanner planner;
    CHECK_FAILS(Refusal, entropy(planner, p), "coNP-hard (Vergari et al. 2021). Use `bounds`");
    CHECK_FAILS(Refusal, kl(planner, p, q), "`estimate`");
    CHECK_FAILS(Refusal, cross_entropy(planner, p, q), "#P-hard");
    CHECK_FAILS(Refusal, mutual_information(planner, p, half, {"x40"}), "`bounds`");
    CHECK_FAILS(Refusal, renyi_entropy(planner, p, Rational(1, 2)), "#P-hard");
    CHECK_FAILS(Refusal, renyi_divergence(planner, p, q, 2), "#P-hard");
    CHECK_FAILS(Refusal, itakura_saito(planner, p, q), "#P-hard");
    check_not_unfolded(planner);
  }
  SECTION("a tractable value stays exact under either option") {
    QueryPlanner planner(GENERATE(QueryOptions{.bounds = true}, QueryOptions{.estimate = 10}));
    const Formula copy = Formula(Number(3)) * make_large_product_distribution(0.25, "copy");
    for (const auto divergence : {kl, cauchy_schwarz, squared_loss, itakura_saito})
      CHECK(divergence(planner, p, copy).is_zero());
    CHECK_NEAR(entropy(planner, marginal(planner, p, {"x3", "x40"})).approximate().to_double(),
               expected_entropy / 32, 1e-12);
    CircuitBuilder builder(Variables::binary(64));
    std::vector<NodeId> factors;
    for (Variable v = 0; v < 64; ++v)
      factors.push_back(builder.add_table(v, std::vector<Number>{1, 3}));
    CHECK_NEAR(cross_entropy(planner, p, Formula(builder.build(builder.add_product(factors))))
                   .approximate()
                   .to_double(),
               64 * compute_bernoulli_cross_entropy(0.25, 0.75), 1e-9);
    CHECK(planner.plan.approximation.empty());
    check_not_unfolded(planner);
  }
  SECTION("the bounds are tight for independent variables") {
    QueryPlanner planner({.timeout = 3600, .bounds = true});
    const std::array<std::pair<Number, double>, 4> cases{
        {{entropy(planner, p), expected_entropy},
         {kl(planner, p, q), expected_kl},
         {kl(planner, p, make_large_product_distribution(0.5, "chain", true)), expected_kl},
         {mutual_information(planner, p, half, {"x40"}), 0}}};
    for (const auto& [bounded, expected] : cases) {
      CHECK(is_within_bounds(bounded, expected));
      CHECK(compute_bound_width(bounded) < 1e-3);
    }
    CHECK(!planner.plan.approximation.empty());
    CHECK(planner.plan.sample_count == 0);
    check_not_unfolded(planner);
  }
  SECTION("an estimate depends only on the seed") {
    QueryPlanner planner({.estimate = 400, .seed = 1});
    const Number estimate = entropy(planner, p);
    CHECK(is_within_bounds(estimate, expected_entropy));
    CHECK(compute_bound_width(estimate) < 1);
    CHECK(compute_bounds(entropy(planner, p)).lower == compute_bounds(estimate).lower);
    CHECK_NEAR(cross_entropy(planner, q, p).approximate().to_double(),
               64 * compute_bernoulli_cross_entropy(0.5, 0.25), 1);
    CHECK(compute_bound_width(mutual_information(planner, p, half, {"x40"})) < 1e-3);
    CHECK(planner.plan.sample_count == 400);
    CHECK(planner.plan.approximation.contains("approximate 95%"));
    CHECK(kl(planner, p, make_large_product_distribution(0, "point")).is_infinite());
    CHECK(planner.plan.infinite.value().witness.state.size() == 64);
    check_not_unfolded(planner);
  }
}

TEST_CASE("a scalar circuit that is not deterministic has bounds and estimates") {
  const Formula p = make_redundant_mixture(Rational(1, 4), "p");
  const Formula q = make_redundant_mixture(Rational(1, 2), "q");
  const double expected_entropy = 30 * compute_bernoulli_cross_entropy(0.25, 0.25);
  const double expected_kl = 30 * std::numbers::ln2 - expected_entropy;
  QueryPlanner exact;
  CHECK_FAILS(Refusal, entropy(exact, p), "Use `bounds`");

  QueryPlanner bounding({.bounds = true});
  const auto [lower, upper] = compute_bounds(entropy(bounding, p));
  CHECK_NEAR(lower.value().to_double(), -30 * std::log(0.625), 1e-6);
  CHECK_NEAR(upper.value().to_double(), expected_entropy, 1e-6);
  const NumberBounds divergence = compute_bounds(kl(bounding, p, q));
  CHECK_NEAR(divergence.lower.value().to_double(), expected_kl, 1e-6);
  CHECK(!divergence.upper);

  QueryPlanner estimating({.estimate = 2000});
  CHECK(is_within_bounds(kl(estimating, p, q), expected_kl));
  QueryPlanner one_sample({.estimate = 1});
  CHECK_FAILS(InputError, entropy(one_sample, p), "at least 2, got 1");
}

}  // namespace
}  // namespace tractate::test
