#pragma once

// The checks of circuits/properties/properties.hpp, for scalar and layered circuits alike. A
// layered circuit is decided from its layers where they suffice, and its witness then names layers
// instead of nodes. Otherwise it is unfolded, and the verdict is undecided if that exceeds a limit.

#include <variant>

#include <tractate/tensor/exact/layered_circuit.hpp>

namespace tractate::tensor {

/// A scalar circuit, or a layered circuit that is not null.
using AnyCircuit = std::variant<Circuit, std::shared_ptr<const LayeredCircuit>>;

/// Returns `circuit`, unfolded if it is layered. Throws a Refusal if that exceeds a limit.
[[nodiscard]] const Circuit& to_scalar_circuit(const AnyCircuit& circuit, const Deadline& deadline);

// These depend only on the scopes of the layers, and are decided at any size.

[[nodiscard]] Verdict check_smooth(const AnyCircuit& circuit);
[[nodiscard]] Verdict check_decomposable(const AnyCircuit& circuit);
[[nodiscard]] Verdict check_structured(const AnyCircuit& circuit, const Deadline& deadline);
[[nodiscard]] Verdict check_structured(const AnyCircuit& circuit, const Vtree& vtree);
[[nodiscard]] Verdict check_compatible(const AnyCircuit& p, const AnyCircuit& q,
                                       const Deadline& deadline);

/// The signs of the weights prove it, and a negative or complex weight in a sum with two nonzero
/// inputs refutes it.
[[nodiscard]] Verdict check_monotone(const AnyCircuit& circuit, const Deadline& deadline);
/// A state at which a unit has two nonzero inputs refutes it. Only unfolding proves it.
[[nodiscard]] Verdict check_deterministic(const AnyCircuit& circuit, const Deadline& deadline);
/// An enclosure of the partition function refutes it, and exact arithmetic proves it.
[[nodiscard]] Verdict check_normalized(const AnyCircuit& circuit, const Deadline& deadline);
/// It holds for squares and monotone factors, and an enclosure at a state refutes it.
[[nodiscard]] Verdict check_nonnegative(const AnyCircuit& circuit, const Deadline& deadline);
/// Identical weights prove it, and disjoint enclosures at a state refute it.
[[nodiscard]] Verdict check_equivalent(const AnyCircuit& p, const AnyCircuit& q,
                                       const Deadline& deadline);

}  // namespace tractate::tensor
