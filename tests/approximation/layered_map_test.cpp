// MAP queries on layered circuits, against enumeration.

#include <tractate/circuits/calculus/approximation.hpp>
#include <tractate/circuits/calculus/map_search.hpp>
#include <tractate/circuits/calculus/queries.hpp>

#include "approximation/enumerated_networks.hpp"
#include "support/catch.hpp"

namespace tractate::test {
namespace {

/// Returns the observed values of `row` on the visible variables of `p`.
NamedState to_visible_evidence(const MaskedNetwork& p, const Row& row) {
  NamedState evidence;
  for (Variable v = 0; v + (p.hides_last_variable ? 1 : 0) < row.size(); ++v) {
    if (!std::isnan(row[v]))
      evidence.emplace_back(p.signature().names[v], Rational::from_double(row[v]));
  }
  return evidence;
}

Row to_complete_row(const MaskedNetwork& p, const Evidence& state) {
  Row row(p.signature().size());
  for (Variable v = 0; v < state.states().size(); ++v) row[v] = state.value(v).to_double();
  return row;
}

TEST_CASE("the search on layers finds the enumerated maximum, or bounds it") {
  const int seed = GENERATE(range(0, 100));
  CAPTURE(seed);
  Rng rng(seed);
  NetworkRecipe recipe = NetworkRecipe::from_seed(seed);
  if (recipe.family >= tensor::Family::gaussian)
    recipe.variable_count = std::min(recipe.variable_count, 3U);
  const MaskedNetwork p = make_masked_network(rng, recipe, seed);
  const Row given = make_random_rows(rng, p.signature(), 1, 0.7)[0];
  const bool is_product =
      seed % 4 == 0 && !p.hides_last_variable && p.network.structure().first_fork() == no_id;
  const MaskedNetwork q{perturb_weights(rng, p.network, 1)};
  const auto evaluate = [&](const Row& row) {
    return p.evaluate(row) * (is_product ? q.evaluate(row) : 1);
  };
  double mass = 0;
  double maximum = 0;
  bool has_free_real = false;
  for (const auto& [row, volume] : p.make_grid(given)) {
    const double value = evaluate(row);
    mass += volume * value;
    maximum = std::max(maximum, value);
    has_free_real = volume != 1;
  }
  if (mass == 0) return;
  const Formula formula(is_product ? p.to_circuit()->multiply(*q.to_circuit()) : p.to_circuit(),
                        "p");
  const double tolerance = has_free_real ? 1e-2 : 1e-6;

  for (const double timeout : {0.0, 3600.0}) {
    CAPTURE(timeout);
    QueryPlanner planner;
    const auto [state, probability, upper_bound] =
        search_map_state(planner, formula, to_visible_evidence(p, given), Deadline(timeout));
    const double actual = probability.approximate().to_double();
    CHECK_NEAR(actual * mass / evaluate(to_complete_row(p, state)), 1, tolerance);
    CHECK(upper_bound.value_or(probability).approximate().to_double() * mass >=
          maximum * (1 - tolerance));
    if (timeout > 0 && !has_free_real) CHECK_NEAR(actual * mass / maximum, 1, tolerance);
    if (timeout > 0 && recipe.family < tensor::Family::gaussian) CHECK(!upper_bound);
  }
}

TEST_CASE("a relaxation bounds every state that satisfies its decisions") {
  const int seed = GENERATE(range(0, 60));
  CAPTURE(seed);
  Rng rng(seed);
  NetworkRecipe recipe = NetworkRecipe::from_seed(seed);
  recipe.variable_count = 4;
  MaskedNetwork p = make_masked_network(rng, recipe, seed);
  // The last variable is summed out of the square of the network, so that two factors share it.
  p.hides_last_variable = false;
  const int power = p.network.structure().first_fork() == no_id ? 1 + seed % 2 : 1;
  const CompactPointer joint =
      power == 1 ? p.to_circuit() : p.to_circuit()->multiply(*p.to_circuit());
  const CompactPointer circuit = joint->marginalize(std::array{std::string("x3")});
  std::map<Row, double> values;
  double mass = 0;
  for (auto [row, volume] : p.make_grid()) {
    const double value = std::pow(p.evaluate(row), power);
    row.pop_back();
    values[row] += value;
    mass += value;
  }
  if (mass == 0) return;
  const auto relaxation =
      circuit->make_approximator()->make_relaxation(Evidence(circuit->variables()));
  for (const auto& [row, value] : values) {
    std::vector<MapRelaxation::Decision> decisions{{2, row[2] == 0 ? 1 : 0, true}};
    CHECK(relaxation->solve(decisions, {}).bound.to_double() >= value / mass);
    // The excluded state differs from `row` in one variable.
    std::vector<State> excluded(row.begin(), row.end());
    State& changed = excluded[rng.below(3)];
    changed = changed == 0 ? 1 : 0;
    CHECK(relaxation->solve(decisions, excluded).bound.to_double() >= value / mass);
    for (Variable v = 0; v < 3; ++v) decisions.push_back({v, static_cast<State>(row[v])});
    const MapRelaxation::Result result = relaxation->solve(decisions, {});
    CHECK(result.branching_variable == no_id);
    CHECK(result.bound.to_double() >= value / mass);
    if (power == 1 && recipe.kind == tensor::Kind::monotone)
      CHECK_NEAR(result.bound.to_double(), value / mass, 1e-9);
  }
}

TEST_CASE("coordinate ascent reaches the mode of a mixture of Gaussians") {
  using namespace tensor;
  const Formula p(std::make_shared<const LayeredCircuit>(
      make_network(Field::nonnegative,
                   {make_input_layer(0, {{-1, 2}, {2, 2}}), {{Operation::sum, {0}}, {{1}, {1}}}},
                   {Family::gaussian})));
  QueryPlanner planner;
  const MapResult result = search_map_state(planner, p, {}, Deadline(3600));
  CHECK_NEAR(result.state.value(0).to_double(), 0.5, 1e-2);
  CHECK_NEAR(result.upper_bound.value().approximate().to_double(),
             1 / std::sqrt(8 * std::numbers::pi), 1e-9);
}

TEST_CASE("a MAP query on a large model is answered without unfolding it") {
  const Formula p = make_large_product_distribution(0.75, "p");
  QueryPlanner planner({.timeout = 3600});
  const MapResult mode = find_map_state(planner, p).first;
  CHECK(std::ranges::count(mode.state.states(), 1) == 64);
  CHECK(!mode.upper_bound);

  NamedState given;
  for (Variable v = 0; v < 44; ++v) given.emplace_back(format_default_name(v), 0);

  const MapResult completion = find_map_state(planner, p, given).first;
  CHECK(std::ranges::count(completion.state.states(), 1) == 20);
  CHECK_NEAR(completion.probability.approximate().log(), 20 * std::log(0.75), 1e-9);
  CHECK(!completion.upper_bound);

  std::vector<std::string> kept{std::from_range, given | std::views::keys};
  kept.append_range(std::array{"x50", "x60"});
  const auto [marginal_map, variables] = find_map_state(planner, marginal(planner, p, kept), given);
  CHECK(marginal_map.state.state(variables.at("x60")) == 1);
  CHECK_NEAR(marginal_map.probability.approximate().to_double(), 0.5625, 1e-12);
  CHECK(!marginal_map.upper_bound);
  CHECK(std::ranges::none_of(
      planner.plan.steps, [](const auto& step) { return step.operation.starts_with("unfold"); }));

  CHECK_FAILS(Refusal, find_map_state(planner, p + make_large_product_distribution(0.5, "q")),
              "too large to unfold");
  CHECK_FAILS(InputError,
              find_map_state(planner, make_large_product_distribution(1, "point"), given),
              "impossible");
}

}  // namespace
}  // namespace tractate::test
