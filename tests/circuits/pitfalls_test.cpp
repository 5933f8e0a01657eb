// Regression tests for bugs that are common in circuit software. docs/testing.md lists them.

#include <tractate/circuits/builder.hpp>
#include <tractate/circuits/evaluation.hpp>
#include <tractate/circuits/operations/operations.hpp>
#include <tractate/circuits/passes.hpp>
#include <tractate/circuits/properties/properties.hpp>

#include "support/catch.hpp"
#include "support/oracle.hpp"
#include "support/samples.hpp"

using namespace tractate;
using namespace tractate::test;

namespace {

Evidence make_all_ones_state(const Variables& variables) {
  return oracle::to_evidence(variables, oracle::World(variables.size(), 1));
}

/// Returns the log-probability by the scalar pass, and checks that the SIMD pass agrees.
double compute_log_probability(const Distribution& p, const Evidence& state) {
  const double scalar_result = p.log_probabilities(to_table({&state, 1}))[0];
  CHECK(std::abs(p.log_probabilities(to_table(std::vector(3, state)))[2] - scalar_result) <=
        1e-12 * std::abs(scalar_result));
  return scalar_result;
}

double count_sampled_ones(const Distribution& p, Variable v, const Evidence& given,
                          std::size_t count) {
  double hit_count = 0;
  for (const auto& sample : draw_samples(p, count, given)) hit_count += sample[v];
  return hit_count;
}

std::string evaluate_at_each_state(const std::string& call, const std::string& circuit) {
  std::string values;
  for (const char* state : {"x0=0, x1=0", "x0=0, x1=1", "x0=1, x1=0", "x0=1, x1=1"}) {
    values +=
        (values.empty() ? "" : " ") + evaluate_query(call + "(" + circuit + ", " + state + ")");
  }
  return values;
}

Circuit build_from_examples(const char* expression) {
  return std::get<Circuit>(query(expression, named_examples()).value);
}

}  // namespace

TEST_CASE("pitfall 1: a tiny probability is neither clamped nor zero") {
  CircuitBuilder b(Variables::binary(2000));
  std::vector<NodeId> bits;
  for (Variable v = 0; v < 2000; ++v) bits.push_back(b.add_bernoulli(v, Rational(1, 2)));
  const Distribution p(b.build(b.add_product(bits)));
  Evidence others = make_all_ones_state(p.variables());
  CHECK(std::abs(compute_log_probability(p, others) + 1386.294361119891) < 1e-11);
  others.set_state(0, unobserved);
  CHECK(p.probability(Evidence(p.variables(), {{"x0", 1}}), others).str() == "1/2");
  CHECK(is_plausible(count_sampled_ones(p, 0, others, 400), 400, 0.5));
}

TEST_CASE("pitfall 2: a zero probability gives no NaN value or gradient") {
  const Circuit c = parse_circuit(
      "1/4 * table(x0, 1, 0) * bernoulli(x1, 3/4) + 3/4 * table(x0, 0, 1) * bernoulli(x1, 1/2)");
  const Evidence state(c.variables(), {{"x0", 0}, {"x1", 0}});
  CHECK(compute_log_probability(Distribution(c), state) == std::log(1.0 / 16));
  const SumProduct<Number> semiring;
  const auto values = run_upward_pass(c, semiring, c.constants(),
                                      [&](NodeId leaf) { return evaluate_leaf(c, leaf, state); });
  const auto derivatives = run_downward_pass(c, semiring, c.constants(), values);
  const auto branches = c.children(c.root());
  CHECK(values.back().str() == "1/16");
  CHECK((values[branches[0]] / values.back()).str() == "4");
  CHECK((values[branches[1]] / values.back()).str() == "0");
  CHECK((derivatives[c.children(branches[1])[0]] / values.back()).str() == "6");
}

TEST_CASE("pitfall 3: depth exhausts neither the stack nor the exponent") {
  const TemporaryDirectory directory;
  save(markov_chain(100'000), directory / "chain.circuit");
  const Circuit chain = load(directory / "chain.circuit");
  const Distribution p(chain);
  const Evidence state = make_all_ones_state(p.variables());
  CHECK(std::abs(compute_log_probability(p, state) + 28768.6127102862) < 1e-9);
  CHECK(p.probability(state) == Number(pow(Rational(3, 4), 99'999) / 2));
  CHECK(check_deterministic(chain).holds());
  CHECK(check_structured(chain).holds());
  CHECK(draw_samples(p, 2, Evidence(p.variables())).size() == 2);
  // The default timeout is too short under a sanitizer.
  const Answer answer =
      query("mass(p * [x99999=1] * [x99998=1])", {{"p", chain}}, {.timeout = 1000});
  CHECK(std::get<Number>(answer.value) == Rational(3, 8));
}

TEST_CASE("pitfall 5: a count neither overflows nor is rounded") {
  CHECK(evaluate_query(
            "mass(f)",
            {{"f", parse_file("f.nnf", "nnf 5 4 70\nL 1\nL -1\nL 2\nA 2 1 2\nO 1 2 0 3\n")}}) ==
        "885443715538058477568");
  std::string disjunction = "f69 = x69\n";
  for (int v = 68; v >= 0; --v) {
    const std::string n = std::to_string(v);
    disjunction += "f" + n + " = x" + n + " + [x" + n + "=0] * f" + std::to_string(v + 1) + "\n";
  }
  CHECK(evaluate_query("mass(support(f))", {{"f", parse_circuit(disjunction)}}) ==
        "1180591620717411303423");
}

TEST_CASE("pitfall 6: a negative value is kept") {
  CHECK(evaluate_at_each_state("mass", "S") == "-1 2 0 5");
  CHECK(evaluate_at_each_state("mass", "S^2") == "1 4 0 25");
  CHECK(evaluate_query("mass(S * S)") == "30");
  const Distribution p(build_from_examples("S^2"));
  CHECK(std::abs(compute_log_probability(p, Evidence(p.variables(), {{"x0", 0}, {"x1", 0}})) -
                 std::log(1.0 / 30)) < 1e-12);
  CHECK_FAILS(Refusal, evaluate_query("prob(S, x0=1)"),
              "is not non-negative: it is -1 at x0=0, x1=0");
}

TEST_CASE("pitfall 7: unnormalised leaves are marginalized correctly at every batch size") {
  const std::size_t rows = GENERATE(1, 2, 3);
  const Distribution p(example("U"));
  const Table table = to_table(std::vector(rows, Evidence(p.variables(), {{"x0", 0}})));
  const RowValues masses = p.marginals()(DataSet(table, p.variables()));
  const std::vector<double> logs = p.log_probabilities(table);
  REQUIRE((masses.size() == rows && logs.size() == rows));
  for (std::size_t row = 0; row < rows; ++row) {
    CHECK(masses[row].str() == "35");
    CHECK(p.probabilities(table)[row].str() == "7/11");
    CHECK(std::abs(logs[row] - std::log(7.0 / 11)) < 1e-15);
  }
  CHECK(p.mass().str() == "55");
}

TEST_CASE("pitfall 8: a sampler accounts for the mass of the leaves") {
  const Distribution p(GENERATE(false, true)
                           ? example("U")
                           : parse_circuit("1/2 * table(x0, 1, 2) * table(x1, 1, 4) + 1/2 * "
                                           "table(x0, 3, 1) * table(x1, 5, 5)"));
  CHECK(is_plausible(count_sampled_ones(p, 0, Evidence(p.variables()), 40'000), 40'000, 4.0 / 11));
}

TEST_CASE("pitfall 9: likelihood does not assume determinism") {
  CHECK(evaluate_at_each_state("prob", "M") == "17/60 3/10 3/20 4/15");
  const Distribution p(example("M"));
  const std::vector<double> logs = p.log_probabilities(parse_table("0,0\n0,1\n1,0\n1,1"));
  CHECK(std::ranges::equal(logs, std::array{17, 18, 9, 16}, [](double x, int sixtieths) {
    return std::abs(60 * std::exp(x) - sixtieths) < 1e-13;
  }));
}

TEST_CASE("pitfall 10: a conditional does not depend on its other targets") {
  CHECK(evaluate_query("prob(M, x0=0 | x1=1)") == "9/17");
  CHECK(evaluate_query("prob(M, x0=1 | x1=1)") == "8/17");
  CHECK(evaluate_query("prob(M, x0=0, x1=1 | x1=1)") == "9/17");
  CHECK(evaluate_query("prob(M, x0=0, x1=0 | x1=1)") == "0");
  CHECK(evaluate_at_each_state("mass", "condition(M, x1=1)") == "0 9/17 0 8/17");
}

TEST_CASE("pitfall 11: sampler and density use the same binomial parameterization") {
  const Distribution p(
      parse_circuit(GENERATE("binomial(x0, 3, 3/4)", "binomial(x0, 3, 1 / (1 + exp(-log(3))))")));
  std::array<double, 4> hit_count{};
  for (const auto& sample : draw_samples(p, 20'000, Evidence(p.variables())))
    ++hit_count.at(static_cast<std::size_t>(sample[0]));
  for (int k = 0; const int mass : {1, 9, 27, 27}) {
    CHECK(p.probability(Evidence(p.variables(), {{"x0", k}})) == Number(Rational(mass, 64)));
    CHECK(is_plausible(hit_count.at(k++), 20'000, mass / 64.0));
  }
}

TEST_CASE("pitfall 13: a square has conditional samples and a MAP state") {
  const Distribution p(build_from_examples("S^2"));
  const Variables& variables = p.variables();
  CHECK(evaluate_query("prob(S^2, x1=1 | x0=0)") == "4/5");
  CHECK(is_plausible(count_sampled_ones(p, 1, Evidence(variables, {{"x0", 0}}), 10'000), 10'000,
                     0.8));
  CHECK(count_sampled_ones(p, 1, Evidence(variables, {{"x0", 1}}), 2000) == 2000);
  const MapResult best = p.map(Evidence(variables));
  CHECK(to_string(best.state.to_named_values(variables)) == "x0=1, x1=1");
  CHECK(best.probability.str() == "5/6");
  CHECK_FALSE(best.upper_bound);
  CHECK_FAILS(InputError, draw_samples(p, 1, Evidence(variables, {{"x0", 1}, {"x1", 0}})),
              "impossible");

  const Distribution mixture(example("M"));
  CHECK(mixture.map(Evidence(variables), Deadline(0)).upper_bound);
  CHECK(mixture.map(Evidence(variables)).probability.str() == "3/10");
}

TEST_CASE("pitfall 16: a value outside the domain is an error") {
  const std::string value = GENERATE("-1", "2", "0.7", "1.0000000000000000001", "65537", "inf");
  const Distribution p(example("P"));
  const Table table = parse_table("x1,x0\n0,1\n1," + value + "\n");
  CHECK_FAILS(InputError, p.log_probabilities(table), "t.csv:3: in row 2, x0 = " + value);
  CHECK_FAILS(InputError, p.probabilities(table), "t.csv:3: in row 2, x0 = " + value);
  if (value != "inf")
    CHECK_FAILS(InputError, evaluate_query("prob(P, x0=" + value + ")"), "x0 = " + value);
}

TEST_CASE("pitfall 17: properties are invariant under child order and import and smoothing") {
  CHECK(check_structured(example("Q")).holds());
  CHECK(check_compatible(example("P"), example("Q")).holds());
  CHECK(evaluate_query("mass(P * Q)") == "1/4");
  const Circuit sdd = load(TRACTATE_FIXTURES "/majority.sdd");
  const Vtree vtree = load_vtree(TRACTATE_FIXTURES "/majority.vtree", sdd.variables());
  const Circuit smoothed = smooth(sdd, vtree);
  CHECK_FALSE(check_smooth(sdd).holds());
  CHECK((check_structured(sdd, vtree).holds() && oracle::respects(sdd, vtree)));
  CHECK((check_structured(smoothed, vtree).holds() && oracle::is_smooth(smoothed)));
  CHECK(evaluate_query("mass(f) + 100 * mass(g)", {{"f", sdd}, {"g", smoothed}}) == "808");
}

TEST_CASE("pitfall 19: a product works for operands of any shape") {
  CHECK(evaluate_at_each_state("mass", "W^2") == "529 1089 169 441");
  for (const char* cube :
       {"(W * W) * W", "W * (W * W)", "expand(W * W) * W", "W * expand(W * W)", "W^3"}) {
    CHECK(evaluate_query(std::string("mass(") + cube + ")") == "59562");
  }
}

TEST_CASE("pitfall 20: a disjunction is not counted as if its branches were disjoint") {
  const Circuit f = parse_file("f.nnf", "nnf 4 3 3\nL 1\nL 2\nL 3\nO 0 3 0 1 2\n");
  for (const oracle::World& world : oracle::all_worlds(f.variables())) {
    CHECK(evaluate_at(f, oracle::to_evidence(f.variables(), world)) ==
          Number(std::ranges::max(world)));
  }
  CHECK(std::ranges::count(oracle::to_world(check_deterministic(f).witness), 1) >= 2);
  for (const char* expression :
       {"mass(f)", "mass(2 * f)", "mass(f * f)", "prob(f, x0=1)", "mass(marginalize(f, {x0}))"}) {
    CHECK_FAILS(Refusal, query(expression, {{"f", f}}, {.enumerate = false}),
                "is not deterministic");
  }
  CHECK(evaluate_query("mass(f)", {{"f", f}}) == "7");
  CHECK(evaluate_query("mass(2 * f * f)", {{"f", f}}) == "14");
  CHECK(evaluate_query("prob(f, x0=1)", {{"f", f}}) == "4/7");
  CHECK(evaluate_query("mass(marginalize(f, {x0}))", {{"f", f}}) == "7");
}

TEST_CASE("pitfall 21: an imported file is not trusted to be decomposable") {
  const Verdict verdict =
      check_decomposable(parse_file("f.nnf", "nnf 4 4 2\nL 1\nL 2\nO 0 2 0 1\nA 2 0 2\n"));
  CHECK(verdict.outcome == Outcome::refuted);
  CHECK(verdict.reason == "two inputs of product 3 (line 5) mention x0");
}

TEST_CASE("pitfall 22: a constant circuit is read") {
  const bool d4 = GENERATE(false, true);
  const Circuit tautology =
      parse_file("f.nnf", d4 ? "t 1 0\n" : "nnf 1 0 3\nA 0\n", {.variables = 3});
  const Circuit contradiction =
      parse_file("f.nnf", d4 ? "f 1 0\n" : "nnf 1 0 3\nO 0 0\n", {.variables = 3});
  CHECK(evaluate_query("mass(f)", {{"f", tautology}}) == "8");
  CHECK(evaluate_query("mass(f)", {{"f", contradiction}}) == "0");
  CHECK(is_plausible(
      count_sampled_ones(Distribution(tautology), 2, Evidence(tautology.variables()), 1000), 1000,
      0.5));
  CHECK_FAILS(InputError, query("normalize(f)", {{"f", contradiction}}), "mass 0");
  CHECK_FAILS(InputError, Distribution(contradiction).mass(), "mass 0");
}
