#pragma once

#include <tractate/tensor/exact/layered_circuit.hpp>

namespace tractate::tensor {

/// Returns the sums of `product`, which must not be marked as normalized, against the nodes
/// `functions` of `graph`. The variables of `graph` must be visible, with the same domains, and its
/// constants real. `is_real` states that the product is. Throws a Refusal if a joint tensor would
/// have more than 2^25 entries.
[[nodiscard]] std::shared_ptr<const Integrals> make_layered_integrals(
    Product product, bool is_real, const Graph& graph, std::span<const NodeId> functions,
    const NamedState& evidence);

}  // namespace tractate::tensor
