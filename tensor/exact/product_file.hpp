#pragma once

// Reads and writes layered circuits, derived or not, as safetensors files.
// docs/reference/formats.md specifies the layout.

#include <tractate/base/io/input_file.hpp>
#include <tractate/tensor/exact/layered_circuit.hpp>

namespace tractate::tensor {

/// Returns the value of a closed form that `Number::str` has written, or throws an InputError.
using ClosedFormParser = std::function<Number(std::string_view text)>;

/// Returns the circuit in `file`, which runs on `backend`. Throws an InputError that names the file
/// if it is invalid, which includes a division by a partition function that is not positive.
[[nodiscard]] std::shared_ptr<const LayeredCircuit> read_layered_circuit(
    InputFile& file, const ClosedFormParser& parse_closed_form,
    const std::shared_ptr<Backend>& backend = nullptr);

/// Writes `circuit` to `path` without loss. Throws a Refusal if a scale has no closed form.
void save_layered_circuit(const LayeredCircuit& circuit, const std::string& path);

/// Returns the networks of the factors and the divisors of `circuit`. Equal networks occur once.
[[nodiscard]] std::vector<std::shared_ptr<const Network>> list_distinct_networks(
    const LayeredCircuit& circuit);

}  // namespace tractate::tensor
