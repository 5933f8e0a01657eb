#include <tractate/circuits/properties/properties.hpp>
#include <tractate/tensor/exact/unfold.hpp>
#include <tractate/tensor/model/file.hpp>

#include "support/catch.hpp"
#include "support/networks.hpp"
#include "support/samples.hpp"

namespace tractate::test {
namespace {

using namespace tensor;

Network make_uniform_network(const RegionGraph& regions, Input input,
                             SumProductLayer sum_product_layer, std::uint32_t units) {
  const auto structure = std::make_shared<const Structure>(build_structure(
      Signature::with_default_names(std::vector(regions[regions.size() - 1].size, input)), regions,
      sum_product_layer));
  return {structure, {{Field::nonnegative, make_uniform_unit_counts(*structure, units)}}};
}

NetworkFile parse_network_file(std::string bytes) {
  InputFile file("m.safetensors", std::move(bytes));
  return read_network_file(file);
}

TEST_CASE("recipes have the published numbers of parameters") {
  CHECK(make_uniform_network(make_quad_tree({28, 28}), {Family::categorical, 256},
                             SumProductLayer::cp, 16)
            .parameter_count() == 3'612'176);
  CHECK(make_uniform_network(make_balanced_tree(make_indices(100)), {}, SumProductLayer::cp, 32)
            .parameter_count() == 209'184);
  // The terms count the tables, a pair of matrices for each of three region sizes, and the root.
  CHECK(make_uniform_network(make_balanced_tree(make_indices(8)), {}, SumProductLayer::cp_shared, 5)
            .parameter_count() == 80 + 150 + 5);
  // A hidden Markov model: emissions, transitions and the start.
  CHECK(make_uniform_network(make_linear_tree(10), {}, SumProductLayer::cp_transposed, 3)
            .parameter_count() == 60 + 72 + 3);
}

TEST_CASE("every region graph unfolds into a smooth, decomposable circuit") {
  const ImageLayout grid =
      GENERATE(ImageLayout{1, 1}, ImageLayout{1, 5}, ImageLayout{3, 3}, ImageLayout{5, 6},
               ImageLayout{2, 3, 3}, ImageLayout{3, 2, 2, true});
  const SumProductLayer sum_product_layer =
      GENERATE(SumProductLayer::cp, SumProductLayer::cp_transposed, SumProductLayer::cp_shared,
               SumProductLayer::tucker);
  const bool flat = grid.height == 1;
  for (const auto& [regions, structured] : {std::pair(make_quad_tree(grid), true),
                                            {make_quad_graph(grid), flat},
                                            {make_poon_domingos(grid), grid.size() == 1}}) {
    Network network = make_uniform_network(regions, {}, sum_product_layer, 2);
    network.for_each_block([&](const Component&, LayerId, const Block& block) {
      for (std::size_t i = 0; i < block.rows; ++i)
        std::fill_n(network.row(block, i), block.units, 1 / static_cast<float>(block.rows));
    });
    const Circuit circuit = unfold(network);
    CHECK(circuit.variables().size() == grid.size());
    CHECK(check_smooth(circuit).holds());
    CHECK(check_decomposable(circuit).holds());
    CHECK(check_structured(circuit).holds() == structured);
    CHECK((network.structure().first_fork() == no_id) == structured);
    CHECK(compute_unfolded_size(network).edges == static_cast<double>(circuit.edge_count()));
  }
}

TEST_CASE("a structure that is not smooth and decomposable is rejected") {
  const auto make_structure = [](std::vector<Layer> layers) {
    return Structure(Signature::with_default_names({{}, {}}), std::move(layers));
  };
  const Layer x0{.variable = 0};
  const Layer x1{.variable = 1};
  CHECK_FAILS(InputError, make_structure({x0, x0, {Operation::hadamard, {0, 1}}}),
              "every variable exactly once");
  CHECK_FAILS(InputError,
              make_structure({x0, x1, {Operation::hadamard, {0, 1}}, {Operation::tucker, {2, 0}}}),
              "layer 3: its children share a variable");
  CHECK_FAILS(InputError, make_structure({x0, x1, {Operation::mixing, {0, 1}}}), "not smooth");
  CHECK_FAILS(InputError, make_structure({x0, {Operation::hadamard, {0, 2}}, x1}),
              "must come before");
  CHECK_FAILS(InputError, make_structure({x0, x1, x1, {Operation::hadamard, {0, 1}}}),
              "layer 2: it is not a descendant");
  CHECK_FAILS(InputError, make_structure({x0, x1, {Operation::sum, {0, 1}}}),
              "cannot have 2 children");
}

TEST_CASE("tensor pitfall 23: a saved network round-trips exactly") {
  const int seed = GENERATE(range(0, 100));
  CAPTURE(seed);
  Rng rng(seed);
  const Network network = make_random_network(rng, NetworkRecipe::from_seed(seed));
  const TemporaryDirectory directory;
  save_network(network, directory / "m.safetensors");
  const Network loaded = load_network(directory / "m.safetensors");
  CHECK(std::ranges::equal(loaded.weights(), network.weights()));
  const std::vector<Row> rows = make_random_rows(rng, network.signature(), 5, 0.2);
  CHECK(compute_test_log_likelihoods(loaded, rows) == compute_test_log_likelihoods(network, rows));
}

TEST_CASE("a damaged model file is refused, and never misread as another structure") {
  Rng rng(0);
  const TemporaryDirectory directory;
  Network network = make_random_network(rng, {.kind = Kind::product, .family = Family::spline});
  save_network(network, directory / "m.safetensors");
  const std::string valid_bytes = directory.read("m.safetensors");
  const auto replace_first = [&](std::string_view pattern, std::string_view replacement) {
    return std::string(valid_bytes).replace(valid_bytes.find(pattern), pattern.size(), replacement);
  };
  CHECK_FAILS(InputError, parse_network_file(valid_bytes.substr(0, valid_bytes.size() - 1)),
              "m.safetensors: the file is cut short");
  CHECK_FAILS(InputError, parse_network_file(valid_bytes + "x"), "more bytes follow");
  CHECK_FAILS(InputError, parse_network_file("0,1\n1,0\n0,1\n"), "not a safetensors file");
  CHECK_FAILS(InputError,
              parse_network_file(replace_first(R"("tractate":"1")", R"("tractate":"4")")),
              "format version");
  CHECK_FAILS(InputError, parse_network_file(replace_first("tractate", "pytorch_")),
              "no tractate model");
  CHECK_FAILS(InputError, parse_network_file(replace_first("F32", "I32")), "not F32");
  CHECK_FAILS(InputError, parse_network_file(replace_first("circuit1.layer0", "circuit7.layer0")),
              "circuit1.layer0 is missing");
  for (int trial = 0; trial < 1500; ++trial) {
    std::string modified = valid_bytes;
    modified[8 + rng.below(static_cast<std::uint32_t>(valid_bytes.find("}}") - 8))] =
        "0123456789-.,e"[rng.below(14)];
    std::size_t count = network.parameter_count();
    const std::string message = get_error_message<std::runtime_error>(
        [&] { return count = parse_network_file(modified).network.parameter_count(); });
    CHECK(count == network.parameter_count());
    CHECK((message == "no error" || message.starts_with("m.safetensors: ")));
  }
  for (const float weight : {-1.0F, HUGE_VALF, std::nanf("")}) {
    network.weights()[network.monotone()->blocks.back().offset] = weight;
    save_network(network, directory / "m.safetensors");
    CHECK_FAILS(InputError, load_network(directory / "m.safetensors"),
                weight < 0 ? "must be non-negative" : "must be finite");
  }
}

}  // namespace
}  // namespace tractate::test
