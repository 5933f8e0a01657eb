#pragma once

#include <tractate/language/objects.hpp>
#include <tractate/tensor/exact/properties/layered_properties.hpp>

namespace tractate {

/// Returns the model as an operand of the property checks. A layered circuit stays layered, and any
/// other object is converted by `as_circuit`.
[[nodiscard]] inline tensor::AnyCircuit as_any_circuit(const Object& object,
                                                       const Deadline& deadline = Deadline()) {
  if (const auto* layered = std::get_if<LayeredPointer>(&object)) return *layered;
  return as_circuit(object, deadline);
}

}  // namespace tractate
