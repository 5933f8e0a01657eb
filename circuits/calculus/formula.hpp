#pragma once

#include <tractate/circuits/compact_circuit.hpp>

namespace tractate {

/// An unevaluated pointwise expression over circuits, which a QueryPlanner evaluates. Copies share
/// their nodes. `1/p`, `log(p)` and every power of p are defined as 0 where p is 0.
class Formula {
 public:
  enum class Kind : std::uint8_t {
    circuit,
    constant,
    sum,
    product,
    power,
    log,
    exp,
    support,
    sigmoid,
    step
  };

  /// Wraps `circuit`. `name` identifies it in query plans and messages.
  explicit Formula(Circuit circuit, std::string name = {});
  /// Wraps `circuit` without unfolding it. Its kind is `Kind::circuit`.
  explicit Formula(CompactPointer circuit, std::string name = {});
  Formula(Number constant);  // NOLINT(google-explicit-constructor): as in 2 * p.

  /// Creates a sum or a product of `operands`.
  Formula(Kind kind, std::vector<Formula> operands);

  [[nodiscard]] Kind kind() const { return node_->kind; }
  /// Requires that `kind()` is `Kind::circuit`. A compact circuit is unfolded within `deadline`.
  [[nodiscard]] const Circuit& circuit(const Deadline& deadline = Deadline()) const {
    return compact() ? compact()->unfold(deadline) : node_->circuit.value();
  }
  /// Returns the compact circuit that this formula wraps, or null if it is anything else.
  [[nodiscard]] const CompactPointer& compact() const { return node_->compact; }
  /// Returns the variables of a formula whose kind is `Kind::circuit`, without unfolding it.
  [[nodiscard]] const Variables& circuit_variables() const {
    return compact() ? compact()->variables() : circuit().variables();
  }
  /// Returns the value of a constant, the exponent of a power, or the value of a step at zero.
  [[nodiscard]] const Number& number() const { return node_->number; }
  [[nodiscard]] std::span<const Formula> operands() const { return node_->operands; }
  /// Returns a key that is equal for copies of this formula, and for no others.
  [[nodiscard]] const void* identity() const { return node_.get(); }

  /// Returns whether the formula has only sums, products and powers with positive integer
  /// exponents. It then has no singularities.
  [[nodiscard]] bool is_polynomial() const { return node_->is_polynomial; }
  [[nodiscard]] bool is_real() const { return node_->is_real; }
  /// Returns whether the formula or a subformula wraps a compact circuit.
  [[nodiscard]] bool has_compact_circuit() const { return node_->has_compact_circuit; }
  /// Returns the union of the variables of its circuits. Throws an InputError if their domains
  /// disagree.
  [[nodiscard]] Variables variables() const;
  /// Returns the formula with each subformula c of the kind `circuit` replaced by `transform(c)`.
  [[nodiscard]] Formula transform_circuits(
      const std::function<Formula(const Formula&)>& transform) const;
  [[nodiscard]] std::string str() const;

  friend Formula pow(const Formula& base, const Rational& exponent);
  friend Formula log(const Formula& x);
  friend Formula exp(const Formula& x);
  friend Formula support(const Formula& x);
  /// Returns 1 / (1 + exp(-x)). Throws an InputError unless `x` is real.
  friend Formula sigmoid(const Formula& x);
  /// Returns the indicator of x > 0, or of x >= 0 if `includes_zero`. Throws an InputError unless
  /// `x` is real.
  friend Formula step(const Formula& x, bool includes_zero);

 private:
  struct Node {
    Kind kind;
    std::vector<Formula> operands{};
    Number number{};
    std::optional<Circuit> circuit{};
    CompactPointer compact{};
    std::string name{};
    std::size_t size = 1;
    std::size_t depth = 1;
    bool is_polynomial = true;
    bool is_real = true;
    bool has_compact_circuit = false;
  };

  explicit Formula(Node node);
  void declare_variables(Variables& result) const;

  std::shared_ptr<const Node> node_;
};

/// Returns 1 / (1 + exp(-x)).
[[nodiscard]] Number sigmoid(const Number& x);
/// Returns the value of `operation`, whose kind is `sigmoid` or `step`, where its operand is `x`.
/// Throws a Refusal if a step cannot decide the sign of `x`.
[[nodiscard]] Number apply_activation(const Formula& operation, const Number& x);

[[nodiscard]] inline Formula operator+(const Formula& a, const Formula& b) {
  return {Formula::Kind::sum, {a, b}};
}
[[nodiscard]] inline Formula operator*(const Formula& a, const Formula& b) {
  return {Formula::Kind::product, {a, b}};
}
[[nodiscard]] inline Formula operator-(const Formula& a, const Formula& b) {
  return a + Formula(Number(-1)) * b;
}
[[nodiscard]] inline Formula operator/(const Formula& a, const Formula& b) {
  return a * pow(b, -1);
}

}  // namespace tractate
