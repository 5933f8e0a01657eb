// Sums a formula monomial by monomial. For each, it either builds the product of the factors and
// marginalizes it, or sums the product in one traversal without building it.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tractate/circuits/calculus/product_sum.hpp>
#include <tractate/circuits/calculus/query_planner.hpp>
#include <tractate/circuits/operations/operations.hpp>
#include <tractate/circuits/operations/product_traversal.hpp>
#include <tractate/circuits/properties/properties.hpp>

namespace tractate {
namespace {

/// The highest power of a non-deterministic circuit, whose size is multiplied by each further
/// factor.
constexpr long max_multiplied_exponent = 16;

/// Returns whether `circuit` is small enough that a closed form is likely to be short.
bool is_small_circuit(const Circuit& circuit) {
  if (circuit.edge_count() > 2000 || circuit.constants().size() > 60) return false;
  long bits = 0;
  for (const Number& c : circuit.constants()) bits += c.rational() ? c.rational()->bits() : 32;
  return bits <= 600;
}

template <class Predicate>
bool has_piece(const Circuit& circuit, Predicate predicate) {
  return circuit.variables().has_real_variable() &&
         std::ranges::any_of(circuit.nodes(), [&](NodeId node) {
           return circuit.kind(node) == NodeKind::piece && predicate(circuit.piece(node));
         });
}

/// Returns whether `circuit` is a product of many tables that each sum to 1.
bool is_wide_product_distribution(const Circuit& circuit) {
  constexpr std::size_t min_factor_count = 64;
  const auto is_normalized_table = [&](NodeId node) {
    if (circuit.kind(node) != NodeKind::table) return false;
    Number total;
    for (const ConstantId entry : circuit.table(node)) total += circuit.constant(entry);
    return total.is_one();
  };
  const auto factors = circuit.children(circuit.root());
  return circuit.is_product(circuit.root()) && factors.size() >= min_factor_count &&
         circuit.is_rational_and_discrete() && std::ranges::all_of(factors, is_normalized_table);
}

/// Returns whether `circuit` has no sum except at its root, like a linear or polynomial model.
bool is_sum_of_monomials(const Circuit& circuit) {
  return circuit.is_rational_and_discrete() &&
         std::ranges::none_of(circuit.nodes(), [&](NodeId node) {
           return circuit.is_sum(node) && node != circuit.root();
         });
}

/// Returns whether the sum over the product of two `factors` is the mean of a polynomial under a
/// product distribution. Its reduced partial sums are short, since unobserved factors sum to 1,
/// whereas a built circuit would carry the denominators of all factors through every term.
bool has_short_partial_sums(const auto& factors, const NamedState& evidence) {
  constexpr std::size_t max_observed_count = 256;
  const auto is_first_power = [](const auto& factor) {
    return factor.exponent.is_one() && factor.log_weight.is_zero();
  };
  if (factors.size() != 2 || evidence.size() > max_observed_count ||
      !std::ranges::all_of(factors, is_first_power))
    return false;
  const Circuit& a = factors[0].operand->circuit;
  const Circuit& b = factors[1].operand->circuit;
  return (is_wide_product_distribution(a) && is_sum_of_monomials(b)) ||
         (is_wide_product_distribution(b) && is_sum_of_monomials(a));
}

/// Returns the product of the domain measures of the unobserved `variables` that `term` does not
/// mention.
Rational compute_free_measure(const Variables& variables, const Monomial& term,
                              const Evidence& evidence) {
  std::vector<Formula> operands;
  for (const Monomial::Factor& factor : term.factors) operands.push_back(factor.operand);
  const Variables term_variables = Formula(Formula::Kind::product, operands).variables();
  Rational measure = 1;
  for (Variable v = 0; v < variables.size() && term_variables.size() < variables.size(); ++v) {
    if (evidence.is_observed(v) || term_variables.find(variables.name(v)) != no_id) continue;
    if (!variables.domain(v).measure()) throw_divergent_integral(variables.name(v));
    measure *= variables.domain(v).measure().value();
  }
  return measure;
}

}  // namespace

Number QueryPlanner::sum(const Formula& formula, const NamedState& evidence, ResultForm form) {
  const Variables variables = formula.variables();
  for (const auto& [name, value] : evidence) static_cast<void>(variables.at(name));
  const Evidence observed = make_evidence(evidence, variables);
  // A complex product is recognized as a square, whose sum is real, only before it is expanded.
  if (!formula.is_real() && formula.is_polynomial() && !formula.has_compact_circuit() &&
      is_nonnegative_by_construction(build(formula)))
    return sum_operand(operands_.get_operand(nonnegative(formula)), evidence, form);
  Number total;
  for (const Monomial& term : expand_to_monomials(formula, evidence)) {
    const auto [mass, moment] = term.factors.empty() ? TermSums{1} : sum_term(term, evidence, form);
    const Number term_sum = term.coefficient * (term.constant * mass + moment);
    if (!term_sum.is_zero())
      total = limit_closed_form(total + compute_free_measure(variables, term, observed) * term_sum);
  }
  return total;
}

std::vector<QueryPlanner::Factor> QueryPlanner::make_tractable_factors(const Monomial& term) {
  std::vector<Factor> factors;
  for (const auto& [formula, exponent, log_weight, is_singular] : term.factors) {
    Operand& operand = operands_.expand_operand(formula);
    const long natural_exponent = log_weight.is_zero() ? exponent.to_long().value_or(0) : 0;
    const auto is_nonconstant = [](const Piece& piece) { return piece.polynomial.degree() > 0; };
    if (natural_exponent == 1 ||
        (natural_exponent > 1 && natural_exponent <= max_multiplied_exponent &&
         (has_piece(operand.circuit, is_nonconstant) || !operands_.is_deterministic(operand)))) {
      factors.insert(factors.end(), natural_exponent, {&operand});
      continue;
    }
    const bool needs_monotone = !log_weight.is_zero() || !exponent.is_integer();
    const std::string_view reason =
        !log_weight.is_zero()  ? logarithm_hardness
        : natural_exponent > 1 ? "without determinism, a power is hard if its exponent is part of "
                                 "the input (Vergari et al. 2021), so the exponent is limited to 16"
                               : power_hardness;
    factors.push_back(
        {&operands_.make_deterministic(operand, needs_monotone, reason), exponent, log_weight});
  }
  return factors;
}

QueryPlanner::TermSums QueryPlanner::sum_term(const Monomial& term, const NamedState& evidence,
                                              ResultForm form) {
  if (std::optional<Number> mass = sum_compact_term(term, evidence, form))
    return {std::move(*mass)};
  std::vector<Factor> factors = make_tractable_factors(term);
  const auto is_table = [](const Factor& factor) {
    return factor.operand->table == factor.operand;
  };
  const auto is_enumerable = [&](const Factor& factor) {
    return is_table(factor) || count_enumerable_states(factor.operand->circuit);
  };
  // Enumerated circuits are compatible with each other, but rarely with other circuits.
  const auto sum_enumerated = [&](const Refusal& cause) {
    for (Factor& factor : factors)
      factor.operand = &operands_.enumerate_operand(*factor.operand, cause);
    return sum_factors(factors, evidence, form);
  };
  if (std::ranges::any_of(factors, is_table) && std::ranges::all_of(factors, is_enumerable))
    return sum_enumerated(Refusal("it is multiplied by a table"));
  try {
    return sum_factors(factors, evidence, form);
  } catch (const Refusal& cause) {
    // A product preserves the vtree for a third factor only if its operands are smooth.
    std::vector<Operand*> operands(factors.size());
    std::ranges::transform(factors, operands.begin(), &Factor::operand);
    operands =
        operands.size() > 2 ? operands_.smooth_on_shared_vtree(operands) : std::vector<Operand*>();
    for (std::size_t i = 0; i < operands.size(); ++i) factors[i].operand = operands[i];
    if (!operands.empty()) return sum_factors(factors, evidence, form);
    if (factors.size() == 1 || !std::ranges::all_of(factors, is_enumerable)) throw;
    return sum_enumerated(cause);
  }
}

Operand& QueryPlanner::build_product(std::span<const Factor> factors) {
  Operand* product = nullptr;
  for (const Factor& factor : factors) {
    Operand& power = operands_.build_power(*factor.operand, factor.exponent);
    product = product ? &operands_.build_product(*product, power) : &power;
  }
  return *product;
}

QueryPlanner::TermSums QueryPlanner::sum_factors(std::vector<Factor> factors,
                                                 const NamedState& evidence, ResultForm form) {
  const auto has_log = [](const Factor& factor) { return !factor.log_weight.is_zero(); };
  const auto is_rational = [&](const Factor& factor) {
    const Circuit& circuit = factor.operand->circuit;
    return !has_log(factor) && factor.exponent.is_integer() &&
           !has_piece(circuit, [](const Piece& piece) { return piece.gaussian.has_value(); }) &&
           circuit.has_only_complex_rationals();
  };
  std::ranges::sort(factors, {}, [](const Factor& factor) {
    return std::pair(factor.operand->circuit.edge_count(), factor.operand->step);
  });
  const bool is_single_circuit =
      factors.size() == 1 && factors[0].exponent.is_one() && !has_log(factors[0]);
  // Long fractions are summed much faster on a built circuit, whose denominators are known in
  // advance.
  if (is_single_circuit ||
      (form == ResultForm::fraction && operands_.options().arithmetic != Arithmetic::ball &&
       std::ranges::all_of(factors, is_rational) && !has_short_partial_sums(factors, evidence)))
    return {sum_operand(build_product(factors), evidence, form)};
  if (factors.size() <= 2) return sum_without_building(factors, evidence);

  // Build the product of all factors but one, and sum it against that one: each factor with a
  // logarithm in turn, or the largest factor if none has a logarithm.
  TermSums sums;
  for (std::size_t i = 0; i < factors.size(); ++i) {
    if (!has_log(factors[i]) && (i + 1 < factors.size() || std::ranges::any_of(factors, has_log)))
      continue;
    std::vector<Factor> others = factors;
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(i));
    const TermSums partial = sum_without_building({{&build_product(others)}, factors[i]}, evidence);
    sums = {partial.mass, sums.moment + partial.moment};
  }
  return sums;
}

QueryPlanner::TermSums QueryPlanner::sum_without_building(const std::vector<Factor>& factors,
                                                          const NamedState& evidence) {
  std::vector<PoweredCircuit> powers;
  std::vector<std::string> factor_texts;
  std::vector<std::string> needs;
  std::string logarithm_text;
  QueryPlan::Step step{.operation = "sum",
                       .cost = factors.size() == 1 ? "linear" : "product of sizes",
                       .unit = "pairs"};
  if (factors.size() > 1) needs.emplace_back("compatible");
  for (const auto& [operand, exponent, log_weight] : factors) {
    powers.push_back({operand->circuit, exponent, log_weight});
    step.inputs.push_back(operand->step);
    if (!exponent.is_zero() || log_weight.is_zero())
      factor_texts.push_back(pow(operands_.to_formula(*operand), exponent).str());
    if (!exponent.is_one() || !log_weight.is_zero())
      needs.push_back(operand->name + " deterministic");
    if (log_weight.is_zero()) continue;
    logarithm_text +=
        fmt::format("{}{}log({})",
                    log_weight.sign() < 0    ? logarithm_text.empty() ? "-" : " - "
                    : logarithm_text.empty() ? ""
                                             : " + ",
                    abs(log_weight).is_one() ? "" : abs(log_weight).str() + " * ", operand->name);
  }
  if (!logarithm_text.empty()) factor_texts.push_back("(" + logarithm_text + ")");
  step.operation += fmt::format(" {}", fmt::join(factor_texts, " * "));
  step.requirements = fmt::format("{}", fmt::join(needs, ", "));

  const QueryOptions& options = operands_.options();
  const bool exact = options.arithmetic == Arithmetic::exact ||
                     (options.arithmetic == Arithmetic::automatic &&
                      (std::ranges::all_of(powers, is_small_circuit, &PoweredCircuit::circuit) ||
                       has_short_partial_sums(factors, evidence)));
  if (factors.size() > 1) operands_.require_compatible(*factors[0].operand, *factors[1].operand);
  const Stopwatch stopwatch;
  try {
    const ProductSum result = sum_product(std::move(powers), evidence, exact, options.timeout);
    if (result.has_distributed) log_distribution();
    step.size = result.step_count;
    operands_.record_step(std::move(step), stopwatch);
    return {result.mass, result.moment};
  } catch (const IncompatibilityError& conflict) {
    throw conflict.to_product_refusal();
  }
}

Number QueryPlanner::sum_operand(Operand& operand, const NamedState& evidence, ResultForm form) {
  const Circuit& circuit = operand.circuit;
  const Arithmetic arithmetic = operands_.options().arithmetic;
  if (is_small_circuit(circuit) || circuit.has_parameters() || arithmetic == Arithmetic::exact)
    form = ResultForm::fraction;
  if (const auto cached = partition_functions_.find({&operand, form});
      evidence.empty() && cached != partition_functions_.end())
    return cached->second;
  const Stopwatch stopwatch;
  if (!operand.marginals) operand.marginals.emplace(circuit, arithmetic);
  const Evidence state = make_evidence(evidence, circuit.variables());
  Number total = form == ResultForm::fraction ? (*operand.marginals)(state)
                                              : operand.marginals->enclose(state);
  // Force the lazy enclosure, so that its time is attributed to this step.
  if (!total.has_closed_form()) static_cast<void>(total.enclose(Number::min_computed_precision));
  const std::string evidence_text =
      evidence.empty() ? "" : " at " + to_string(state.to_named_values(circuit.variables()), 3);
  operands_.record_step({"sum " + operand.name + evidence_text,
                         {operand.step},
                         "decomposable",
                         "linear",
                         circuit.edge_count()},
                        stopwatch);
  if (evidence.empty()) partition_functions_.try_emplace({&operand, form}, total);
  return total;
}

}  // namespace tractate
