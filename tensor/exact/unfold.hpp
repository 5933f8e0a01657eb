#pragma once

// Unfolding: the conversion of a layered circuit to a scalar circuit with one node for each unit.

#include <tractate/tensor/exact/layered_circuit.hpp>
#include <tractate/tensor/model/network.hpp>

namespace tractate::tensor {

/// Returns the variables that `signature` describes, in its order.
[[nodiscard]] Variables make_variables(const Signature& signature);

/// The size of a scalar circuit. The counts are doubles, so that estimates cannot overflow.
struct CircuitSize {
  double nodes = 0;
  double edges = 0;
  double table_entries = 0;
};

/// Returns the total size of the network's components when unfolded, before any is squared.
[[nodiscard]] CircuitSize compute_unfolded_size(const Network& network);

/// Returns one `component` of the network, with each float weight as its exact rational value.
[[nodiscard]] Circuit unfold(const Network& network, const Component& component);

/// Returns the network's unnormalised function, with its squares multiplied out. Throws a Refusal,
/// before any work, if that would take over 50 million edges and table entries.
[[nodiscard]] Circuit unfold(const Network& network, const Deadline& deadline = Deadline());

/// Returns the function of `product` on its visible `variables`, with the same limit. It must not
/// be marked as normalized.
[[nodiscard]] Circuit unfold(const Product& product, const Variables& variables,
                             const Deadline& deadline);
/// Returns an estimate of the edges and table entries that unfolding `product` builds.
[[nodiscard]] double estimate_expanded_size(const Product& product);

}  // namespace tractate::tensor
