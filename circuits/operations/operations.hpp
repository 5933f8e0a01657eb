#pragma once

// Transformations from circuits to circuits. The variables of several operands are matched by name,
// and the result is defined over their union. If an operand lacks a required property, the
// operation throws a Refusal that names the property and has a witness.

#include <tractate/algebra/symbolic.hpp>
#include <tractate/base/deadline.hpp>
#include <tractate/circuits/circuit.hpp>

namespace tractate {

/// Returns an arithmetic circuit with the same values. A logical circuit must be deterministic.
[[nodiscard]] Circuit as_arithmetic(const Circuit& circuit, const Deadline& deadline = Deadline());

/// Returns a decomposable arithmetic circuit with the same values, by multiplying out the products
/// whose factors have intersecting scopes. For compatible factors, the cost is at most the product
/// of their sizes. Pairs of nodes with disjoint supports are pruned. Incompatible factors are
/// distributed term by term, up to a limit.
[[nodiscard]] Circuit expand(const Circuit& circuit, const Deadline& deadline = Deadline());

/// Returns `p` + `weight` * `q`.
[[nodiscard]] Circuit add(const Circuit& p, const Circuit& q, const Number& weight = 1);
/// Returns `p` * `q` as a decomposable circuit. It preserves determinism, and a vtree that smooth
/// operands share.
[[nodiscard]] Circuit multiply(const Circuit& p, const Circuit& q,
                               const Deadline& deadline = Deadline());
/// Returns the squared circuit `c` * conj(`c`), which is decomposable and marked as non-negative.
[[nodiscard]] Circuit square(const Circuit& c, const Deadline& deadline = Deadline());

/// Returns the circuit with every constant replaced by its complex conjugate.
[[nodiscard]] Circuit conjugate(const Circuit& circuit);
/// Returns the real part as a circuit with real constants, at most four times as large.
[[nodiscard]] Circuit real_part(const Circuit& circuit);

/// Returns the logical circuit that is true where `circuit` is nonzero. `circuit` must be monotone
/// or deterministic.
[[nodiscard]] Circuit support(const Circuit& circuit, const Deadline& deadline = Deadline());

/// Returns `circuit`^`exponent` on the support of `circuit`, and 0 elsewhere. `circuit` must be
/// deterministic, and also monotone unless `exponent` is an integer.
[[nodiscard]] Circuit power(const Circuit& circuit, const Rational& exponent,
                            const Deadline& deadline = Deadline());

/// Returns log(`circuit`) on the support of `circuit`, and 0 elsewhere. `circuit` must be
/// deterministic and monotone. The result is about four times as large.
[[nodiscard]] Circuit logarithm(const Circuit& circuit, const Deadline& deadline = Deadline());
/// Returns exp(`circuit`) as a fully factorized circuit. `circuit` must be a sum of univariate
/// functions.
[[nodiscard]] Circuit exponential(const Circuit& circuit, const Deadline& deadline = Deadline());

/// Returns the circuit with the parameters in `values` replaced by their values.
[[nodiscard]] Circuit substitute(const Circuit& circuit, const Substitution& values);

inline constexpr double max_tabulated_state_count = 1 << 18;
/// Returns the number of joint states, or nullopt if `tabulate` cannot enumerate that many.
[[nodiscard]] std::optional<std::size_t> count_enumerable_states(const Circuit& circuit);
/// Returns a decision tree with the values of `circuit`, or with `transform_value` of each, by
/// enumerating all joint states. The result is deterministic, and any two results are compatible.
[[nodiscard]] Circuit tabulate(const Circuit& circuit,
                               const std::function<Number(const Number&)>& transform_value = {});

/// Returns the same kind of decision tree for the values that `compute_values` returns, one for
/// each joint state of the discrete `variables`. The last variable of `order` varies fastest.
[[nodiscard]] Circuit tabulate(
    const Variables& variables,
    const std::function<std::vector<Number>(std::span<const Variable> order)>& compute_values);

/// Returns the constant that replaces `leaf`, or nullopt to keep the leaf.
using LeafConstants = std::function<std::optional<Number>(NodeId leaf)>;
/// Returns the circuit with the leaves that `get_constant` selects replaced by constants, which are
/// folded into the weights.
[[nodiscard]] Circuit fold_constant_leaves(const Circuit& circuit,
                                           const LeafConstants& get_constant);
/// Returns the same function over `variables`, which must include all that it mentions. A real
/// variable may become discrete or get a different range. States are matched by label, as in
/// `match_states`.
[[nodiscard]] Circuit rebind_variables(const Circuit& function, const Variables& variables);

/// Returns the circuit with the variables in `removed` summed or integrated out, and removed from
/// its variables.
[[nodiscard]] Circuit marginalize(const Circuit& circuit, std::span<const Variable> removed,
                                  const Deadline& deadline = Deadline());

/// Returns an equivalent smooth circuit: the inputs of each sum have the same scope, and the root's
/// scope contains every variable.
[[nodiscard]] Circuit smooth(const Circuit& circuit);
/// Returns an equivalent smooth circuit whose products are binary and follow `vtree`, left child
/// first. `circuit` must respect `vtree`, which must contain exactly its variables.
[[nodiscard]] Circuit smooth(const Circuit& circuit, const Vtree& vtree);

/// The weights of a binary variable's two literals.
struct LiteralWeights {
  Variable variable;
  Number negative;
  Number positive;
};
/// Returns the circuit with each state's value multiplied by the weights of its literals. For a
/// logical circuit, the partition function of the result is the weighted model count.
[[nodiscard]] Circuit apply_literal_weights(const Circuit& circuit,
                                            std::span<const LiteralWeights> weights,
                                            const Deadline& deadline = Deadline());

}  // namespace tractate
