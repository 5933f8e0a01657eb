#pragma once

#include <complex>

#include <tractate/tensor/exact/properties/witness_states.hpp>
#include <tractate/tensor/model/network.hpp>

namespace tractate::tensor {

/// A sum unit with two inputs that are nonzero at one state and have nonzero weights. It has a
/// visible variable, and a nonzero path to the root of the product, so multiplying out and
/// marginalizing the product keeps both inputs.
struct UnitOverlap {
  std::size_t factor = 0;
  std::size_t component = 0;
  LayerId layer = 0;
  std::uint32_t unit = 0;
  /// The rows of the layer's weights that multiply the two inputs.
  std::array<std::uint32_t, 2> rows{};
  /// The weight in the first of `rows`.
  std::complex<double> weight{};
};

/// Returns an overlap at `state`, a result of `draw_candidate_state`, that ball arithmetic
/// verifies, or nullopt if it finds none. If `requires_signed_weight`, `weight` is negative or
/// complex.
[[nodiscard]] std::optional<UnitOverlap> find_unit_overlap(const Product& product,
                                                           const ProductState& state,
                                                           bool requires_signed_weight);

}  // namespace tractate::tensor
