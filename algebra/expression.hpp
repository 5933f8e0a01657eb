#pragma once

#include <tractate/algebra/number.hpp>
#include <tractate/algebra/rational_function.hpp>

namespace tractate {

/// An immutable node in the expression tree of a Number that is not rational. The tree has at most
/// max_closed_form_size nodes, so recursion on it is safe.
struct Expression {
  /// The operations from `add` onwards take the operands `a` and `b`.
  enum class Op : std::uint8_t {
    complex,  ///< a + b * I with rational a and b.
    pi,
    ratio,     ///< A rational function of parameters that is not constant.
    computed,  ///< A value that only `enclose` defines.
    infinity,  ///< Has the sign of a.
    add,
    multiply,  ///< If one factor is rational, it is a.
    power,
    log,
    exp,
    erfc,
    real_part,
  };

  Op op;
  Number a{};
  Number b{};
  std::optional<RationalFunction> ratio{};
  std::function<Ball(long)> enclose{};

  /// The number of nodes in the tree. It and the members below summarize the whole subtree.
  std::uint32_t size = 1;
  std::uint64_t hash = 0;
  bool real = true;
  /// Whether the tree contains a parameter.
  bool symbolic = false;
  /// Whether the tree is a closed form, that is, contains no `computed` node.
  bool closed = true;
  /// Whether the tree contains no value from `Number::from_bounds`.
  bool refinable = true;
};

/// Returns the root node of `number` if its operation is `op`, and otherwise null.
[[nodiscard]] inline const Expression* match(const Number& number, Expression::Op op) {
  const Expression* node = number.expression();
  return node != nullptr && node->op == op ? node : nullptr;
}

/// Returns the operation of `node`, which must be `add` or a later one, applied to `a` and `b`.
[[nodiscard]] Number apply_operation(const Expression& node, const Number& a, const Number& b);

/// Returns a rational factor and a cofactor whose product is `x`.
[[nodiscard]] std::pair<Rational, Number> split_factor(const Number& x);

}  // namespace tractate
