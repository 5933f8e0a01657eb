#pragma once

#include <tractate/tensor/exact/layered_circuit.hpp>

namespace tractate::tensor {

/// Returns the same product of masks with at most one for each copy of a variable, sorted by
/// variable and copy.
[[nodiscard]] std::vector<Mask> merge_masks(std::span<const Mask> masks);

/// Returns the mask on a copy of `variable` among `merged_masks`, a result of `merge_masks`, or
/// null if there is none.
[[nodiscard]] const Mask* find_merged_mask(std::span<const Mask> merged_masks,
                                           std::string_view variable, VariableCopy copy);

/// Returns `value` rounded to 53 bits. It is zero only if `value` is.
[[nodiscard]] WideFloat to_wide_float(const Rational& value);
/// Returns the value of `mask` at the state or point `x`, rounded likewise.
[[nodiscard]] WideFloat approximate_mask(const Mask& mask, const Rational& x);

}  // namespace tractate::tensor
