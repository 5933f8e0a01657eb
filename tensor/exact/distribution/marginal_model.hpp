#pragma once

// Distributions of derived circuits that the tensor engine evaluates as one network with missing
// values.

#include <tractate/base/schema/columns.hpp>
#include <tractate/tensor/exact/distribution/product_model.hpp>

namespace tractate::tensor {

/// Returns the distribution of `circuit`, whose scale must be positive, if it is the function of
/// one network and each mask only removes states of a table input. Otherwise returns null. Masks
/// are applied to a copy of the weights, which is exact.
[[nodiscard]] std::unique_ptr<Model> make_marginal_model(const LayeredCircuit& circuit,
                                                         Arithmetic arithmetic);

/// Returns `table` with a column for each variable of the network of `factor`, in its order. Hidden
/// variables are missing. `columns` has the column of `table` for each of `variables`, which must
/// include those that are visible in `factor`.
[[nodiscard]] Table make_factor_table(const Table& table, const Columns& columns,
                                      const Variables& variables, const Factor& factor);

}  // namespace tractate::tensor
