#pragma once

#include <tractate/circuits/model.hpp>
#include <tractate/circuits/queries/marginals.hpp>
#include <tractate/tensor/exact/layered_circuit.hpp>

namespace tractate::tensor {

/// Returns the distribution of `circuit`, which is its function divided by its partition function.
/// Its queries run layer by layer. Throws a Refusal unless the circuit is proved non-negative
/// within `deadline`, and an InputError if its partition function is zero.
[[nodiscard]] std::unique_ptr<Model> make_model(
    const std::shared_ptr<const LayeredCircuit>& circuit,
    Arithmetic arithmetic = Arithmetic::automatic, const Deadline& deadline = Deadline());

}  // namespace tractate::tensor
