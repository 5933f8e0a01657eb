#pragma once

// The interface through which the query calculus works on a model without its scalar nodes.

#include <tractate/base/deadline.hpp>
#include <tractate/circuits/circuit.hpp>

namespace tractate {

/// The sums of one model against several functions, scheduled but not yet computed. It owns all
/// that it needs, and is thread-safe. Its passes can be interrupted, but poll no deadline.
class Integrals {
 public:
  /// `enclose` computes in doubles up to this precision, in bits.
  static constexpr long double_precision = 64;
  /// `enclose` computes in pairs of doubles up to this precision, and in Arb above it.
  static constexpr long double_double_precision = 128;

  struct Cost {
    /// The multiplications of one pass in doubles.
    double multiplication_count = 0;
    /// The machine-word operations of `compute_exactly`, or infinity if a sum may be irrational.
    double exact_operation_count = 0;
  };

  Integrals() = default;
  Integrals(const Integrals&) = delete;
  Integrals& operator=(const Integrals&) = delete;
  virtual ~Integrals() = default;

  [[nodiscard]] virtual Cost estimate_cost() const = 0;
  /// Returns an enclosure of each sum. The enclosures converge as `precision` grows.
  [[nodiscard]] virtual std::vector<Ball> enclose(long precision) const = 0;
  /// Returns each sum as a fraction. The exact cost must be finite.
  [[nodiscard]] virtual std::vector<Number> compute_exactly() const = 0;
};

class Approximator;
class CompactCircuit;
using CompactPointer = std::shared_ptr<const CompactCircuit>;

/// A decomposable circuit in a representation that is far smaller than its scalar nodes, such as
/// layers of weight matrices. It is immutable and thread-safe. An operation returns null if its
/// result has no such representation.
class CompactCircuit {
 public:
  CompactCircuit() = default;
  CompactCircuit(const CompactCircuit&) = delete;
  CompactCircuit& operator=(const CompactCircuit&) = delete;
  virtual ~CompactCircuit() = default;

  [[nodiscard]] virtual const Variables& variables() const = 0;

  // These return whether the property holds by construction.
  [[nodiscard]] virtual bool is_real() const = 0;
  [[nodiscard]] virtual bool is_nonnegative() const = 0;
  [[nodiscard]] virtual bool is_normalized() const = 0;
  /// Returns whether `other` has the same structure and weights. False proves nothing.
  [[nodiscard]] virtual bool is_identical(const CompactCircuit& other) const = 0;

  /// Returns an estimate of the edges and table entries of `unfold`.
  [[nodiscard]] virtual double estimate_unfolded_size() const = 0;
  /// Returns the same function as a scalar circuit, which is built once. Throws a Refusal if that
  /// exceeds its size limit or `deadline`.
  [[nodiscard]] virtual const Circuit& unfold(const Deadline& deadline) const = 0;

  /// Returns the pointwise product. Throws a Refusal if the factors are not compatible.
  [[nodiscard]] virtual CompactPointer multiply(const CompactCircuit& other) const = 0;
  /// Returns the pointwise product with `mask`, if that is a product of non-negative tables and
  /// interval indicators on variables of this circuit.
  [[nodiscard]] virtual CompactPointer multiply(const Circuit& mask) const = 0;
  /// Returns the product with `factor`, if that is real and has no parameters.
  [[nodiscard]] virtual CompactPointer scale(const Number& factor) const = 0;
  [[nodiscard]] virtual CompactPointer conjugate() const = 0;
  /// Returns the quotient by the partition function, which the caller must have proved positive.
  [[nodiscard]] virtual CompactPointer normalize() const = 0;
  /// Returns the circuit with the variables `removed` summed out. Throws an InputError for an
  /// unknown name.
  [[nodiscard]] virtual CompactPointer marginalize(std::span<const std::string> removed) const = 0;

  /// Schedules, for each node f in `functions`, the sum of this circuit times f over all
  /// completions of `evidence`. Variables are matched by name. `graph` must be arithmetic, and need
  /// not be decomposable. Returns null if it mentions another variable, or has a complex or
  /// symbolic constant. Throws a Refusal if the schedule exceeds a size limit.
  [[nodiscard]] virtual std::shared_ptr<const Integrals> schedule_integrals(
      const Graph& graph, std::span<const NodeId> functions, const NamedState& evidence) const = 0;
  /// Returns the algorithms that bound the intractable queries of this circuit, which must be
  /// non-negative and outlive the result.
  [[nodiscard]] virtual std::shared_ptr<const Approximator> make_approximator() const = 0;
};

}  // namespace tractate
