#pragma once

// Rewrites scalar circuits along the region graph of a layered circuit. Each region gets a basis of
// functions on its variables, and each basis function is a sum of products of those of the two
// child regions. The joint tensors then have one row for each basis function.
//
// A linear function needs two basis functions in each region, 1 and the partial sum, and its square
// three. A tree ensemble needs one for each distinct restriction of a leaf's box.

#include <tractate/algebra/dense/enclosed_array.hpp>
#include <tractate/tensor/exact/contraction/contraction.hpp>
#include <tractate/tensor/exact/contraction/function_pool.hpp>

namespace tractate::tensor {

struct RegionBases {
  /// Each basis function of a region, as a linear combination of products. The terms are sorted by
  /// their targets.
  struct Partition {
    std::vector<dense::RowProducts::Term> terms{};
    /// The coefficient of each term, or empty if all are 1.
    std::vector<Number> coefficients{};
  };

  /// The number of basis functions of each region, which is at least 1.
  std::vector<std::size_t> sizes{};
  /// The partitions, by the region and its first child's region.
  std::map<std::pair<std::uint32_t, std::uint32_t>, Partition> partitions{};
  /// The basis of each variable's region, or empty if that is only the constant 1.
  std::vector<std::vector<Univariate>> univariates{};
  /// Each requested function, as a multiple of a basis function of the root.
  std::vector<std::pair<Number, std::uint32_t>> outputs{};
};

/// Returns the bases for the nodes `functions` of `graph`, whose variables must all be variables of
/// `contraction`, with the same domains. They are valid only at the completions of `evidence`.
/// Throws a Refusal if they exceed the limits of FunctionPool.
[[nodiscard]] RegionBases find_region_bases(const Contraction& contraction, const Graph& graph,
                                            std::span<const NodeId> functions,
                                            const NamedState& evidence);

}  // namespace tractate::tensor
