#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include <tractate/circuits/compact_circuit.hpp>

namespace tractate::tensor {

class Backend;
class LayeredCircuit;
class Network;

/// Distinguishes the occurrences of one variable in a product. Those with the same number take the
/// same value, so that marginalize(p, x) * marginalize(q, x) sums over two copies of x.
using VariableCopy = std::uint32_t;
/// The copy that is a variable of the product. All other copies are summed out.
inline constexpr VariableCopy visible_copy = 0;

/// A network, or the circuit that it squares, as a factor of a product.
struct Factor {
  /// An amplitude requires that the network is a single square, |c|^2.
  enum class Part : std::uint8_t {
    function,             ///< The network's non-negative function.
    amplitude,            ///< The signed or complex circuit c.
    conjugate_amplitude,  ///< The conjugate of a complex c.
  };

  std::shared_ptr<const Network> network;
  Part part = Part::function;
  /// The copy of each variable that is summed out, by name.
  std::map<std::string, VariableCopy, std::less<>> hidden{};

  [[nodiscard]] VariableCopy get_copy(std::string_view variable) const {
    const auto entry = hidden.find(variable);
    return entry == hidden.end() ? visible_copy : entry->second;
  }
};

/// A non-negative, piecewise constant function of one variable, such as the indicator of an event.
struct Mask {
  std::string variable;
  VariableCopy copy = visible_copy;
  /// The value at each state, or on each of `intervals`.
  std::vector<Rational> values{};
  /// For a real variable, disjoint intervals outside which the mask is zero.
  std::vector<Interval> intervals{};

  friend bool operator==(const Mask&, const Mask&) = default;
};

/// The function `scale` * Σ Π factors * Π masks / Π mass(divisors), where the sum is over the
/// hidden copies of the variables. Operations change only this description and never a weight, so
/// they are exact and copy no network.
struct Product {
  /// At least one. Their networks have the same variables, and are compatible if there are several.
  std::vector<Factor> factors;
  std::vector<Mask> masks{};
  Number scale = 1;
  /// Circuits with positive partition functions.
  std::vector<std::shared_ptr<const LayeredCircuit>> divisors{};
  /// Whether the function is divided by its partition function too.
  bool is_normalized = false;
};

/// A trained network, or the result of operations on networks, as an operand of the exact engine.
/// `CompactCircuit` documents the overridden methods.
class LayeredCircuit final : public CompactCircuit {
 public:
  /// `backend` runs the floating-point queries of the network; null selects the CPU.
  explicit LayeredCircuit(Network network, std::shared_ptr<Backend> backend = nullptr);
  /// Throws an InputError if `product` is inconsistent, and a Refusal if its factors are not
  /// compatible.
  explicit LayeredCircuit(Product product, std::shared_ptr<Backend> backend = nullptr);

  [[nodiscard]] const Product& product() const { return product_; }
  /// Returns the network whose function this is, or null if an operation has changed it.
  [[nodiscard]] std::shared_ptr<const Network> network() const;
  [[nodiscard]] const std::shared_ptr<Backend>& backend() const { return backend_; }

  /// Returns the visible variables, in the order of the first factor.
  [[nodiscard]] const Variables& variables() const override { return variables_; }
  [[nodiscard]] bool is_real() const override;
  [[nodiscard]] bool is_nonnegative() const override;
  [[nodiscard]] bool is_normalized() const override { return product_.is_normalized; }
  [[nodiscard]] bool is_identical(const CompactCircuit& other) const override;

  [[nodiscard]] double estimate_unfolded_size() const override;
  [[nodiscard]] const Circuit& unfold(const Deadline& deadline) const override;

  [[nodiscard]] CompactPointer multiply(const CompactCircuit& other) const override;
  [[nodiscard]] CompactPointer multiply(const Circuit& mask) const override;
  [[nodiscard]] CompactPointer scale(const Number& factor) const override;
  [[nodiscard]] CompactPointer conjugate() const override;
  [[nodiscard]] CompactPointer normalize() const override;
  [[nodiscard]] CompactPointer marginalize(std::span<const std::string> removed) const override;

  [[nodiscard]] std::shared_ptr<const Integrals> schedule_integrals(
      const Graph& graph, std::span<const NodeId> functions,
      const NamedState& evidence) const override;
  [[nodiscard]] std::shared_ptr<const Approximator> make_approximator() const override;
  /// Returns the partition function, which is scheduled once and keeps its enclosures.
  [[nodiscard]] std::shared_ptr<const Integrals> schedule_mass() const;

 private:
  /// Returns the same function with `is_normalized` replaced by a divisor.
  [[nodiscard]] Product to_explicit_quotient() const;
  /// Returns the circuit that `normalize` divided by its partition function.
  [[nodiscard]] std::shared_ptr<const LayeredCircuit> get_unnormalized() const;

  Product product_;
  std::shared_ptr<Backend> backend_;
  Variables variables_;
  mutable std::recursive_mutex mutex_;
  mutable std::optional<Circuit> unfolded_;
  mutable std::shared_ptr<const Integrals> mass_;
  mutable std::shared_ptr<const LayeredCircuit> unnormalized_;
};

}  // namespace tractate::tensor
