#pragma once

// Single marginals of a layered circuit, for callers without a query planner.

#include <tractate/circuits/queries/marginals.hpp>
#include <tractate/tensor/exact/layered_circuit.hpp>

namespace tractate::tensor {

/// Schedules the sum of `circuit` over all completions of `evidence`.
[[nodiscard]] std::shared_ptr<const Integrals> schedule_marginal(const LayeredCircuit& circuit,
                                                                 const NamedState& evidence = {});

/// Returns that sum. It is a fraction if it is rational and `arithmetic` is exact, or is automatic
/// and the fraction is cheap. Otherwise it is enclosed on demand.
[[nodiscard]] Number compute_marginal(const std::shared_ptr<const LayeredCircuit>& circuit,
                                      const NamedState& evidence = {},
                                      Arithmetic arithmetic = Arithmetic::automatic);

/// Returns an enclosure of that sum that is zero or has `accurate_bits` bits. Throws a Refusal if
/// neither a precision of 4,096 bits nor cheap exact arithmetic gives one.
[[nodiscard]] Ball enclose_marginal(const LayeredCircuit& circuit, const NamedState& evidence,
                                    long accurate_bits);

/// Returns the observations of `evidence` by name.
[[nodiscard]] NamedState to_named_state(const Evidence& evidence, const Variables& variables);

}  // namespace tractate::tensor
