// The entry point for libFuzzer, which run.py drives. TRACTATE_FUZZ names the reader. An input may
// be refused, but must not crash, hang, or give a circuit that changes when it is saved.

#include <unistd.h>
#include <zlib.h>

#include <cstdlib>

#include <fmt/format.h>

#include <tractate/base/parallel.hpp>
#include <tractate/checker/checker.hpp>
#include <tractate/circuits/queries/marginals.hpp>
#include <tractate/constraints/formula.hpp>
#include <tractate/dpp/learning/determinantal.hpp>
#include <tractate/expressiveness/argmax/layer.hpp>
#include <tractate/language/files.hpp>
#include <tractate/tensor/compression/codec.hpp>
#include <tractate/tensor/model/file.hpp>

namespace tractate {
namespace {

const FileOptions fuzz_options{.variables_may_be_guessed = true, .query = {.timeout = 0.2}};

void check_round_trip(const Circuit& circuit) {
  if (circuit.node_count() > 40 || circuit.variables().size() > 8) return;
  const std::string path = fmt::format("{}.circuit", getpid());
  save(circuit, path);
  std::optional<Circuit> reloaded;
  try {
    reloaded = load(path, fuzz_options);
  } catch (const InputError& error) {
    throw std::logic_error(fmt::format("the saved file is not read: {}", error.what()));
  }
  const Answer comparison =
      query("mass(p) == mass(q)", {{"p", circuit}, {"q", *reloaded}}, fuzz_options.query);
  if (std::get<Verdict>(comparison.value).outcome == Outcome::refuted)
    throw std::logic_error("saving changed the mass");
}

void read_model(InputFile& file) {
  const Object object = load_object(file, fuzz_options);
  if (const auto* circuit = std::get_if<Circuit>(&object)) check_round_trip(*circuit);
}

void read_query(const std::string& text) {
  static const NamedCircuits circuits{
      {"p", parse_circuit("1/4*[x0=0]*bernoulli(x1, 3/4) + 3/4*[x0=1]*bernoulli(x1, 1/2)")},
      {"q", parse_circuit("table(x0, 1, 2)*table(x1, 1, 3) - table(x0, 1, 1)*table(x1, 2, 1)")}};
  const Answer answer = query(text, circuits, fuzz_options.query);
  if (const auto* circuit = std::get_if<Circuit>(&answer.value)) check_round_trip(*circuit);
}

void read_trained(InputFile& file) {
  if (dpp::is_determinantal(file)) return static_cast<void>(dpp::read_determinantal(file));
  static_cast<void>(load_object(file, fuzz_options));
}

void run_reader(const std::string& reader, const std::string& bytes) {
  InputFile file("input." + reader, bytes);
  if (reader == "query") return read_query(bytes);
  if (reader == "safetensors") return read_trained(file);
  if (reader == "table" || reader == "array") return static_cast<void>(read_table(file));
  if (reader == "labels") return static_cast<void>(argmax::read_label_lists(file, 5));
  if (reader == "vtree") return static_cast<void>(read_vtree(file));
  if (reader == "weights")
    return static_cast<void>(read_literal_weights(file, parse_circuit("x0*x1*x2").variables()));
  if (reader == "certificate")
    return static_cast<void>(checker::verify(bytes, [](const std::string&) { return ""; }));
  if (reader == "trc") {
    static const auto network =
        tensor::load_network(TRACTATE_FIXTURES "/version-1-qpc.checkpoint.safetensors");
    // A mutated archive passes the checksum test only with a new checksum.
    const auto checksum = crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
    InputFile archive("input", bytes + std::string(reinterpret_cast<const char*>(&checksum), 4));
    return static_cast<void>(tensor::decompress(network, archive));
  }
  read_model(file);
}

}  // namespace
}  // namespace tractate

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::string reader = std::getenv("TRACTATE_FUZZ");
  tractate::set_thread_count(1);
  try {
    tractate::run_reader(reader, std::string(data, data + size));
  } catch (const tractate::InputError&) {
    return 0;
  } catch (const tractate::Refusal&) {
    return 0;
  }
  return 0;
}
