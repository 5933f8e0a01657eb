#pragma once

#include <map>

#include <tractate/language/objects.hpp>

namespace tractate {

/// The kind and the size of a model, as the command `info` reports them.
struct ModelDescription {
  /// "logical", "symbolic", "complex", "monotone" or "signed" for a scalar circuit; "generating";
  /// the kind that a layered circuit was trained as; or "derived" for the result of an operation on
  /// layered circuits, whose counts are those of the networks that it stores.
  std::string kind;
  /// Named counts in reporting order. They start with "variables", "nodes" and "edges". A scalar
  /// circuit adds "sums", "products", "leaves" and "depth"; a layered circuit "parameters",
  /// "layers" and "squares"; a derived one also "networks", "factors", "masks" and
  /// "hidden_variables"; and a generating model "matrix_entries".
  std::vector<std::pair<std::string, std::size_t>> counts;
  /// For a layered circuit, the image shape, which is empty if the variables do not form an image.
  std::optional<std::vector<std::size_t>> shape{};
  /// For a generating model, the number of component models that each function has made.
  std::optional<std::map<std::string, std::size_t>> parts{};
  /// The variables and the counts as aligned lines of text, each ending in a newline.
  std::string text{};
};

/// Returns the description of a model, without unfolding or converting it. The nodes and edges of a
/// generating model are those of the polynomials that it stores. Throws an InputError for a matrix.
[[nodiscard]] ModelDescription describe_model(const Object& object);

}  // namespace tractate
