// Records what pointwise operations assume about weights with parameters. They treat each such
// weight as nonzero, and as positive under a logarithm or a fractional power.

#include <tractate/circuits/calculus/query_planner.hpp>

namespace tractate {
namespace {

bool mentions_parameters(const Formula& formula) {
  if (formula.kind() == Formula::Kind::circuit)
    return !formula.compact() && formula.circuit().has_parameters();
  return formula.number().is_symbolic() ||
         std::ranges::any_of(formula.operands(), mentions_parameters);
}

/// Returns a circuit for `formula` whose support changes only where one of its weights is zero.
Operand& find_deterministic_form(OperandCache& operands, const Formula& formula) {
  try {
    return operands.make_deterministic(operands.expand_operand(formula), false, "");
  } catch (const Refusal&) {
    // Only the support of a monotone circuit succeeds without determinism.
    return operands.get_operand(formula);
  }
}

}  // namespace

Formula QueryPlanner::record_assumptions(const Formula& operation) {
  const bool is_power = operation.kind() == Formula::Kind::power;
  const bool is_support = operation.kind() == Formula::Kind::support;
  const bool is_logarithm = operation.kind() == Formula::Kind::log;
  const bool needs_sign =
      is_logarithm || (is_power && !operation.number().rational()->is_integer());
  const bool needs_nonzero =
      is_logarithm || is_support || (is_power && operation.number().sign() != 1);
  if (!(needs_sign || needs_nonzero) || !mentions_parameters(operation)) return operation;
  const Formula& base = operation.operands()[0];

  // The operation is distributed over the coefficient and the factors of a single term.
  const auto is_nonnegative = [&](const Formula& factor) {
    Operand& operand = operands_.get_operand(factor);
    return operand.is_distribution || OperandCache::is_monotone(operand);
  };
  const std::vector<Monomial> terms =
      to_monomials(needs_sign ? log(base) : support(base), is_nonnegative);
  const std::vector<Monomial> base_terms = to_monomials(base, is_nonnegative);
  std::vector<std::string_view> relations;
  if (needs_sign) relations.emplace_back(">=");
  if (needs_nonzero) relations.emplace_back("!=");
  for (const std::string_view relation : relations) {
    if (base_terms.size() == 1)
      plan.conditions.add_assumption({base.str(), {base_terms[0].coefficient}, relation, true});
    for (const Monomial::Factor& factor : terms[0].factors) {
      if (mentions_parameters(factor.operand))
        operands_.assume_weights(find_deterministic_form(operands_, factor.operand), relation,
                                 true);
    }
  }
  // The support of a monotone circuit ignores cancellation between its terms.
  if (is_support && is_nonnegative(base) &&
      !operands_.is_deterministic(operands_.get_operand(base)))
    operands_.assume_weights(operands_.get_operand(base), ">=", true);
  return operation;
}

}  // namespace tractate
