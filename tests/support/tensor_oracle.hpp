#pragma once

// A reference implementation of a network's distribution, which enumerates every completion of a
// row and evaluates one unit at a time. It shares no arithmetic with the library.

#include <string>

#include <tractate/tensor/model/network.hpp>

namespace tractate::test {

/// A value for each variable. NaN is a missing value.
using Row = std::vector<double>;

namespace oracle {

/// Returns the logarithm of the unnormalized marginal of `row`, in long doubles, with integrals by
/// quadrature.
[[nodiscard]] double log_score(const tensor::Network& network, const Row& row);
[[nodiscard]] double log_probability(const tensor::Network& network, const Row& row);
/// Returns the probability of `row` as a fraction. All variables must be discrete.
[[nodiscard]] std::string exact_probability(const tensor::Network& network, const Row& row);
/// Returns the unnormalized marginal of `row` as a fraction, with the same requirement.
[[nodiscard]] std::string exact_score(const tensor::Network& network, const Row& row);

/// Returns the derivative of `log_score` with respect to the weights, along `direction`. If
/// `exact`, it uses rational arithmetic, which requires discrete variables.
[[nodiscard]] double log_score_derivative(const tensor::Network& network, const Row& row,
                                          std::span<const float> direction, bool exact);

}  // namespace oracle
}  // namespace tractate::test
