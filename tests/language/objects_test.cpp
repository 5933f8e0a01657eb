// Tests of the model variant, the table of formats and typed function calls.

#include <tractate/circuits/properties/properties.hpp>
#include <tractate/language/description.hpp>
#include <tractate/tensor/model/file.hpp>

#include "support/catch.hpp"
#include "support/networks.hpp"
#include "support/samples.hpp"

using namespace tractate;
using namespace tractate::test;

namespace {

Assignments assign_state(const std::string& name, long state) {
  return {{name, StateText{std::to_string(state), Rational(state)}}};
}

std::string call_for_number(const FunctionCall& call) {
  return std::get<Number>(evaluate_call(call).value).str();
}

NamedObject get_example_operand(const std::string& name) { return {name, example(name)}; }

}  // namespace

TEST_CASE("a typed call has the value of the same call as text") {
  const NamedObject p = get_example_operand("P");
  const NamedObject q = get_example_operand("Q");
  CHECK(call_for_number({"entropy", {p}}) == evaluate_query("entropy(P)"));
  CHECK(call_for_number({"kl", {p, q}}) == evaluate_query("kl(P, Q)"));
  CHECK(call_for_number({"renyi_entropy", {p, Number(2)}}) ==
        evaluate_query("renyi_entropy(P, 2)"));
  CHECK(call_for_number({"mass", {p, Assignments()}}) == evaluate_query("mass(P)"));
  CHECK(call_for_number({"prob", {p, assign_state("x0", 1)}, assign_state("x1", 0)}) ==
        evaluate_query("prob(P, x0=1 | x1=0)"));
  CHECK(call_for_number(
            {"mutual_information", {p, std::string("x0"), std::vector<std::string>{"x1"}}}) ==
        evaluate_query("mutual_information(P, x0, {x1})"));
  for (const std::string symbol : {"+", "-", "*", "/"}) {
    CAPTURE(symbol);
    const Object result = evaluate_call({symbol, {p, Number(3)}}).find_model().value();
    CHECK(check_equivalent(as_circuit(result),
                           evaluate_as_circuit("P " + symbol + " 3", named_examples()))
              .holds());
  }
  CHECK(std::get<Verdict>(evaluate_call({"==", {p, q}}).value).outcome == Outcome::refuted);
}

TEST_CASE("a typed call passes keyword arguments to a generating model") {
  const NamedObject g{"g", parse_object("generating(1 + x0)")};
  const Object tilted =
      evaluate_call({"tilt", {g, std::string("x0"), Number(3)}}).find_model().value();
  CHECK(get_kind_name(tilted) == "generating");
  CHECK(call_for_number({"prob", {NamedObject{"t", tilted}, assign_state("x0", 1)}}) == "3/4");
}

TEST_CASE("a typed call rejects arguments that its function does not take") {
  const NamedObject p = get_example_operand("P");
  CHECK_FAILS(InputError, evaluate_call({"entropi", {p}}), "no function \"entropi\"");
  CHECK_FAILS(InputError, evaluate_call({"kl", {p}}), "argument 2 of kl must be a model");
  CHECK_FAILS(InputError, evaluate_call({"entropy", {p, Number(2)}}), "takes 1 arguments, got 2");
  CHECK_FAILS(InputError, evaluate_call({"entropy", {p}, assign_state("x0", 1)}),
              "takes no evidence");
}

TEST_CASE("a layered circuit is saved, loaded and queried as one model") {
  const TemporaryDirectory directory;
  Rng rng(0);
  const Object original = make_layered(make_random_network(rng, {}));
  save(original, directory / "m.safetensors");
  save(original, directory / "m.circuit");
  const Object layered = load_object(directory / "m.safetensors");
  const Object scalar = load_object(directory / "m.circuit");
  CHECK(get_kind_name(layered) == "network");
  CHECK(get_kind_name(scalar) == "circuit");
  CHECK(std::ranges::equal(as_network(layered).weights(), as_network(original).weights()));
  CHECK(describe_model(layered).counts[0] == describe_model(scalar).counts[0]);

  const Evidence event(get_variables(layered), {{"x0", 0}});
  const Number expected = make_distribution(scalar)->probability(event);
  CHECK(make_distribution(layered)->probability(event) == expected);
  CHECK(call_for_number({"prob", {NamedObject{"p", layered}, assign_state("x0", 0)}}) ==
        expected.str());
  CHECK(
      std::get<Verdict>(query_objects("-p == -q", {{"p", layered}, {"q", scalar}}).value).holds());
  CHECK_FAILS(InputError, save(scalar, directory / "s.safetensors"), "end the name in .circuit");
  CHECK_FAILS(InputError, as_network(scalar), "expected a trained layered circuit");
}

TEST_CASE("a layered operand is unfolded only if an operation needs its nodes") {
  Rng rng(0);
  // Its square exceeds the size limit of unfolding.
  const NamedObjects operands{{"p", make_layered(make_random_network(
                                        rng, {.kind = tensor::Kind::squared, .unit_count = 512}))}};
  CHECK(describe_model(operands[0].second).counts[0].second == 4);
  CHECK(std::get<Number>(query_objects("mass(p)", operands).value).sign() == 1);
  CHECK_FAILS(Refusal, as_circuit(operands[0].second), "unfolded, the model would have");
}

TEST_CASE("the table of formats gives the output extensions and the options of each format") {
  CHECK(list_output_extensions() ==
        std::vector<std::string_view>{"circuit", "psdd", "jpc", "nnf", "dot", "vtree"});
  CHECK(is_option_used(FormatOption::ensemble, "xgboost", {}));
  CHECK_FALSE(is_option_used(FormatOption::ensemble, "polynomial", {}));
  CHECK(is_option_used(FormatOption::variables, "hmm", {}));
  CHECK_FALSE(is_option_used(FormatOption::weights, "table", {}));
  CHECK(is_option_used(FormatOption::dialect, "uai", {.dialect = "pgmpy"}));
  CHECK_FALSE(is_option_used(FormatOption::dialect, "psdd", {.dialect = "cachet"}));
  CHECK(is_option_used(FormatOption::dialect, "psdd", {.weights = "w", .dialect = "cachet"}));
}
