#pragma once

// Conversions between masks and scalar circuits.

#include <tractate/circuits/builder.hpp>
#include <tractate/tensor/exact/layered_circuit.hpp>

namespace tractate::tensor {

/// A constant times masks of visible variables.
struct MaskProduct {
  Rational scale = 1;
  std::vector<Mask> masks{};
};

/// Returns `circuit` as a product of masks, or nullopt if it is not written as one.
[[nodiscard]] std::optional<MaskProduct> find_masks(const Circuit& circuit);

/// Adds the function of `mask`, on the variable `v` of `builder`, and returns its node.
NodeId add_mask(CircuitBuilder& builder, Variable v, const Mask& mask);

/// Throws an InputError unless `mask` is a valid function on `domain`.
void check_mask(const Mask& mask, const Domain& domain);

}  // namespace tractate::tensor
