// The query calculus on layers, against enumeration and against the unfolded circuits.

#include <fmt/format.h>

#include <tractate/circuits/builder.hpp>
#include <tractate/circuits/calculus/queries.hpp>
#include <tractate/language/language.hpp>
#include <tractate/tensor/exact/unfold.hpp>

#include "support/catch.hpp"
#include "support/networks.hpp"
#include "support/samples.hpp"

namespace tractate::test {
namespace {

using tensor::LayeredCircuit;

/// The tiers of arithmetic: doubles, double-doubles and Arb.
constexpr std::array<long, 3> tier_precisions{64, 128, 256};

/// Returns the value of `expression`, and checks that no operand was unfolded.
Number query_on_layers(const std::string& expression, const NamedObjects& operands,
                       Arithmetic arithmetic) {
  QueryPlan plan;
  Number value = std::get<Number>(
      query_objects(expression, operands, {.arithmetic = arithmetic}, &plan).value);
  CHECK(std::ranges::none_of(plan.steps, [](const QueryPlan::Step& step) {
    return step.operation.starts_with("unfold");
  }));
  return value;
}

/// Checks that each tier's enclosure of `actual` contains `expected`, and has at most `lost_bits`
/// fewer accurate bits than its numbers.
void check_tiers(const Number& actual, const Number& expected, long lost_bits) {
  const Ball reference = expected.enclose(600);
  for (const auto [precision, bits] : std::views::zip(tier_precisions, std::array{53, 106, 256})) {
    CAPTURE(precision);
    const Ball ball = actual.enclose(precision);
    CHECK((ball - reference).contains_zero());
    if (!reference.contains_zero()) CHECK(ball.accurate_bits() >= bits - lost_bits);
  }
}

/// Returns every joint state of the discrete variables of `network`, with its exact probability.
std::vector<std::pair<Row, Rational>> enumerate_distribution(const tensor::Network& network) {
  std::vector<Row> rows(1);
  for (const tensor::Input& input : network.signature().inputs) {
    for (const Row& prefix : std::exchange(rows, {})) {
      for (std::uint32_t s = 0; s < input.size; ++s) rows.emplace_back(prefix).push_back(s);
    }
  }
  std::vector<std::pair<Row, Rational>> distribution;
  Rational total;
  for (const Row& row : rows)
    total +=
        distribution.emplace_back(row, Rational::parse(oracle::exact_score(network, row)).value())
            .second;
  for (auto& [row, probability] : distribution) probability /= total;
  return distribution;
}

/// Returns `network` with other random weights of the same signs.
tensor::Network perturb_weights(tensor::Network network, Rng& rng) {
  for (float& weight : network.weights()) weight *= static_cast<float>(4 + rng.below(8)) / 8;
  return network;
}

/// Returns a network on 12 variables, whose weights span
/// `exponent_range` binary orders of magnitude. Signed columns come in pairs that nearly cancel.
tensor::Network make_ill_conditioned_network(Rng& rng, tensor::Kind kind, int exponent_range) {
  tensor::Network network =
      make_random_network(rng, {.kind = kind, .variable_count = 12, .unit_count = 4});
  network.for_each_block(
      [&](const tensor::Component&, tensor::LayerId, const tensor::Block& block) {
        for (std::size_t i = 0; i < block.rows; ++i) {
          float* row = network.row(block, i);
          for (std::size_t k = 0; k < block.columns(); ++k) {
            row[k] = std::ldexp(row[k] * static_cast<float>(1 + rng.uniform()),
                                -static_cast<int>(rng.below(exponent_range)));
            if (block.constraint != tensor::Constraint::none) continue;
            if (k % 2 == 1) row[k] = std::nextafter(row[k - 1], rng.below(2) == 0 ? 0.F : 9.F);
            if (i % 2 == 1 && block.rows == 4) row[k] = -network.row(block, i - 1)[k];
          }
        }
      });
  return network;
}

}  // namespace

TEST_CASE("layered queries on discrete variables equal sums over all states") {
  const int seed = GENERATE(range(0, 60));
  CAPTURE(seed);
  Rng rng(seed);
  NetworkRecipe recipe = NetworkRecipe::from_seed(seed);
  recipe.variable_count = 4;
  recipe.unit_count = 2;
  const tensor::Network network = make_random_network(rng, recipe);
  const auto distribution = enumerate_distribution(network);
  const auto sum = [&](const auto& function) {
    Rational total;
    for (const auto& [x, p] : distribution) total += p * Rational::from_double(function(x));
    return total;
  };
  const Rational given = sum([](const Row& x) { return x[1] == 1; });
  const auto linear = [](const Row& x) { return 3 * x[0] - 2 * x[1] + x[2] - x[3] / 4 + 1; };
  const Rational mean = sum(linear);
  const std::vector<std::pair<std::string, Rational>> cases{
      {"prob(p, x0=1, x3=0 | x1=1)",
       sum([](const Row& x) { return x[0] == 1 && x[3] == 0 && x[1] == 1; }) / given},
      {"expect(p, x0*x3^2 - x1*x2/3 | x1=1)",
       sum([](const Row& x) { return x[1] == 1 ? 3 * x[0] * x[3] * x[3] - x[2] : 0; }) / given / 3},
      {"variance(p, 3*x0 - 2*x1 + x2 - x3/4 + 1)",
       sum([&](const Row& x) { return linear(x) * linear(x); }) - mean * mean},
      {"prob(marginalize(condition(p, x1=1), {x1, x2}), x0=0)",
       sum([](const Row& x) { return x[0] == 0 && x[1] == 1; }) / given},
      {"mass(normalize(p * [x2 >= 1]) * x0)", sum([](const Row& x) {
                                                return x[2] >= 1 ? x[0] : 0;
                                              }) / sum([](const Row& x) { return x[2] >= 1; })}};
  const NamedObjects operands{{"p", make_layered(network)}};
  for (const auto& [expression, expected] : cases) {
    CAPTURE(expression);
    CHECK(query_on_layers(expression, operands, Arithmetic::exact) == expected);
    check_tiers(query_on_layers(expression, operands, Arithmetic::ball), expected, 34);
  }
}

TEST_CASE("products of layered circuits equal sums over all states") {
  const int seed = GENERATE(range(0, 60));
  CAPTURE(seed);
  Rng rng(seed);
  NetworkRecipe recipe = NetworkRecipe::from_seed(seed);
  recipe.variable_count = 3;
  recipe.unit_count = 2;
  if (recipe.kind == tensor::Kind::product) recipe.sum_product_layer = tensor::SumProductLayer::cp;
  tensor::Network first = make_random_network(rng, recipe);
  // A region graph with several partitions of a region is not compatible with itself.
  while (first.structure().first_fork() != no_id) first = make_random_network(rng, recipe);
  const tensor::Network second = perturb_weights(first, rng);
  const NamedObjects operands{{"p", make_layered(first)}, {"q", make_layered(second)}};
  Rational loss;
  std::map<double, std::array<Rational, 2>> marginals;
  for (const auto& [p, q] :
       std::views::zip(enumerate_distribution(first), enumerate_distribution(second))) {
    loss += pow(p.second - q.second, 2);
    marginals[p.first[0]][0] += p.second;
    marginals[p.first[0]][1] += q.second;
  }
  Rational overlap;
  for (const auto& [state, pair] : marginals) overlap += pair[0] * pair[1];
  const std::string overlap_query =
      "mass(marginalize(normalize(p), {x1, x2}) * marginalize(normalize(q), {x1, x2}))";
  CHECK(query_on_layers("squared_loss(p, q)", operands, Arithmetic::exact) == loss);
  CHECK(query_on_layers(overlap_query, operands, Arithmetic::exact) == overlap);
  check_tiers(query_on_layers(overlap_query, operands, Arithmetic::ball), overlap, 40);
}

TEST_CASE("layered queries on real variables equal those of the unfolded circuit") {
  const int seed = GENERATE(range(60, 100));
  CAPTURE(seed);
  Rng rng(seed);
  NetworkRecipe recipe = NetworkRecipe::from_seed(seed);
  recipe.variable_count = 2;
  recipe.unit_count = 2;
  const tensor::Network network = make_random_network(rng, recipe);
  const char* x = network.signature().inputs[0].is_real() ? "x0" : "x1";
  const NamedObjects layered{{"p", make_layered(network)}};
  const NamedObjects scalar{{"p", tensor::unfold(network)}};
  for (const std::string_view format :
       {"prob(p, {0}=-3/4)", "expect(p, x0*x1 + {0}^3)", "expect(p, {0}^2 * [-1 <= {0} < -1/3])",
        "expect(p, [{0} >= -1] * gaussian({0}, 1/2, 3))"}) {
    const std::string expression = fmt::format(fmt::runtime(format), x);
    CAPTURE(expression);
    const Number expected =
        std::get<Number>(query_objects(expression, scalar, {.arithmetic = Arithmetic::ball}).value);
    check_tiers(query_on_layers(expression, layered, Arithmetic::ball), expected, 34);
    check_tiers(query_on_layers(expression, layered, Arithmetic::exact), expected, 34);
  }
  const Answer truncated_mean =
      query_objects(fmt::format("mass(p * [{0} < -1] * {0}) / mass(p * [{0} < -1])", x), scalar,
                    {.arithmetic = Arithmetic::ball});
  check_tiers(query_on_layers(fmt::format("expect(normalize(p * [{0} < -1]), {0})", x), layered,
                              Arithmetic::ball),
              real_part(std::get<Number>(truncated_mean.value)), 34);
}

TEST_CASE("circuits on one tree multiply whatever their layers and input families are") {
  const int seed = GENERATE(range(0, 32));
  CAPTURE(seed);
  Rng rng(seed);
  const std::array real_inputs{tensor::Input{tensor::Family::gaussian},
                               tensor::Input{tensor::Family::spline, 2, -1, 1},
                               tensor::Input{tensor::Family::spline, 3, -1.25, 0.75}};
  const auto make_monotone_network = [&](int layer) {
    const tensor::Input discrete{
        rng.below(2) == 0 ? tensor::Family::binomial : tensor::Family::categorical, 3};
    const auto structure = std::make_shared<const tensor::Structure>(tensor::build_structure(
        tensor::Signature::with_default_names({discrete, real_inputs[rng.below(3)], discrete}),
        tensor::make_linear_tree(3), static_cast<tensor::SumProductLayer>(layer)));
    tensor::Network network(structure,
                            {{tensor::Field::nonnegative,
                              tensor::make_uniform_unit_counts(*structure, 2 + rng.below(2))}});
    network.for_each_block(
        [&](const tensor::Component&, tensor::LayerId, const tensor::Block& block) {
          for (std::size_t i = 0; i < block.rows; ++i) {
            for (float& weight : std::span(network.row(block, i), block.columns()))
              weight = static_cast<float>(8 + rng.below(16)) / 16;
          }
        });
    return network;
  };
  const tensor::Network p = make_monotone_network(seed % 4);
  const tensor::Network q = make_monotone_network(seed / 4 % 4);
  const NamedObjects layered{{"p", make_layered(p)}, {"q", make_layered(q)}};
  const NamedObjects scalar{{"p", tensor::unfold(p)}, {"q", tensor::unfold(q)}};
  for (const std::string expression : {"cauchy_schwarz(p, q)", "expect(p * q, x1 * x2 | x0=1)"}) {
    CAPTURE(expression);
    check_tiers(
        query_on_layers(expression, layered, Arithmetic::ball),
        std::get<Number>(query_objects(expression, scalar, {.arithmetic = Arithmetic::ball}).value),
        30);
  }
}

TEST_CASE("the enclosures of ill-conditioned layered circuits contain their fractions") {
  const int seed = GENERATE(range(0, 45));
  CAPTURE(seed);
  Rng rng(seed);
  const auto kind =
      std::array{tensor::Kind::monotone, tensor::Kind::squared, tensor::Kind::complex}[seed % 3];
  const tensor::Network network =
      make_ill_conditioned_network(rng, kind, std::array{1, 30, 135}[seed / 3 % 3]);
  const LayeredCircuit circuit(network);
  CircuitBuilder builder(circuit.variables());
  const std::array functions{builder.add_product({}), builder.add_indicator(3, 1)};
  NamedState evidence;
  for (Variable v = 4; v < 12; ++v) {
    if (rng.below(2) == 0) evidence.emplace_back(format_default_name(v), rng.below(2));
  }
  const std::vector<Number> expected =
      circuit.schedule_integrals(builder, functions, evidence)->compute_exactly();
  const Circuit unfolded = tensor::unfold(network);
  CHECK(expected[0] == mass(unfolded, make_evidence(evidence, unfolded.variables())));
  for_each_instruction_set([&] {
    const auto integrals = circuit.schedule_integrals(builder, functions, evidence);
    for (const long precision : tier_precisions) {
      for (const auto& [ball, value] : std::views::zip(integrals->enclose(precision), expected))
        CHECK(ball.contains(*value.rational()));
    }
  });
}

TEST_CASE("all conditional means are the expectations of the variables") {
  const int seed = GENERATE(range(0, 20));
  CAPTURE(seed);
  Rng rng(seed);
  NetworkRecipe recipe = NetworkRecipe::from_seed(seed);
  recipe.variable_count = 4;
  const tensor::Network network = make_random_network(rng, recipe);
  Rational given;
  std::array<Rational, 4> sums;
  for (const auto& [x, p] : enumerate_distribution(network)) {
    if (x[2] != 1) continue;
    given += p;
    for (std::size_t v = 0; v < 4; ++v) sums[v] += p * Rational::from_double(x[v]);
  }
  QueryPlanner planner;
  const std::vector<std::pair<std::string, Number>> expected{
      {"x0", sums[0] / given}, {"x1", sums[1] / given}, {"x3", sums[3] / given}};
  CHECK(conditional_means(planner, Formula(std::make_shared<const LayeredCircuit>(network)),
                          {{"x2", 1}}) == expected);
}

TEST_CASE("a derived layered circuit unfolds to the same function") {
  const int seed = GENERATE(range(0, 5));
  CAPTURE(seed);
  Rng rng(seed);
  const tensor::Network network = make_random_network(
      rng, {.kind = static_cast<tensor::Kind>(seed), .variable_count = 2, .unit_count = 2});
  const std::string expression =
      "normalize(marginalize(p * [x1=1], {x1}) * condition(p, x0=1)) / 3";
  const std::optional<Object> layered =
      query_objects(expression, {{"p", make_layered(network)}}).find_model();
  REQUIRE(std::holds_alternative<LayeredPointer>(layered.value()));
  const Object scalar =
      query_objects(expression, {{"p", tensor::unfold(network)}}).find_model().value();
  for (const std::string state : {"x0=1, x1=0", "x0=1, x1=1", "x0=0"}) {
    const auto compute_mass = [&](const Object& p) {
      return std::get<Number>(query_objects("mass(circuit(p), " + state + ")", {{"p", p}}).value);
    };
    CHECK(compute_mass(layered.value()) == compute_mass(scalar));
  }
}

TEST_CASE("a product of large incompatible layered circuits is refused with two layers") {
  const auto make_model = [](const tensor::RegionGraph& regions) {
    const auto structure = std::make_shared<const tensor::Structure>(tensor::build_structure(
        tensor::Signature::with_default_names(std::vector<tensor::Input>(256)), regions,
        tensor::SumProductLayer::cp));
    tensor::Network network(structure, {{tensor::Field::nonnegative,
                                         tensor::make_uniform_unit_counts(*structure, 64)}});
    network.for_each_block(
        [&](const tensor::Component&, tensor::LayerId, const tensor::Block& block) {
          for (std::size_t i = 0; i < block.rows; ++i)
            std::fill_n(network.row(block, i), block.units, 1.F);
        });
    return make_layered(std::move(network));
  };
  const NamedObjects operands{{"p", make_model(tensor::make_linear_tree(256))},
                              {"q", make_model(tensor::make_quad_tree({16, 16}))}};
  CHECK_FAILS(Refusal, query_objects("cauchy_schwarz(p, q)", operands), "not compatible: layer");
  CHECK_FAILS(Refusal, query_objects("renyi_entropy(p, 6)", operands), "exceeds the limit of 2^25");
}

}  // namespace tractate::test
