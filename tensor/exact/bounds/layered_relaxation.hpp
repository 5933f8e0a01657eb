#pragma once

#include <tractate/circuits/calculus/approximator.hpp>
#include <tractate/tensor/exact/layered_circuit.hpp>

namespace tractate::tensor {

/// Returns the relaxation of the MAP problem of `circuit` given `given`, which bounds each circuit
/// of each factor with a `MagnitudePass`. `circuit` must be non-negative, must have positive mass,
/// and must outlive the result.
[[nodiscard]] std::unique_ptr<MapRelaxation> make_layered_relaxation(const LayeredCircuit& circuit,
                                                                     const Evidence& given);

}  // namespace tractate::tensor
