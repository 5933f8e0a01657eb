// Tests of circuit operations against enumeration.

#include <tractate/circuits/builder.hpp>
#include <tractate/circuits/operations/operations.hpp>
#include <tractate/circuits/properties/properties.hpp>

#include "support/catch.hpp"
#include "support/oracle.hpp"
#include "support/samples.hpp"

using namespace tractate;
using namespace tractate::test;
using oracle::Complex;

namespace {

template <class Operation>
std::vector<Complex> apply_pointwise(const Circuit& p, const Circuit& q, Operation operation) {
  std::vector<Complex> results;
  std::ranges::transform(oracle::values(p), oracle::values(q), std::back_inserter(results),
                         operation);
  return results;
}

/// Returns a Markov chain that visits its variables with the stride `step`, modulo `length`.
Circuit make_permuted_chain(Variable length, Variable step) {
  const Circuit chain = markov_chain(length);
  CircuitBuilder builder(chain.variables());
  std::vector<Variable> permutation;
  for (Variable v = 0; v < length; ++v) permutation.push_back(v * step % length);
  return builder.build(Copier(chain, builder, permutation).copy_all(chain.nodes()));
}

}  // namespace

TEST_CASE("sums and products are pointwise and preserve structural properties") {
  const int seed = GENERATE(range(0, 150));
  CAPTURE(seed);
  Rng rng(seed);
  const Variables variables = random_variables(rng, 5);
  const Vtree vtree = random_vtree(rng, 5);
  const RandomCircuitOptions options{
      .weights = seed % 7 == 0 ? Weights::complex : Weights::any_sign,
      .smooth = seed % 2 == 0,
      .deterministic = seed % 3 == 0,
      .vtree = seed % 5 != 0 ? &vtree : nullptr};
  const Circuit p = random_circuit(rng, variables, options);
  const Circuit q = random_circuit(rng, variables, options);
  CHECK(oracle::values(add(p, q)) == apply_pointwise(p, q, std::plus()));

  const Circuit product = multiply(p, q);
  CHECK(oracle::values(product) == apply_pointwise(p, q, std::multiplies()));
  CHECK(oracle::is_decomposable(product));
  if (options.deterministic) CHECK(oracle::is_deterministic(product));
  if (options.vtree != nullptr) CHECK(check_compatible(p, q).holds());
  if (options.vtree != nullptr && options.smooth) CHECK(oracle::respects(product, vtree));
  if (seed % 7 == 0) {
    CHECK(oracle::values(square(p)) ==
          apply_pointwise(p, p, [](auto& z, auto&) { return Complex{z.re * z.re + z.im * z.im}; }));
    CHECK(oracle::values(real_part(p)) ==
          apply_pointwise(p, p, [](auto& z, auto&) { return Complex{z.re}; }));
  }
}

TEST_CASE("expanding and smoothing preserve the function") {
  const int seed = GENERATE(range(0, 120));
  CAPTURE(seed);
  Rng rng(seed);
  const Variables variables = random_variables(rng, 5);
  const Vtree vtree = random_vtree(rng, 5);
  const Circuit overlapping = random_circuit(
      rng, variables, {.weights = Weights::any_sign, .smooth = false, .decomposable = false});
  const Circuit expanded = smooth(expand(overlapping));
  CHECK(oracle::values(expanded) == oracle::values(overlapping));
  CHECK((oracle::is_smooth(expanded) && oracle::is_decomposable(expanded)));

  const Circuit unsmoothed = random_circuit(
      rng, variables, {.smooth = false, .deterministic = seed % 2 == 0, .vtree = &vtree});
  const Circuit smoothed = smooth(unsmoothed, vtree);
  CHECK(oracle::values(smoothed) == oracle::values(unsmoothed));
  CHECK((oracle::is_smooth(smoothed) && oracle::respects(smoothed, vtree)));
  if (seed % 2 == 0) CHECK(oracle::is_deterministic(smoothed));
}

TEST_CASE("marginalising and powers and supports and literal weights match enumeration") {
  const int seed = GENERATE(range(0, 60));
  CAPTURE(seed);
  Rng rng(seed);
  const Variables variables = Variables::binary(5);
  const Circuit p = random_circuit(
      rng, variables,
      {.weights = Weights::any_sign, .smooth = seed % 2 == 0, .deterministic = true});
  const std::vector<Complex> values = oracle::values(p);
  const std::vector<Complex> marginalized =
      oracle::values(marginalize(p, std::array<Variable, 1>{0}));
  const std::vector<Complex> cubed = oracle::values(power(p, 3));
  const std::vector<Complex> nonzero = oracle::values(support(p));
  // The weights of x4 sum to zero.
  const std::vector<Complex> weighted =
      oracle::values(apply_literal_weights(p, std::array{LiteralWeights{4, -2, 2}}));
  REQUIRE(marginalized.size() == 16);
  for (std::size_t i = 0; i < values.size(); ++i) {
    CHECK(marginalized[i % 16] == values[i % 16] + values[i % 16 + 16]);
    CHECK(cubed[i] == values[i] * values[i] * values[i]);
    CHECK(nonzero[i].re == (values[i].re == 0 ? 0 : 1));
    CHECK(weighted[i].re == values[i].re * (i % 2 == 0 ? -2 : 2));
  }
}

TEST_CASE("a product drops pairs with disjoint supports") {
  const Circuit chain = markov_chain(200);
  CHECK(square(chain).edge_count() == chain.edge_count());
  CHECK(multiply(parse_circuit("x0 * x1"), parse_circuit("x1 * [x0=0]")).edge_count() == 0);
}

TEST_CASE("a product does not depend on the order or arity of children") {
  const std::string leaves =
      "a = table(x0, 1, 2)\nb = table(x1, 3, 5)\nc = table(x2, 7, 11)\nd = table(x3, 13, 17)\n";
  const Circuit flat = parse_circuit(leaves + "a * b * c * d");
  for (const char* shape : {"d * c * b * a", "(a * c) * (d * b)", "((b * d) * a) * c"}) {
    const Circuit other = parse_circuit(leaves + shape);
    CHECK(evaluate_query("mass(p * q)", {{"p", flat}, {"q", other}}) ==
          std::to_string(5 * 34 * 170 * 458));
    CHECK(check_compatible(other, parse_circuit(leaves + "(a * b) * (c * d)")).holds());
  }
}

TEST_CASE("a large product of incompatible circuits is refused with the reason") {
  // Under a sanitizer, the default timeout would expire before the size limit is reached.
  CHECK_FAILS(Refusal, multiply(markov_chain(211), make_permuted_chain(211, 40), Deadline(1000)),
              "#P-hard");
  CHECK_FAILS(Refusal, power(example("M"), Rational(1, 2)), "is not deterministic");
}

TEST_CASE("operands are matched by the names of their variables") {
  const Circuit p = parse_circuit("variable rain, sun\ntable(rain, 1, 2) * table(sun, 1, 3)");
  const Circuit q = parse_circuit("variable wind, sun\ntable(sun, 0, 1)");
  CHECK(evaluate_query("mass(p * q)", {{"p", p}, {"q", q}}) == "18");
  CHECK_FAILS(InputError, multiply(p, parse_circuit("table(sun, 1, 1, 1)")),
              "declared both in 0..1 and in 0..2");
}
