// Tests of the files of derived layered circuits.

#include <tractate/base/io/safetensors.hpp>
#include <tractate/language/description.hpp>
#include <tractate/tensor/model/file.hpp>

#include "support/catch.hpp"
#include "support/layered_products.hpp"
#include "support/samples.hpp"

namespace tractate::test {
namespace {

const std::string derived_fixture_path = TRACTATE_FIXTURES "/version-3.safetensors";

std::string read_format_version(const std::string& path) {
  InputFile file(path);
  return read_safetensors_header(file).metadata.at("tractate");
}

Object derive_model(std::string_view expression, const NamedObjects& operands) {
  return query_objects(expression, operands).find_model().value();
}

TEST_CASE("a derived circuit is saved without loss") {
  // The seeds between these give Gaussian inputs an unused `size`, which a file does not store.
  const int seed = GENERATE(range(0, 60), range(80, 100));
  CAPTURE(seed);
  const TemporaryDirectory directory;
  CompactPointer circuit = make_random_product(seed);
  if (seed % 2 == 0) circuit = circuit->normalize();
  if (seed % 3 == 0) circuit = circuit->scale(-sqrt(Number(2)));
  save(std::static_pointer_cast<const tensor::LayeredCircuit>(circuit),
       directory / "m.safetensors");
  const Object loaded = load_object(directory / "m.safetensors");
  CHECK(std::get<LayeredPointer>(loaded)->is_identical(*circuit));
}

TEST_CASE("a file has the lowest format version, and stores equal networks once") {
  const TemporaryDirectory directory;
  const std::string path = TRACTATE_FIXTURES "/version-1.safetensors";
  const NamedObjects operands{{"p", load_object(path)}, {"q", load_object(path)}};
  save(derive_model("p", operands), directory / "p.safetensors");
  CHECK(read_format_version(directory / "p.safetensors") == "1");

  save(derive_model("normalize(p) * q", operands), directory / "r.safetensors");
  CHECK(read_format_version(directory / "r.safetensors") == "3");
  InputFile file(directory / "r.safetensors");
  CHECK(tensor::read_network_set(file).networks.size() == 1);
  const ModelDescription description = describe_model(load_object(directory / "r.safetensors"));
  CHECK(description.kind == "derived");
  CHECK(description.counts[3] == describe_model(operands[0].second).counts[3]);
  CHECK(description.text.contains("networks   1\nfactors    2\n"));
}

TEST_CASE("a stored file of format version 3 keeps its function") {
  // The file holds marginalize(condition(p, x0=1) * p, {x1}) * 2/3.
  const tensor::Network p = tensor::load_network(TRACTATE_FIXTURES "/version-1.safetensors");
  const NamedObjects operands{{"stored", load_object(derived_fixture_path)}};
  const auto compute_mass = [&](std::string_view expression) {
    return std::get<Number>(query_objects(expression, operands).value).approximate().to_double();
  };
  const double log_evidence = oracle::log_score(p, {1, missing_value, missing_value});
  double expected = 0;
  for (const double x1 : {0, 1, 2})
    expected += std::exp(2 * oracle::log_score(p, {1, x1, 2}) - log_evidence) * 2 / 3;
  CHECK_NEAR(compute_mass("mass(stored, x2=2)") / expected, 1, 1e-12);
  CHECK(compute_mass("mass(stored, x0=0)") == 0);
}

TEST_CASE("a derived circuit is rejected where a single network is required") {
  CHECK_FAILS(InputError, tensor::load_network(derived_fixture_path), "derived by an operation");
  CHECK_FAILS(InputError, as_network(load_object(derived_fixture_path)), "derived by an operation");
}

TEST_CASE("a scale without a closed form is not saved") {
  const TemporaryDirectory directory;
  const Number scale = Number::from_enclosure(Ball::pi, true);
  const auto circuit =
      std::static_pointer_cast<const tensor::LayeredCircuit>(make_random_product(0)->scale(scale));
  CHECK_FAILS(Refusal, save(circuit, directory / "m.safetensors"), "has no closed form");
  CHECK(directory.file_count() == 0);
}

TEST_CASE("a corrupt definition of a derived circuit is rejected with its cause") {
  const TemporaryDirectory directory;
  InputFile file(derived_fixture_path);
  tensor::NetworkSet set = tensor::read_network_set(file);
  const std::string valid =
      R"([{"factors": [{"network": 0, "part": "function", "hidden": {"x1": 1}}],)"
      R"( "masks": [{"variable": "x0", "copy": 0, "values": ["0", "1", "0"]}],)"
      R"( "scale": "2", "divisors": [], "normalized": true}])";
  const auto load_modified = [&](std::string_view pattern, std::string_view replacement) {
    set.products = std::string(valid).replace(valid.find(pattern), pattern.size(), replacement);
    tensor::save_network_set(set, directory / "m.safetensors");
    return load_object(directory / "m.safetensors");
  };
  CHECK(get_variables(load_modified("", "")).find("x1") == no_id);
  const std::vector<std::array<std::string_view, 3>> cases{
      {valid, "[]", "the list of products is empty"},
      {"}]", "", "description is malformed"},
      {R"("network": 0)", R"("network": 1)", "product 0: the network index 1 is out of range"},
      {"function", "square", "is not one of function, amplitude"},
      {R"("x1": 1)", R"("y": 1)", "is not a hidden variable"},
      {R"("x1": 1)", R"("x1": 4000000000)", "copy=4000000000 exceeds the limit"},
      {R"("copy": 0)", R"("copy": 1)", "no factor has copy 1"},
      {R"("0", "1")", R"("1")", "needs a non-negative value for each state"},
      {R"("0", "1")", R"("-1", "2")", "needs a non-negative value for each state"},
      {R"("0", "1")", R"("0", "one")", "expected a fraction"},
      {R"("0", "1")", R"("0", "0")", "a mass that is not positive"},
      {R"("2")", R"("-2")", "a mass that is not positive"},
      {R"("2")", R"("I")", "is not a finite real number"},
      {R"("divisors": [])", R"("divisors": [0])", "the divisor index 0 is out of range"},
      {R"("divisors")", R"("offset": 1, "divisors")", "the key \"offset\" is unknown"}};
  for (const auto& [pattern, replacement, cause] : cases) {
    CHECK_FAILS(InputError, load_modified(pattern, replacement), cause);
    CHECK_FAILS(InputError, load_modified(pattern, replacement), "m.safetensors: ");
  }
}

TEST_CASE("a truncated or extended file of a derived circuit is rejected") {
  const TemporaryDirectory directory;
  save(load_object(derived_fixture_path), directory / "m.safetensors");
  const std::string bytes = directory.read("m.safetensors");
  const auto load_bytes = [](std::string modified) {
    InputFile file("m.safetensors", std::move(modified));
    return load_object(file);
  };
  CHECK_FAILS(InputError, load_bytes(bytes.substr(0, bytes.size() - 1)), "the file is cut short");
  CHECK_FAILS(InputError, load_bytes(bytes + "x"), "more bytes follow");
}

}  // namespace
}  // namespace tractate::test
