// Tests of ranges, sets and thresholds in events and indicators.

#include <tractate/circuits/builder.hpp>
#include <tractate/language/row_queries.hpp>

#include "support/catch.hpp"
#include "support/networks.hpp"
#include "support/samples.hpp"

using namespace tractate;
using namespace tractate::test;

namespace {

/// In p, the variables are independent: x has the weights 1 to 4, c has 1, 2 and 5, the integer
/// labels of n have 1, 1 and 2, and y is uniform on [0, 10].
const NamedCircuits& get_event_models() {
  static const NamedCircuits models{{"p", parse_circuit(R"(
variable x in 0..3
variable c in {red, green, blue}
variable n in {10, 20, 30}
variable y in [0, 10]
table(x, 1, 2, 3, 4) * table(c, 1, 2, 5) * table(n, 1, 1, 2) * [0 <= y < 11])")}};
  return models;
}

std::string evaluate_event_query(std::string_view text) {
  return evaluate_query(text, get_event_models());
}

ConstraintText make_constraint(std::string variable, std::string relation,
                               const std::vector<std::string>& labels) {
  ConstraintText constraint{std::move(variable), std::move(relation), {}};
  for (const std::string& label : labels)
    constraint.values.push_back({label, Rational::parse(label)});
  return constraint;
}

}  // namespace

TEST_CASE("events take ranges, sets and thresholds") {
  const auto [text, expected] = GENERATE(table<std::string, std::string>({
      {"prob(p, x > 1)", "7/10"},
      {"prob(p, x >= 1/2, x != 3)", "1/2"},
      {"prob(p, 0 < x <= 2)", "1/2"},
      {"prob(p, 2 = x)", "3/10"},
      {"prob(p, x > 3)", "0"},
      {"prob(p, x >= 0)", "1"},
      {"prob(p, x = 1, x > 1)", "0"},
      {"prob(p, x = 3 | x > 1)", "4/7"},
      {"prob(p, x > 1 | x = 3)", "1"},
      {"prob(p, c != red)", "7/8"},
      {"prob(p, c < blue)", "3/8"},
      {"prob(p, c in {red, blue} | c not in {red})", "5/7"},
      {"prob(p, n > 15)", "3/4"},
      {"prob(p, n in {10, 30})", "3/4"},
      {"prob(p, 2 <= y < 5)", "3/10"},
      {"prob(p, 2 < y <= 5 | y > 4)", "1/6"},
      {"prob(p, x > 1, c != red, 2 <= y < 5 | n > 10)", "147/800"},
      {"prob(p, y = 3 | y < 5)", "1/5"},
      {"prob(p, y > 3 | y = 3)", "0"},
      {"prob(p, y <= 3 | y = 3)", "1"},
      {"prob(p, y != 3)", "1"},
      {"t = 2; prob(p, t <= x)", "7/10"},
      {"prob(p, x + n > 22)", "3/5"},
      {"prob(p, x + n = 22)", "3/40"},
      {"prob(p, 10 * x >= n)", "3/5"},
      {"f = x * [y < 5]; prob(p, f > 1)", "7/20"},
      {"f = x * [y < 5]; expect(p, x | f > 1)", "18/7"},
      {"mass(p, x < 2, y > 9)", "96"},
      {"mass(-p, x^2 > 3, y > 9)", "-224"},
      {"expect(p, x | x > 1)", "18/7"},
      {"expect(p, y | y > 4)", "7"},
      {"moment(p, x, 2 | x in {1, 2})", "14/5"},
      {"variance(p, x | x > 1)", "12/49"},
      {"covariance(p, x, -x | x > 1)", "-12/49"},
      {"expect(p, [x in {0, 3}])", "1/2"},
      {"expect(p, [1 < 2 * x < 5])", "1/2"},
      {"mass(p * [x^2 > 3]) / mass(p)", "7/10"},
      {"prob(condition(p, x > 1, y < 5), x = 3, y < 1)", "4/35"},
      {"prob(condition(p, x^2 > 3), x = 3)", "4/7"},
      {"sigmoid(0)", "1/2"},
      {"expect(p, sigmoid(x - 2) | x = 2)", "1/2"},
      {"parameter t in (0, 1); prob(bernoulli(x0, t) * bernoulli(x1, t), x0 + x1 > 1)", "t^2"},
      {"prob(dpp([[1, 0], [0, 3]]), x1 > 0 | x0 != 1, x1 <= 1)", "3/4"},
  }));
  CAPTURE(text);
  CHECK(evaluate_event_query(text) == expected);
}

TEST_CASE("an event that cannot be resolved or has probability zero is an input error") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>({
      {"prob(p, x = 1 | x > 3)", "the evidence x > 3 is impossible"},
      {"expect(p, x | c = red, y > 10)", "the evidence c=red, y > 10 is impossible"},
      {"condition(p, x > 2, x < 2)", "is impossible"},
      {"map(p | x^2 > 9)", "is impossible"},
      {"prob(p, c != purple)", "purple"},
      {"prob(p, x in {1, 7})", "x = 7 is outside its domain"},
      {"prob(p, z > 1)", "z"},
      {"prob(p, y in {1, 2})", "y is real, so a finite set has probability 0"},
      {"prob(p, x)", "a relation"},
      {"prob(p, I * x > 0)", "needs a real function"},
      {"prob(dpp([[1, 0], [0, 3]]), x0 + x1 > 0)", "circuit(p) converts the model"},
  }));
  CAPTURE(text);
  CHECK_FAILS(InputError, evaluate_event_query(text), cause);
}

TEST_CASE(
    "a threshold on a function of a real variable that is not piecewise constant is refused") {
  CHECK_FAILS(Refusal, evaluate_event_query("prob(p, y^2 > 2)"), "piecewise constant");
}

TEST_CASE("map, means and fairness_gap take ranges as evidence") {
  const auto map = std::get<NamedMap>(query("map(p, {x} | x < 3)", get_event_models()).value);
  CHECK(map.result.state.state(map.variables.at("x")) == 2);
  CHECK(map.result.probability == Rational(1, 2));

  const auto means =
      std::get<NamedNumbers>(query("means(p | x > 1, c = red, y < 4)", get_event_models()).value);
  const decltype(means.entries) expected{{"x", Rational(18, 7)}, {"n", Rational(45, 2)}, {"y", 2}};
  CHECK(means.entries == expected);

  CHECK(evaluate_query("q = table(x, 1, 2, 3) * [s=0] + table(x, 3, 2, 1) * [s=1];"
                       "fairness_gap(q, [x^2 > 1], s | x > 0)",
                       {}) == "4/15");
}

TEST_CASE("a file conditions on a range of a variable that the operand does not mention") {
  const Circuit p = parse_circuit("variable x in 0..3\ncondition(bernoulli(x0, 1/3), x > 1)");
  CHECK(evaluate_query("mass(p, x = 2, x0 = 1)", {{"p", p}}) == "1/6");
}

TEST_CASE("a typed call takes ranges and sets") {
  const NamedObject p = get_event_models()[0];
  const EventText event({}, {make_constraint("c", "in", {"red", "blue"})});
  const EventText given({}, {make_constraint("c", "!=", {"red"})});
  CHECK(std::get<Number>(evaluate_call({"prob", {p, event}, given}).value) == Rational(5, 7));
  const EventText malformed({}, {make_constraint("x", "<", {"1", "2"})});
  CHECK_FAILS(InputError, evaluate_call({"prob", {p, malformed}}), "take one value");
  CHECK_FAILS(InputError, evaluate_call({"entropy", {p}, given}), "takes no evidence");
}

TEST_CASE("a layered circuit stays layered when it is conditioned on a range") {
  const tensor::Input input{tensor::Family::categorical, 4};
  const Object p = make_layered(
      make_network(tensor::Field::nonnegative, {make_input_layer(0, {{1}, {2}, {3}, {4}})}, input));
  const Object q = query_objects("condition(p, x0 > 1)", {{"p", p}}).find_model().value();
  CHECK(std::holds_alternative<LayeredPointer>(q));
  CHECK(std::get<Number>(query_objects("prob(q, x0 = 3)", {{"q", q}}).value) == Rational(4, 7));
}

TEST_CASE("a function that the evidence determines has exact moments in ball arithmetic") {
  Rng rng(0);
  const NamedObjects operands{{"p", make_layered(make_random_network(rng, {}))}};
  for (const auto& [expression, expected] :
       std::map<std::string, int>{{"variance(p, x0 + 2*x1 | x0=1, x1=1)", 0},
                                  {"covariance(p, 3*x0, x2 | x0=1)", 0},
                                  {"expect(p, x0 + 2*x1 | x0=1, x1=1)", 3},
                                  {"prob(p, x0 + 2*x1 > 2 | x0=1, x1=1)", 1}}) {
    CAPTURE(expression);
    const Answer answer = query_objects(expression, operands, {.arithmetic = Arithmetic::ball});
    CHECK(std::get<Number>(answer.value) == expected);
  }
}

TEST_CASE("a threshold and a sigmoid of an observed real variable need no cells") {
  const NamedCircuits operands{{"p", parse_circuit("p = gaussian(x, 0, 1) * bernoulli(a, 1/3)")}};
  CHECK(std::get<Number>(query("prob(p, 2*x > 1 | x=1)", operands).value) == 1);
  CHECK(std::get<Number>(query("expect(p, sigmoid(x - 1) | x=1)", operands).value) ==
        Rational(1, 2));
}

TEST_CASE("a range that ends at the end of a domain includes that point") {
  const Answer answer = query(
      "variable x in [0, 1]; p = polynomial(x, 1, 1) * bernoulli(a, 1/3);"
      "prob(condition(p, x <= 1), a=1 | x=1)");
  CHECK(std::get<Number>(answer.value) == Rational(1, 3));
}

TEST_CASE("a range compares the labels of a numeric column by value") {
  CircuitBuilder builder;
  const std::array<std::string, 3> labels{"2.5", "0.5", "1.5"};
  const Variable h = builder.declare(
      "h", {3, {}, std::make_shared<const StateLabels>(labels, StateLabels::Type::number)});
  const Circuit p = builder.build(builder.add_table(h, std::vector<Number>{1, 2, 4}));
  CHECK(std::get<Number>(query("prob(p, h > 1)", {{"p", p}}).value) == Rational(5, 7));
}

TEST_CASE("the mutual information of a real variable with itself is infinite") {
  CHECK(std::get<Number>(query("mutual_information(gaussian(x, 0, 1/100), {x}, {x})").value) ==
        Number::infinity());
}

TEST_CASE("a table of evidence is matched by name, and decides ranges at their endpoints") {
  const NamedObjects objects(std::from_range, get_event_models());
  const Table data = parse_table("y,c,n,x\n3,red,10,\n,,,1\n3.5,blue,,3\n,,,0\n");
  const auto rows =
      std::get<RowNumbers>(query_rows("prob(p, y <= 3 | x > 0)", objects, data).value).rows;
  const decltype(rows) expected{1, Rational(3, 10), 0, std::nullopt};
  CHECK(rows == expected);
  CHECK_FAILS(InputError, query_rows("sqrt(variance(p, x))", objects, data), "must be one call");
  CHECK_FAILS(InputError, query_rows("expect(p, x) + 1", objects, data), "for each row");
}
