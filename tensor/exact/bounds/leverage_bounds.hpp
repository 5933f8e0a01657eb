#pragma once

// Bounds for a sum of squares whose variables have more states than input units. As a function of
// one variable x, each square is a positive semidefinite form Q in the vector f(x) of input values,
// whichever other variables are observed or summed out. For weights w, it follows that
// Q(f(y)) <= l(y) Σ w(x) Q(f(x)), where l(y) = f(y)ᵀ (Σ w(x) f(x) f(x)ᵀ)⁻¹ f(y) is the leverage of
// y.

#include <tractate/tensor/exact/layered_circuit.hpp>

namespace tractate::tensor {

// Both functions require a non-negative `circuit` with positive mass. They return nullopt unless it
// is one sum of squares that has such a variable without a mask.

/// Returns a lower bound on the entropy of `circuit`, if its variables are discrete. With unit
/// weights, the leverage bounds each conditional probability in the chain rule.
[[nodiscard]] std::optional<double> bound_entropy_by_leverage(const LayeredCircuit& circuit);

/// Returns an upper bound on the joint probability of `given` and any completion, if no real
/// variable is free. It is the mean of a product of weights under which no leverage exceeds 1.
[[nodiscard]] std::optional<Ball> bound_maximum_by_leverage(const LayeredCircuit& circuit,
                                                            const Evidence& given);

}  // namespace tractate::tensor
