// Tests of the robustness queries against tree traversal on every cell, and against closed forms.

#include <tractate/circuits/robustness/robustness.hpp>

#include <tractate/circuits/models/predictors.hpp>
#include <tractate/circuits/operations/operations.hpp>
#include <tractate/language/language.hpp>

#include "support/catch.hpp"
#include "support/oracle.hpp"
#include "support/samples.hpp"

namespace tractate::test {
namespace {

/// Random trees that split at integers, so that the state k stands for the cell [k, k + 1). The
/// first and the last cell of a real feature are unbounded. Leaves are tenths, so sums often tie.
class RandomForest {
 public:
  static constexpr State cell_count = 6;
  static constexpr Variable feature_count = 4;
  /// An infimum in twelfths, and whether it is not attained.
  using CellDistance = std::pair<long, bool>;
  static constexpr CellDistance infinite{1'000'000, false};

  explicit RandomForest(int seed) : rng_(seed), trees_(3 + seed % 25) {
    for (Variable v = 0; v < feature_count; ++v) {
      const std::string name(1, static_cast<char>('a' + v));
      grid_.declare(name, Domain::discrete(cell_count));
      variables.declare(name, rng_.below(3) == 0 ? Domain::discrete(cell_count) : Domain::real());
      center_halves_.push_back(2L * rng_.below(cell_count) +
                               (variables.is_real(v) ? rng_.below(2) : 0));
      center_cells_.push_back(static_cast<State>(center_halves_[v] / 2));
      scales.emplace_back(rng_.below(4));
    }
    for (RegressionTree& tree : trees_) grow_tree(tree, 4);
    // A tenth of the seeds have the value 0 at the center.
    offset_ = (seed % 10 == 0 ? 0 : static_cast<long>(rng_.below(13)) * (seed % 2 == 0 ? 3 : -3)) -
              sum_leaves(center_cells_);
  }

  [[nodiscard]] Circuit make_circuit() const {
    return make_tree_ensemble(variables, trees_, Rational(offset_, 10));
  }
  [[nodiscard]] Evidence make_point() const {
    Evidence point(variables);
    for (Variable v = 0; v < feature_count; ++v)
      point.observe(variables, v, Rational(center_halves_[v], 2));
    return point;
  }

  [[nodiscard]] bool has_other_sign(const oracle::World& cells) const {
    return (sum_leaves(cells) + offset_ <=> 0) != (sum_leaves(center_cells_) + offset_ <=> 0);
  }

  [[nodiscard]] CellDistance measure_distance(const oracle::World& cells,
                                              std::span<const Rational> lengths) const {
    CellDistance distance{0, false};
    for (Variable v = 0; v < feature_count; ++v) {
      if (cells[v] == center_cells_[v]) continue;
      if (lengths[v].is_zero()) return infinite;
      const bool is_open = variables.is_real(v) && cells[v] < center_cells_[v];
      const long halves = std::abs(2L * (cells[v] + (is_open ? 1 : 0)) - center_halves_[v]);
      distance = std::max(distance, {6 * halves / lengths[v].to_long().value(), is_open});
    }
    return distance;
  }

  [[nodiscard]] CellDistance find_nearest_change(std::span<const Rational> lengths) const {
    CellDistance nearest = infinite;
    for (const oracle::World& cells : oracle::all_worlds(grid_)) {
      const CellDistance distance = measure_distance(cells, lengths);
      if (distance < nearest && has_other_sign(cells)) nearest = distance;
    }
    return nearest;
  }

  [[nodiscard]] static oracle::World find_cells(const Witness::NamedValues& state) {
    oracle::World cells;
    for (const auto& [name, text] : state) {
      const long cell = Rational::parse(text).value().floor().to_long().value();
      cells.push_back(static_cast<State>(std::clamp<long>(cell, 0, cell_count - 1)));
    }
    return cells;
  }

  [[nodiscard]] static Number to_number(CellDistance distance) {
    return distance == infinite ? Number::infinity() : Rational(distance.first, 12);
  }

  Variables variables;
  std::vector<Rational> scales;

 private:
  std::uint32_t grow_tree(RegressionTree& tree, int depth) {
    const auto index = static_cast<std::uint32_t>(tree.size());
    tree.push_back({.value = Rational(static_cast<long>(rng_.below(21)) - 10, 10)});
    if (depth == 0 || rng_.below(6) == 0) return index;
    TreeNode node{.feature = rng_.below(feature_count),
                  .test = {{std::nullopt, 1 + rng_.below(cell_count - 1)}}};
    if (rng_.below(3) == 0) {
      const long cell = 1 + rng_.below(cell_count - 2);
      node.route({cell, cell + 1}, rng_.below(2) == 0);
    }
    node.yes = grow_tree(tree, depth - 1);
    node.no = grow_tree(tree, depth - 1);
    tree[index] = node;
    return index;
  }

  /// Returns the sum of the leaves that `cells` reaches, in tenths.
  [[nodiscard]] long sum_leaves(const oracle::World& cells) const {
    Rational sum;
    for (const RegressionTree& tree : trees_) {
      const TreeNode* node = tree.data();
      while (node->feature != no_id) {
        const bool passes = std::ranges::any_of(node->test, [&](const Interval& interval) {
          return interval.contains(cells[node->feature]);
        });
        node = &tree[passes ? node->yes : node->no];
      }
      sum += node->value;
    }
    return (sum * 10).to_long().value();
  }

  Rng rng_;
  std::vector<RegressionTree> trees_;
  Variables grid_;
  std::vector<long> center_halves_;
  oracle::World center_cells_;
  long offset_ = 0;
};

template <class Result>
Result query_on_reals(const std::string& expression) {
  return std::get<Result>(query("variable a, b in real; " + expression).value);
}

void check_enclosure(const Number& actual, const Number& expected) {
  const Ball difference = (actual - expected).enclose(256);
  CHECK(difference.contains_zero());
  CHECK(difference.upper() - difference.lower() < ldexp(Rational(1), -64));
}

TEST_CASE("the smallest perturbation of an ensemble matches enumeration of its cells") {
  const int seed = GENERATE(range(0, 80));
  CAPTURE(seed);
  const RandomForest forest(seed);
  const auto expected = forest.find_nearest_change(forest.scales);
  const Perturbation result =
      find_min_perturbation(forest.make_circuit(), forest.make_point(), forest.scales);
  REQUIRE(!result.lower_bound);
  CHECK(result.distance == RandomForest::to_number(expected));
  REQUIRE(result.state.empty() == (expected == RandomForest::infinite));
  if (result.state.empty()) return;
  CHECK(result.attained == !expected.second);
  const oracle::World cells = RandomForest::find_cells(result.state);
  CHECK(forest.has_other_sign(cells));
  CHECK(forest.measure_distance(cells, forest.scales) == expected);
}

TEST_CASE("the flip distances of an ensemble match enumeration of its cells") {
  const int seed = GENERATE(range(100, 130));
  CAPTURE(seed);
  const RandomForest forest(seed);
  const std::vector<Number> distances =
      find_flip_distances(forest.make_circuit(), forest.make_point());
  REQUIRE(distances.size() == RandomForest::feature_count);
  for (Variable v = 0; v < RandomForest::feature_count; ++v) {
    std::vector<Rational> scales(RandomForest::feature_count);
    scales[v] = 1;
    CHECK(distances[v] == RandomForest::to_number(forest.find_nearest_change(scales)));
  }
}

TEST_CASE("an ensemble is robust within radii unless they reach a cell with another sign") {
  const int seed = GENERATE(range(200, 260));
  CAPTURE(seed);
  const RandomForest forest(seed);
  const bool is_robust =
      forest.find_nearest_change(forest.scales) > RandomForest::CellDistance{12, false};
  const Verdict verdict = check_robust(forest.make_circuit(), forest.make_point(), forest.scales);
  REQUIRE(verdict.outcome == (is_robust ? Outcome::holds : Outcome::refuted));
  if (is_robust) return;
  CHECK(forest.has_other_sign(RandomForest::find_cells(verdict.witness.state)));
  for (Variable v = 0; v < RandomForest::feature_count; ++v) {
    const Rational value = Rational::parse(verdict.witness.state[v].second).value();
    CHECK(abs(value - forest.make_point().value(v)) <= forest.scales[v]);
  }
}

TEST_CASE("an expired deadline leaves bounds on the smallest perturbation") {
  const RandomForest forest(21);
  const std::vector<Rational> scales(RandomForest::feature_count, 1);
  const Perturbation result =
      find_min_perturbation(forest.make_circuit(), forest.make_point(), scales, Deadline(0));
  CHECK(result.lower_bound == Number(0));
  CHECK(result.distance.is_infinite());
  CHECK_THROWS_AS(find_flip_distances(forest.make_circuit(), forest.make_point(), Deadline(0)),
                  Refusal);
}

TEST_CASE("the smallest perturbation of any discrete circuit matches enumeration") {
  const int seed = GENERATE(range(0, 40));
  CAPTURE(seed);
  Rng rng(seed);
  const Variables variables = random_variables(rng, 5);
  const Circuit circuit = random_circuit(rng, variables, {Weights::any_sign});
  const std::vector<oracle::World> worlds = oracle::all_worlds(variables);
  const oracle::World& center = worlds[rng.below(static_cast<std::uint32_t>(worlds.size()))];
  std::optional<int> expected;
  for (const oracle::World& world : worlds) {
    if (oracle::value(circuit, world).re.sign() == oracle::value(circuit, center).re.sign())
      continue;
    int distance = 0;
    for (const auto [x, y] : std::views::zip(world, center))
      distance = std::max(distance, std::abs(x - y));
    expected = std::min(expected.value_or(distance), distance);
  }
  const Perturbation result = find_min_perturbation(circuit, oracle::to_evidence(variables, center),
                                                    std::vector<Rational>(variables.size(), 1));
  CHECK(!result.lower_bound);
  CHECK(result.distance == (expected ? Number(*expected) : Number::infinity()));
}

TEST_CASE("the distances of a linear model are fractions") {
  // The value at the point is 6, and the distance is that over the weighted L1 norm.
  const auto result =
      query_on_reals<Perturbation>("min_perturbation(3 * a - 4 * b + 7, [1, 1], [1/3, 5])");
  CHECK(result.distance == Number(Rational(6, 21)));
  CHECK((result.attained && !result.lower_bound && result.value.is_zero()));
  CHECK(result.state == Witness::NamedValues{{"a", "19/21"}, {"b", "17/7"}});
  const auto [distances] =
      query_on_reals<NamedNumbers>("flip_distances(7 * a + 1 + 0 * b, [1, 1])");
  CHECK(distances[0] == std::pair<std::string, Number>("a", Rational(8, 7)));
  CHECK(distances[1].second.is_infinite());
}

TEST_CASE("a domain and a discrete feature limit a perturbation") {
  const auto get_distance = [](const std::string& arguments) {
    const auto result = std::get<Perturbation>(
        query("variable a in [0, 1]; variable b in real; variable c in 0..9; min_perturbation(" +
              arguments + ")")
            .value);
    CHECK(!result.lower_bound);
    return result.distance;
  };
  CHECK(get_distance("a + 3 * b + 4, {a=1/2, b=0}") == Number(Rational(4, 3)));
  CHECK(get_distance("a + 1, {a=1/2}").is_infinite());
  CHECK(get_distance("b + 10 * c - 75, {b=0, c=9}") == Number(2));
  CHECK(get_distance("3 * b + c - 1, {b=0, c=9}") == Number(2));
  CHECK(get_distance("[a >= 1] - 1/2, {a=1/4}") == Number(Rational(3, 4)));
  CHECK(get_distance("[a >= 0] - 1/2, {a=1/4}").is_infinite());
}

TEST_CASE("the irrational distances of a polynomial are enclosed") {
  // The nearest change is at a corner of the neighborhood, and then within a face.
  const auto corner = query_on_reals<Perturbation>("min_perturbation(a * b - 2, [2, 2])");
  check_enclosure(corner.distance, 2 - sqrt(Number(2)));
  CHECK((corner.attained && !corner.lower_bound && corner.value.sign() == -1));
  const auto face = query_on_reals<Perturbation>("min_perturbation(a^2 + b^2 - 3, [5, 1/3])");
  check_enclosure(face.distance, 5 - sqrt(Number(3)));
  const auto [distances] = query_on_reals<NamedNumbers>("flip_distances(a^2 + b^2 - 3, [5, 1])");
  check_enclosure(distances[0].second, 5 - sqrt(Number(2)));
  CHECK(distances[1].second.is_infinite());
}

TEST_CASE("a zero without a crossing changes the sign") {
  const auto [distances] = query_on_reals<NamedNumbers>("flip_distances((3 * a - 1)^2, [1])");
  CHECK(distances[0].second == Number(Rational(2, 3)));
  const auto result = query_on_reals<Perturbation>("min_perturbation(a - b, [1, 1])");
  CHECK((result.distance.is_zero() && !result.attained && !result.lower_bound));
}

TEST_CASE("radii are a number, a list or assignments") {
  const auto get_outcome = [](const std::string& radii) {
    return query_on_reals<Verdict>("robust(a - 10 * b, [3, 0], " + radii + ")").outcome;
  };
  CHECK(get_outcome("1/4") == Outcome::holds);
  CHECK(get_outcome("[1, 1/5]") == Outcome::refuted);
  CHECK(get_outcome("[29/10, 0]") == Outcome::holds);
  CHECK(get_outcome("{a=29/10}") == Outcome::holds);
  CHECK(get_outcome("{b=3/10}") == Outcome::refuted);
  for (const char* radii : {"[1]", "[1, -1]", "-1", "{c=1}", "{a=wide}", "{a=1, a=2}"}) {
    CAPTURE(radii);
    CHECK_THROWS_AS(get_outcome(radii), InputError);
  }
}

TEST_CASE("with_domains makes a real feature move in whole states") {
  const NamedCircuits operands{
      {"f", parse_circuit("variable a, b in real\n[a < 2] * [b < 9] - 1/2")},
      {"p", parse_circuit("variable c in 0..1\nvariable a in 0..4\n[a = 1] * [c = 0]")}};
  const auto real = std::get<Perturbation>(query("min_perturbation(f, [2, 0])", operands).value);
  CHECK((real.distance.is_zero() && !real.attained));
  const auto discrete =
      std::get<Perturbation>(query("min_perturbation(with_domains(f, p), [2, 0])", operands).value);
  CHECK((discrete.distance.is_one() && discrete.attained));
  CHECK(discrete.state == Witness::NamedValues{{"a", "1"}, {"b", "0"}});
}

}  // namespace
}  // namespace tractate::test
