#pragma once

#include <tractate/base/random.hpp>
#include <tractate/tensor/exact/layered_circuit.hpp>

namespace tractate::tensor {

/// A value for every copy of every variable of a product, hidden ones included.
struct ProductState {
  std::map<std::pair<std::string, VariableCopy>, Rational> values;

  /// Returns the value of the variable `v` of the network of `factor`.
  [[nodiscard]] const Rational& get_value(const Factor& factor, Variable v) const;
  /// Returns the values of `variables`, which must be visible in the product.
  [[nodiscard]] Evidence to_evidence(const Variables& variables) const;
};

/// Returns a random state at which every mask of `product` is positive, every spline is in its
/// range, and few input units are zero. Returns nullopt if the masks and splines allow no state.
[[nodiscard]] std::optional<ProductState> draw_candidate_state(const Product& product, Rng& rng);

}  // namespace tractate::tensor
