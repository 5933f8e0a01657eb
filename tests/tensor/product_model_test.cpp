// Tests of the distributions of derived layered circuits.

#include <tractate/tensor/exact/bounds/layered_marginals.hpp>
#include <tractate/tensor/exact/distribution/product_model.hpp>

#include "support/catch.hpp"
#include "support/layered_products.hpp"
#include "support/samples.hpp"

namespace tractate::test {
namespace {

using namespace tensor;

/// Returns the sum of `values` over the states that agree with the observed cells of `row`.
double sum_matching_states(const std::map<Row, double>& values, const Row& row) {
  const auto matches = [](double cell, double state) { return std::isnan(cell) || cell == state; };
  double total = 0;
  for (const auto& [state, value] : values)
    total += std::ranges::equal(row, state, matches) ? value : 0;
  return total;
}

std::vector<Row> make_partial_rows(Rng& rng, const Variables& variables) {
  std::vector<Row> rows(6);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (Variable v = 0; v < variables.size(); ++v)
      rows[i].push_back(i % 2 == 1 && rng.below(2) == 0 ? missing_value
                                                        : rng.below(variables.state_count(v)));
  }
  return rows;
}

SampleSink make_value_collector(std::vector<double>& values) {
  return [&values](std::span<const double> block, std::size_t) { values.append_range(block); };
}

/// Returns the mass of `circuit` on the states in which each variable of `bounds` is below its
/// value.
double compute_mass_below(const SharedLayeredCircuit& circuit,
                          const std::map<Variable, Rational>& bounds) {
  const Variables& variables = circuit->variables();
  Product product = circuit->product();
  for (const auto& [v, bound] : bounds) {
    Mask& mask = product.masks.emplace_back(std::string(variables.name(v)));
    for (State s = 0; s < variables.state_count(v); ++s)
      mask.values.emplace_back(s < bound ? 1 : 0);
    if (variables.is_real(v)) mask = {mask.variable, visible_copy, {1}, {{std::nullopt, bound}}};
  }
  return enclose_marginal(LayeredCircuit(product), {}, 30).approximate().to_double();
}

TEST_CASE("the likelihoods and conditionals of a derived circuit match enumeration") {
  const int seed = GENERATE(range(0, 60));
  CAPTURE(seed);
  const SharedLayeredCircuit circuit = make_random_product(seed);
  const Variables& variables = circuit->variables();
  const std::map<Row, double> values = enumerate_product(*circuit);
  const double mass = sum_matching_states(values, Row(variables.size(), missing_value));
  Rng rng(seed, 2);
  const std::vector<Row> rows = make_partial_rows(rng, variables);
  const Table table = make_table(rows);

  const auto model = make_model(circuit);
  const std::vector<double> logs = model->log_probabilities(table);
  const RowValues exact = model->probabilities(table);
  CHECK(audit(*model, table, logs).max_error < 1e-5);
  std::vector<double> conditionals;
  model->conditionals(table, make_value_collector(conditionals));
  std::size_t index = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const double expected = sum_matching_states(values, rows[i]) / mass;
    CHECK_NEAR(logs[i], std::log(expected), 1e-5);
    CHECK_NEAR(exact[i].approximate().to_double(), expected, 1e-12);
    for (Variable v = 0; v < variables.size(); ++v) {
      Row row = rows[i];
      row[v] = missing_value;
      const double total = sum_matching_states(values, row);
      for (State state = 0; state < variables.state_count(v); ++state, ++index) {
        row[v] = state;
        if (total == 0) CHECK(std::isnan(conditionals.at(index)));
        if (total > 0)
          CHECK_NEAR(conditionals.at(index), sum_matching_states(values, row) / total, 1e-6);
      }
    }
  }
  CHECK(index == conditionals.size());
}

TEST_CASE("the sample frequencies of a derived circuit match enumeration") {
  const int seed = GENERATE(range(0, 60));
  CAPTURE(seed);
  constexpr std::size_t sample_count = 1500;
  const SharedLayeredCircuit circuit = make_random_product(seed);
  const std::map<Row, double> values = enumerate_product(*circuit);
  Evidence given(circuit->variables());
  Row observed(circuit->variables().size(), missing_value);
  if (seed % 2 == 1) {
    given.set_state(0, 1);
    observed[0] = 1;
  }
  std::map<Row, double> counts;
  for (const Row& sample : draw_samples(*make_model(circuit), sample_count, given, seed))
    ++counts[sample];
  const double total = sum_matching_states(values, observed);
  double matched_count = 0;
  for (const auto& [state, value] : values) {
    const double probability = sum_matching_states({{state, value}}, observed) / total;
    CAPTURE(state, probability, counts[state]);
    // The normal approximation does not hold for a rare state.
    if (probability == 0 || probability * sample_count > 5)
      CHECK(is_plausible(counts[state], sample_count, probability));
    matched_count += counts[state];
  }
  CHECK(matched_count == sample_count);
}

TEST_CASE("the samples of a derived circuit on real variables match its enclosed distribution") {
  const int seed = GENERATE(range(60, 100));
  CAPTURE(seed);
  constexpr std::size_t sample_count = 600;
  const SharedLayeredCircuit circuit = make_random_product(seed);
  const Variables& variables = circuit->variables();
  const auto samples = draw_samples(*make_model(circuit), sample_count, Evidence(variables), seed);
  const double mass = compute_mass_below(circuit, {});
  const auto check_frequency = [&](const std::map<Variable, Rational>& bounds) {
    const auto is_below = [&](const Row& sample) {
      return std::ranges::all_of(bounds, [&](const auto& bound) {
        return sample[bound.first] < bound.second.to_double();
      });
    };
    const double probability = std::min(1.0, compute_mass_below(circuit, bounds) / mass);
    const auto hit_count = static_cast<double>(std::ranges::count_if(samples, is_below));
    CAPTURE(probability, hit_count);
    CHECK(std::abs(hit_count - sample_count * probability) <=
          2 + 5 * std::sqrt(sample_count * probability * (1 - probability)));
  };
  for (Variable v = 0; v < variables.size(); ++v) {
    for (const Rational& bound : {Rational(-7, 8), Rational(-2, 3), Rational(1, 4)}) {
      if (!variables.is_real(v)) continue;
      check_frequency({{v, bound}});
      check_frequency({{v, bound}, {(v + 1) % variables.size(), 1}});
    }
    check_frequency({{v, 1}});
  }
}

TEST_CASE("the densities of a derived circuit in floating point match its enclosures") {
  const int seed = GENERATE(range(60, 100));
  CAPTURE(seed);
  const auto model = make_model(make_random_product(seed));
  std::vector<Row> rows = draw_samples(*model, 4, Evidence(model->variables()));
  rows[0][0] = rows[1].back() = missing_value;
  const Table table = make_table(rows);
  CHECK(audit(*model, table, model->log_probabilities(table)).max_error < 1e-5);
  std::vector<double> completed;
  model->complete(table, 0, make_value_collector(completed));
  CHECK(std::ranges::none_of(completed, [](double x) { return std::isnan(x); }));
  CHECK(std::ranges::equal(std::span(completed).last(rows[3].size()), rows[3]));
}

TEST_CASE("a sample of a product depends only on the seed and its index") {
  const Kind kind = GENERATE(Kind::monotone, Kind::complex);
  Rng rng(1);
  const Network network = make_random_network(rng, {.kind = kind, .variable_count = 1});
  const Factor factor{std::make_shared<const Network>(network)};
  const auto model = make_model(std::make_shared<const LayeredCircuit>(Product{{factor, factor}}));
  const auto draw = [&](unsigned threads, std::size_t count, std::uint64_t seed) {
    const ScopedThreadCount scope(threads);
    return draw_samples(*model, count, Evidence(model->variables()), seed);
  };
  const std::vector<Row> samples = draw(1, 600, 7);
  CHECK(std::ranges::equal(draw(3, 300, 7), std::span(samples).first(300)));
  CHECK(draw(1, 600, 8) != samples);
}

TEST_CASE("a Gaussian is sampled on an interval far in its tail") {
  const Network network =
      make_network(Field::nonnegative, {make_input_layer(0, {{0}, {1}})}, {Family::gaussian});
  const Product product{{{std::make_shared<const Network>(network)}},
                        {{"x0", visible_copy, {1}, {{Rational(100), std::nullopt}}}}};
  const auto model = make_model(std::make_shared<const LayeredCircuit>(product));
  const std::vector<Row> samples = draw_samples(*model, 1000, Evidence(model->variables()));
  CHECK(std::ranges::min(samples)[0] >= 100);
  // The excess over 100 is nearly exponential with the rate 100.
  const auto is_below_median = [](const Row& x) { return x[0] < 100 + std::numbers::ln2 / 100; };
  CHECK(is_plausible(static_cast<double>(std::ranges::count_if(samples, is_below_median)), 1000,
                     0.5));
}

TEST_CASE("a product whose joint tensors cancel in double precision is still sampled") {
  // The amplitude is x0 + 1, as the difference of units of about 2^40.
  const Network network = make_network(
      Field::real, {make_input_layer(0, {{0x1p40F, 1, 0x1p40F}, {0x1p40F, 2, 0x1p40F}}),
                    {{Operation::sum, {0}}, {{1}, {1}, {-1}}}});
  const Product product{{{std::make_shared<const Network>(network)}},
                        {{"x0", visible_copy, {2, 1}}}};
  const auto model = make_model(std::make_shared<const LayeredCircuit>(product));
  const std::vector<Row> samples = draw_samples(*model, 1000, Evidence(model->variables()));
  CHECK(is_plausible(static_cast<double>(std::ranges::count(samples, Row{0})), 1000, 1.0 / 3));
  std::vector<double> values;
  model->conditionals(make_table({{1}}), make_value_collector(values));
  CHECK_NEAR(values.at(0), 1.0 / 3, 1e-9);
  model->complete(make_table({{missing_value}}), 0, make_value_collector(values));
  CHECK(values.size() == 3);
}

TEST_CASE("a product of a Gaussian and a spline is sampled within the range of the spline") {
  const auto make_factor = [](std::vector<std::vector<float>> weights, Input input) {
    return Factor{std::make_shared<const Network>(
        make_network(Field::nonnegative, {make_input_layer(0, std::move(weights))}, input))};
  };
  const Product product{{make_factor({{0}, {1}}, {Family::gaussian}),
                         make_factor({{1}, {1}, {1}}, {Family::spline, 1, -1, 2})}};
  const auto model = make_model(std::make_shared<const LayeredCircuit>(product));
  const std::vector<Row> samples = draw_samples(*model, 400, Evidence(model->variables()));
  CHECK(std::ranges::all_of(samples, [](const Row& x) { return std::abs(x[0]) <= 1; }));
  const auto is_negative = [](const Row& x) { return x[0] < 0; };
  CHECK(is_plausible(static_cast<double>(std::ranges::count_if(samples, is_negative)), 400, 0.5));
}

TEST_CASE("a derived circuit is a distribution only if it is non-negative with a positive mass") {
  const auto make_amplitude = [](float weight) {
    const Network network = make_network(Field::real, {make_input_layer(0, {{3}, {weight}})});
    return Product{{{std::make_shared<const Network>(network), Factor::Part::amplitude}}};
  };
  const auto make_product_model = [](const Product& product) {
    return make_model(std::make_shared<const LayeredCircuit>(product));
  };
  CHECK_FAILS(Refusal, make_product_model(make_amplitude(-1)),
              "not non-negative: it is -1 at x0=1");
  const auto model = make_product_model(make_amplitude(1));
  CHECK(model->probability(Evidence(model->variables(), {{"x0", 1}})) == Rational(1, 4));

  Product product = make_amplitude(-1);
  product.factors[0].part = Factor::Part::function;
  product.masks.push_back({"x0", visible_copy, {0, 2}});
  const Evidence impossible(model->variables(), {{"x0", 0}});
  CHECK_FAILS(InputError, draw_samples(*make_product_model(product), 1, impossible),
              "the evidence x0=0 is impossible");
  product.masks.push_back({"x0", visible_copy, {2, 0}});
  CHECK_FAILS(InputError, make_product_model(product), "mass 0");
}

}  // namespace
}  // namespace tractate::test
