// Tests of thresholds, sigmoids and moments of tree ensembles, by enumeration and by search.

#include <fmt/format.h>

#include <tractate/algebra/bounds.hpp>
#include <tractate/circuits/calculus/cells/ensemble_bounds.hpp>
#include <tractate/circuits/calculus/function_integrator.hpp>
#include <tractate/circuits/models/predictors.hpp>
#include <tractate/circuits/queries/data_set.hpp>
#include <tractate/language/row_queries.hpp>

#include "support/catch.hpp"
#include "support/networks.hpp"
#include "support/samples.hpp"

using namespace tractate;
using namespace tractate::test;

namespace {

/// Random trees on real features, whose splits are at integers and whose leaves are multiples of
/// 1/8. Sums of leaves are exact in doubles, and often tie with a threshold.
struct RandomEnsemble {
  RandomEnsemble(Rng& rng, const Variables& variables, std::size_t tree_count, int depth) {
    Variables features;
    for (Variable v = 0; v < variables.size(); ++v)
      features.declare(variables.name(v), Domain::real());
    for (trees.resize(tree_count); RegressionTree& tree : trees)
      add_subtree(rng, variables, tree, depth);
    circuit = make_tree_ensemble(features, trees, Rational(1, 8));
  }

  static std::uint32_t add_subtree(Rng& rng, const Variables& variables, RegressionTree& tree,
                                   int depth) {
    const auto index = static_cast<std::uint32_t>(tree.size());
    TreeNode node{.value = Rational(static_cast<long>(rng.below(9)) - 4, 8)};
    tree.emplace_back();
    if (depth > 0) {
      node.feature = rng.below(variables.size());
      const long cut = variables.is_real(node.feature)
                           ? static_cast<long>(rng.below(3)) - 1
                           : rng.below(variables.state_count(node.feature));
      node.test = {{std::nullopt, cut}};
      // This imitates a categorical split.
      if (rng.below(4) == 0) node.test.push_back({cut + 1, cut + 2});
      node.yes = add_subtree(rng, variables, tree, depth - 1);
      node.no = add_subtree(rng, variables, tree, depth - 1);
    }
    tree[index] = std::move(node);
    return index;
  }

  [[nodiscard]] double predict(const Row& row) const {
    double margin = 0.125;
    for (const RegressionTree& tree : trees) {
      const TreeNode* node = tree.data();
      while (node->feature != no_id) {
        const Rational x = Rational::from_double(row[node->feature]);
        const auto contains_x = [&](const Interval& interval) { return interval.contains(x); };
        node = &tree[std::ranges::any_of(node->test, contains_x) ? node->yes : node->no];
      }
      margin += node->value.to_double();
    }
    return margin;
  }

  std::vector<RegressionTree> trees;
  std::optional<Circuit> circuit;
};

using RowFunction = std::function<double(const Row&)>;

/// A distribution as a list of points with their masses.
struct PointMasses {
  std::vector<std::pair<Row, double>> points{{{}, 1}};

  /// Multiplies the distribution by an independent variable with these values and masses.
  void add_variable(const std::vector<std::pair<double, double>>& masses) {
    for (const auto& [prefix, prefix_mass] : std::exchange(points, {})) {
      for (const auto& [value, mass] : masses)
        points.emplace_back(prefix, prefix_mass * mass).first.push_back(value);
    }
  }

  [[nodiscard]] double compute_mean(const RowFunction& function, const RowFunction& given) const {
    double sum = 0;
    double total = 0;
    for (const auto& [row, mass] : points) {
      sum += mass * given(row) * function(row);
      total += mass * given(row);
    }
    return sum / total;
  }

  [[nodiscard]] double compute_variance(const RowFunction& function,
                                        const RowFunction& given) const {
    const double mean = compute_mean(function, given);
    return compute_mean([&](const Row& row) { return std::pow(function(row) - mean, 2); }, given);
  }
};

PointMasses enumerate_network(const tensor::Network& network) {
  PointMasses distribution;
  for (const tensor::Input& input : network.signature().inputs) {
    std::vector<std::pair<double, double>> states;
    for (std::uint32_t s = 0; s < input.size; ++s) states.emplace_back(s, 1);
    distribution.add_variable(states);
  }
  for (auto& [row, mass] : distribution.points)
    mass = std::exp(test::oracle::log_probability(network, row));
  return distribution;
}

tensor::Network make_discrete_network(Rng& rng, int seed) {
  NetworkRecipe recipe = NetworkRecipe::from_seed(seed);
  recipe.family = tensor::Family::categorical;
  recipe.unit_count = 2;
  return make_random_network(rng, recipe);
}

double to_double(const Number& number) { return number.approximate().to_double(); }

/// Compares the queries on a predictor f with sums over `distribution`.
void check_predictor_queries(const Object& p, const RandomEnsemble& ensemble,
                             const PointMasses& distribution, const QueryOptions& options) {
  const auto evaluate = [&](std::string_view text) {
    CAPTURE(text);
    const Answer answer = query_objects(text, {{"p", p}, {"f", ensemble.circuit.value()}}, options);
    CHECK(answer.approximation.empty());
    return to_double(std::get<Number>(answer.value));
  };
  const RowFunction f = [&](const Row& row) { return ensemble.predict(row); };
  const RowFunction always = [](const Row&) { return 1; };
  const RowFunction has_x0 = [](const Row& row) { return row[0] >= 1; };
  const auto check_mean = [&](std::string_view text, auto function, const RowFunction& given) {
    CAPTURE(text);
    const double expected =
        distribution.compute_mean([&](const Row& row) { return function(f(row)); }, given);
    if (std::isnan(expected)) {
      CHECK_FAILS(InputError, evaluate(text), "is impossible");
    } else {
      CHECK_NEAR(evaluate(text), expected, 1e-9);
    }
  };
  check_mean("prob(p, f > 0)", [](double y) { return y > 0; }, always);
  check_mean("prob(p, f >= 0 | x0 >= 1)", [](double y) { return y >= 0; }, has_x0);
  check_mean("prob(p, -1/2 < f <= 1/4)", [](double y) { return -0.5 < y && y <= 0.25; }, always);
  check_mean("prob(p, f != 1/8)", [](double y) { return y != 0.125; }, always);
  check_mean("prob(p, sigmoid(f) < 1/2)", [](double y) { return y < 0; }, always);
  check_mean(
      "expect(p, sigmoid(f) | x0 >= 1)", [](double y) { return 1 / (1 + std::exp(-y)); }, has_x0);
  check_mean(
      "expect(p, f^2 - f | f < 0)", [](double y) { return y * y - y; },
      [&](const Row& row) { return f(row) < 0; });
  if (options.enumerate)
    CHECK_NEAR(evaluate("variance(p, f)"), distribution.compute_variance(f, always), 1e-9);
}

/// Returns a product of three normal distributions, and its masses between the integers -1 to 3.
std::pair<Circuit, PointMasses> make_gaussian_product() {
  PointMasses distribution;
  for (const double mean : {0.0, 0.5, -1.0}) {
    const auto compute_tail = [&](double x) {
      return x < -1 ? 1 : x > 3 ? 0 : std::erfc((x - mean) / std::numbers::sqrt2) / 2;
    };
    std::vector<std::pair<double, double>> cells;
    for (int x = -2; x <= 3; ++x) cells.emplace_back(x, compute_tail(x) - compute_tail(x + 1));
    distribution.add_variable(cells);
  }
  return {parse_circuit("gaussian(x0, 0, 1) * gaussian(x1, 1/2, 1) * gaussian(x2, -1, 1)"),
          distribution};
}

}  // namespace

TEST_CASE("enumeration and search give the sums over all states for a tree ensemble") {
  const int seed = GENERATE(range(0, 5));
  const bool enumerate = GENERATE(true, false);
  const bool is_layered = GENERATE(true, false);
  CAPTURE(seed, enumerate, is_layered);
  Rng rng(seed);
  const tensor::Network network = make_discrete_network(rng, seed);
  const Object layered = make_layered(network);
  const RandomEnsemble ensemble(rng, get_variables(layered), 10, 3);
  check_predictor_queries(is_layered ? layered : as_circuit(layered), ensemble,
                          enumerate_network(network), {.enumerate = enumerate});
}

TEST_CASE("real features are split into the cells that the trees distinguish") {
  const int seed = GENERATE(range(0, 3));
  const bool enumerate = GENERATE(true, false);
  CAPTURE(seed, enumerate);
  Rng rng(seed);
  const auto [p, distribution] = make_gaussian_product();
  const RandomEnsemble ensemble(rng, p.variables(), 10, 3);
  check_predictor_queries(p, ensemble, distribution, {.enumerate = enumerate});
}

TEST_CASE("the cells of a layered model with a real variable have its masses") {
  const tensor::Family family = GENERATE(tensor::Family::gaussian, tensor::Family::spline);
  const bool enumerate = GENERATE(true, false);
  Rng rng(1);
  const Object p = make_layered(make_random_network(rng, {.variable_count = 3, .family = family}));
  const Circuit scalar = as_circuit(p);
  const Variables& variables = scalar.variables();
  PointMasses distribution;
  for (Variable v = 0; v < variables.size(); ++v) {
    std::vector<std::pair<double, double>> cells;
    for (int x = -2; x < std::max(4, variables.state_count(v)); ++x) {
      if (variables.is_real(v) || variables.domain(v).contains(x)) cells.emplace_back(x, 1);
    }
    distribution.add_variable(cells);
  }
  for (auto& [row, mass] : distribution.points) {
    std::string text = "mass(p";
    for (Variable v = 0; v < variables.size(); ++v) {
      const bool is_last = variables.is_real(v) && row[v] == 3;
      text += fmt::format("* [{} <= x{} < {}]", row[v] == -2 ? -99 : row[v], v,
                          is_last ? 99 : row[v] + 1);
    }
    mass = to_double(std::get<Number>(query(text + ")", {{"p", scalar}}).value));
  }
  check_predictor_queries(p, RandomEnsemble(rng, variables, 10, 3), distribution,
                          {.enumerate = enumerate});
}

TEST_CASE("the variance of a large ensemble is enumerated, and equals that of the product") {
  Rng rng(0);
  Variables variables;
  for (const char* name : {"x0", "x1", "x2"}) variables.declare(name, Domain::discrete(6));
  const RandomEnsemble ensemble(rng, variables, 20, 3);
  const NamedObjects objects{{"p", random_circuit(rng, variables, {})},
                             {"f", ensemble.circuit.value()}};
  const Answer enumerated = query_objects("variance(p, f)", objects);
  const Answer multiplied = query_objects("variance(p, f)", objects, {.enumerate = false});
  CHECK(enumerated.enumerated);
  CHECK_FALSE(multiplied.enumerated);
  CHECK(std::get<Number>(enumerated.value).str() == std::get<Number>(multiplied.value).str());
}

TEST_CASE("an unfinished search gives bounds, or a refusal that states them") {
  const double timeout = GENERATE(1e-9, 0.003, 0.02);
  Rng rng(2);
  const auto [p, distribution] = make_gaussian_product();
  const RandomEnsemble ensemble(rng, p.variables(), 30, 4);
  const NamedCircuits circuits{{"p", p}, {"f", ensemble.circuit.value()}};
  const QueryOptions options{.timeout = timeout, .enumerate = false, .bounds = true};
  const auto check_bounds = [&](std::string_view text, auto function) {
    CAPTURE(timeout, text);
    const Answer answer = query(text, circuits, options);
    const auto& value = std::get<Number>(answer.value);
    CHECK(value.is_refinable() == answer.approximation.empty());
    const auto [lower, upper] = compute_bounds(value);
    const double expected =
        distribution.compute_mean([&](const Row& row) { return function(ensemble.predict(row)); },
                                  [](const Row&) { return 1; });
    CHECK(lower.value().to_double() <= expected + 1e-12);
    CHECK(expected - 1e-12 <= upper.value().to_double());
  };
  check_bounds("prob(p, f > 0)", [](double y) { return y > 0; });
  check_bounds("expect(p, sigmoid(f))", [](double y) { return 1 / (1 + std::exp(-y)); });
  CHECK_FAILS(Refusal, query("prob(p, f > 0)", circuits, {.timeout = 1e-9, .enumerate = false}),
              "the probability is in [0, 1]. Set `bounds`");
}

TEST_CASE("the bounds of an ensemble on a region contain its value in each cell") {
  const int seed = GENERATE(range(0, 20));
  CAPTURE(seed);
  Rng rng(seed);
  Variables variables;
  for (const char* name : {"x0", "x1", "x2"}) variables.declare(name, Domain::discrete(6));
  const RandomEnsemble ensemble(rng, variables, 1 + seed % 5, 3);
  const Formula f = rebind_formula(Formula(ensemble.circuit.value()), variables);
  const cells::Partition partition(variables);
  const cells::EnsembleBounds bounds(
      partition.restrict(cells::to_box_sum(f.circuit(), variables).value()),
      partition.get_extent());
  for (int trial = 0; trial < 20; ++trial) {
    cells::Region region;
    PointMasses box;
    for (Variable v = 0; v < variables.size(); ++v) {
      const std::uint32_t first = rng.below(6);
      region.push_back({first, first + 1 + rng.below(6 - first)});
      std::vector<std::pair<double, double>> states;
      for (std::uint32_t s = first; s < region[v].last; ++s) states.emplace_back(s, 1);
      box.add_variable(states);
    }
    const auto [min_value, max_value] =
        std::ranges::minmax(box.points | std::views::keys |
                            std::views::transform([&](auto& x) { return ensemble.predict(x); }));
    const auto [lower, upper] = bounds.compute_bounds(bounds.select(bounds.all_boxes(), region));
    CHECK(lower.to_double() <= min_value);
    CHECK(max_value <= upper.to_double());
  }
}

TEST_CASE("each row of a table is added to the evidence") {
  const int seed = GENERATE(range(0, 4));
  const bool enumerate = GENERATE(true, false);
  const bool is_layered = GENERATE(true, false);
  CAPTURE(seed, enumerate, is_layered);
  Rng rng(seed);
  const tensor::Network network = make_discrete_network(rng, seed);
  const Object layered = make_layered(network);
  const RandomEnsemble ensemble(rng, get_variables(layered), enumerate ? 10 : 2, 2);
  const NamedObjects objects{{"p", is_layered ? layered : as_circuit(layered)},
                             {"f", ensemble.circuit.value()}};
  std::vector<Row> rows = make_random_rows(rng, network.signature(), 8, 0.5);
  rows.push_back(rows[2]);
  const auto evaluate = [&](std::string_view text) {
    const Answer answer = query_rows(text, objects, make_table(rows), {.enumerate = enumerate});
    return std::get<RowNumbers>(answer.value).rows;
  };
  const auto means = evaluate("expect(p, sigmoid(f) | x0 != 0)");
  const auto variances = evaluate("variance(p, f)");
  const PointMasses distribution = enumerate_network(network);
  const RowFunction f = [&](const Row& row) { return ensemble.predict(row); };
  REQUIRE(means.size() == rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const RowFunction is_completion = [&](const Row& row) {
      return std::ranges::equal(rows[i], row,
                                [](double a, double b) { return std::isnan(a) || a == b; });
    };
    CHECK_NEAR(to_double(variances[i].value()), distribution.compute_variance(f, is_completion),
               1e-9);
    const double expected = distribution.compute_mean(
        [&](const Row& row) { return 1 / (1 + std::exp(-f(row))); },
        [&](const Row& row) { return row[0] != 0 ? is_completion(row) : 0; });
    REQUIRE(means[i].has_value() != std::isnan(expected));
    if (means[i]) CHECK_NEAR(to_double(means[i].value()), expected, 1e-9);
  }
}

TEST_CASE("a function that is constant on the completions of a row has exactly no variance") {
  Rng rng(0);
  const tensor::Network network = make_discrete_network(rng, 0);
  const Object p = make_layered(network);
  const RandomEnsemble ensemble(rng, get_variables(p), 10, 3);
  const Answer answer = query_rows("variance(p, f)", {{"p", p}, {"f", ensemble.circuit.value()}},
                                   make_table(make_random_rows(rng, network.signature(), 5, 0)),
                                   {.arithmetic = Arithmetic::ball});
  for (const std::optional<Number>& variance : std::get<RowNumbers>(answer.value).rows)
    CHECK(variance.value().is_zero());
}
