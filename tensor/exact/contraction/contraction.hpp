#pragma once

// The schedule by which a product of layered circuits is summed without being built. Each circuit
// is one mode of a joint tensor: with one mode that is a vector of units, and with two a (cross)
// Gram matrix. The schedule visits the tuples of layers that have the same scope.

#include <tractate/tensor/exact/layered_circuit.hpp>
#include <tractate/tensor/model/network.hpp>

namespace tractate::tensor {

/// One circuit in a product. A square has two modes, the second of which is conjugated.
struct Mode {
  std::size_t factor = 0;  ///< An index into `Product::factors`.
  const Network* network = nullptr;
  const Component* component = nullptr;
  bool is_conjugate = false;
};

/// Computes one joint tensor. Its entries are indexed by a unit of each mode, the last fastest.
struct ContractionStep {
  enum class Kind : std::uint8_t {
    input,    ///< Every mode is at an input layer of the same variable.
    sum,      ///< Multiplies `mode` of the only child by the weights of a sum or Tucker layer.
    mixing,   ///< Adds the children, each scaled along `mode` by its row of weights.
    product,  ///< Every mode is at a Hadamard layer, or at the Kronecker product of a Tucker layer.
  };

  Kind kind = Kind::input;
  std::uint32_t mode = 0;
  /// The layer of each mode.
  std::vector<LayerId> layers{};
  /// Whether each mode is at the Kronecker product of a Tucker layer, before its weights.
  std::vector<bool> is_kronecker{};
  /// Earlier steps. The first child of a product has the variable with the lowest index.
  std::vector<std::uint32_t> children{};
  /// For a product, whether each mode's layer lists its children in the opposite order.
  std::vector<bool> is_swapped{};
  /// The scope, as a region of the first mode's structure.
  std::uint32_t region = 0;
};

/// The steps that sum `factors`, in depth-first order with the root last. It refers to their
/// networks, which must outlive it.
class Contraction {
 public:
  /// Throws a Refusal that names two layers if the factors are not compatible.
  explicit Contraction(std::span<const Factor> factors);

  /// Returns the terms whose sum is the product, one for each choice of squares. Every term has the
  /// same structure in the same mode, so all share the steps.
  [[nodiscard]] std::span<const std::vector<Mode>> terms() const { return terms_; }
  [[nodiscard]] std::span<const ContractionStep> steps() const { return steps_; }
  /// Returns the structure of the first mode, which numbers the variables and the regions.
  [[nodiscard]] const Structure& structure() const { return terms_[0][0].network->structure(); }
  /// Returns the number of variables in `region`.
  [[nodiscard]] std::uint32_t get_region_size(std::uint32_t region) const {
    return region_sizes_[region];
  }

 private:
  std::vector<std::vector<Mode>> terms_;
  std::vector<ContractionStep> steps_;
  std::vector<std::uint32_t> region_sizes_;
};

/// Returns the number of units along each mode of the tensor of `step`.
[[nodiscard]] std::vector<std::size_t> get_mode_widths(std::span<const Mode> term,
                                                       const ContractionStep& step);

}  // namespace tractate::tensor
