#include <tractate/circuits/calculus/operand_cache.hpp>

#include <fmt/format.h>

#include <tractate/base/progress.hpp>
#include <tractate/circuits/builder.hpp>
#include <tractate/circuits/operations/operations.hpp>
#include <tractate/circuits/operations/product_traversal.hpp>
#include <tractate/circuits/properties/properties.hpp>

namespace tractate {

std::size_t OperandCache::record_step(QueryPlan::Step step, const Stopwatch& stopwatch) {
  step.seconds = stopwatch.elapsed_seconds();
  plan_.steps.push_back(std::move(step));
  return plan_.steps.size() - 1;
}

Operand& OperandCache::add(Circuit circuit, std::string name, QueryPlan::Step step,
                           const Stopwatch& stopwatch) {
  step.size = circuit.edge_count();
  const std::size_t step_index = record_step(std::move(step), stopwatch);
  return *operands_.emplace_back(
      std::make_unique<Operand>(Operand{std::move(circuit), std::move(name), step_index}));
}

Formula OperandCache::to_formula(Operand& operand) {
  const auto existing = std::ranges::find_if(operand_by_formula_, [&](const auto& entry) {
    return entry.second.second == &operand && entry.second.first.kind() == Formula::Kind::circuit &&
           !entry.second.first.compact();
  });
  if (existing != operand_by_formula_.end()) return existing->second.first;
  Formula formula(operand.circuit, operand.name);
  operand_by_formula_.try_emplace(formula.identity(), formula, &operand);
  return formula;
}

Operand& OperandCache::get_operand(const Formula& formula) {
  if (const auto entry = operand_by_formula_.find(formula.identity());
      entry != operand_by_formula_.end()) {
    Operand& cached = *entry->second.second;
    if (cached.assumption) plan_.conditions.add_assumption(*cached.assumption);
    return cached;
  }
  Operand& operand = build(formula);
  operand_by_formula_.try_emplace(formula.identity(), formula, &operand);
  return operand;
}

Operand& OperandCache::build(const Formula& formula) {
  const std::string name = formula.str();
  switch (formula.kind()) {
    case Formula::Kind::circuit:
      return formula.compact() ? unfold(formula)
                               : add(formula.circuit(), name, {name}, Stopwatch());
    case Formula::Kind::power:
      return formula.number().rational()->is_integer() && formula.number().sign() > 0
                 ? build_natural_power(formula)
                 : build_power(expand_operand(formula.operands()[0]), *formula.number().rational());
    case Formula::Kind::exp:
      return build_exponential(formula);
    case Formula::Kind::sigmoid:
    case Formula::Kind::step:
      return build_activation(formula);
    case Formula::Kind::log: {
      Operand& base = make_deterministic(
          expand_operand(formula.operands()[0]), true,
          "summing a logarithm is #P-hard without determinism (Vergari et al. 2021)");
      const Deadline step_deadline = deadline();
      return add(logarithm(base.circuit, step_deadline), name,
                 {name, {base.step}, "deterministic, monotone", "linear"}, step_deadline);
    }
    case Formula::Kind::support: {
      Operand* base = &get_operand(formula.operands()[0]);
      if (!is_monotone(*base))
        base = &make_deterministic(
            expand_operand(*base), false,
            "the terms of a signed circuit can cancel, so its structure does not "
            "determine its support");
      const Deadline step_deadline = deadline();
      return add(support(base->circuit, step_deadline), name,
                 {name, {base->step}, "monotone or deterministic", "linear"}, step_deadline);
    }
    default:
      return build_sum_or_product(formula);
  }
}

Operand& OperandCache::unfold(const Formula& formula) {
  const Deadline step_deadline = deadline();
  Circuit circuit = formula.circuit(step_deadline);
  if (formula.is_real() && circuit.has_complex_constants()) circuit = real_part(circuit);
  const bool is_nonnegative = formula.compact()->is_nonnegative();
  Operand& operand = add(circuit.with_facts({.nonnegative = is_nonnegative}), formula.str(),
                         {"unfold " + formula.str(), {}, "", "linear"}, step_deadline);
  operand.is_distribution = is_nonnegative;
  return operand;
}

/// Builds a constant, a sum or a product.
Operand& OperandCache::build_sum_or_product(const Formula& formula) {
  const bool is_sum = formula.kind() == Formula::Kind::sum;
  Number constant = formula.kind() == Formula::Kind::constant ? formula.number() : is_sum ? 0 : 1;
  std::vector<Operand*> circuit_operands;
  for (const Formula& operand : formula.operands()) {
    if (operand.kind() != Formula::Kind::constant) {
      circuit_operands.push_back(&make_arithmetic(get_operand(operand)));
    } else {
      constant = is_sum ? constant + operand.number() : constant * operand.number();
    }
  }
  for (std::size_t i = 1; i < circuit_operands.size() && !is_sum; ++i)
    require_compatible(*circuit_operands[0], *circuit_operands[i]);
  const Stopwatch stopwatch;
  CircuitBuilder builder;
  QueryPlan::Step step{.operation = formula.str(), .cost = "linear"};
  Facts facts{.deterministic = !is_sum, .nonnegative = constant.sign() >= 0};
  std::map<const Operand*, NodeId> copies;
  std::vector<NodeId> nodes;
  for (const Operand* input : circuit_operands) {
    if (!copies.contains(input)) {
      copies[input] = builder.add_circuit(input->circuit);
      step.inputs.push_back(input->step);
    }
    nodes.push_back(copies[input]);
    facts.deterministic = facts.deterministic && input->circuit.facts().deterministic;
    facts.nonnegative = facts.nonnegative && input->circuit.facts().nonnegative;
  }
  std::vector<WeightedInput> inputs(nodes.size());
  std::ranges::transform(nodes, inputs.begin(), [](NodeId node) { return WeightedInput{node}; });
  if (is_sum && !constant.is_zero())
    inputs.push_back({builder.add_product({}), builder.intern(constant)});
  const NodeId root =
      is_sum
          ? builder.add_sum(inputs)
          : builder.add_scaled(nodes.size() == 1 ? nodes[0] : builder.add_product(nodes), constant);
  return add(builder.build(root, facts), formula.str(), step, stopwatch);
}

/// Builds a power with a positive integer exponent. A square remains a product node, since its
/// non-negativity is recognized from that form.
Operand& OperandCache::build_natural_power(const Formula& formula) {
  Operand& base = make_arithmetic(get_operand(formula.operands()[0]));
  const Rational& exponent = *formula.number().rational();
  if (exponent > 2 && !base.circuit.variables().has_real_variable() &&
      is_deterministic(expand_operand(base)))
    return build_power(expand_operand(base), exponent);
  require_compatible(base, base);
  const Stopwatch stopwatch;
  CircuitBuilder builder;
  const NodeId root =
      builder.add_power(builder.add_circuit(base.circuit), exponent.to_long().value());
  return add(builder.build(root, base.circuit.facts()), formula.str(),
             {formula.str(), {base.step}, "", "linear"}, stopwatch);
}

Operand& OperandCache::build_exponential(const Formula& formula) {
  Operand& base = expand_operand(formula.operands()[0]);
  const std::string name = formula.str();
  const Deadline step_deadline = deadline();
  try {
    return add(exponential(base.circuit, step_deadline), name,
               {name, {base.step}, "a sum of univariate functions", "linear"}, step_deadline);
  } catch (const Refusal& cause) {
    require_enumerable(base, cause);
    return add(tabulate(base.circuit, [](const Number& x) { return exp(x); }), name,
               {"enumerate " + name, {base.step}, "enumerable state space", "states × edges"},
               step_deadline);
  }
}

Operand& OperandCache::build_activation(const Formula& formula) {
  const Operand& base = make_arithmetic(get_operand(formula.operands()[0]));
  const Stopwatch stopwatch;
  CircuitBuilder builder;
  const NodeId root = builder.add_circuit(base.circuit);
  const Operand mentioned{builder.build(root, {}, [](Variable) { return false; }), base.name};
  const std::string name = formula.str();
  require_enumerable(
      mentioned,
      Refusal(fmt::format(
          "{} has no tractable circuit, and its circuit can be enumerated only on at most 2^18 "
          "discrete states{}. A probability or an expectation also works if the whole integrand is "
          "piecewise constant in each unobserved real variable, with rational weights",
          name, options_.enumerate ? "" : ", with enumeration on")));
  const Circuit table =
      tabulate(mentioned.circuit, [&](const Number& x) { return apply_activation(formula, x); });
  return add(rebind_variables(table, base.circuit.variables()), name,
             {"enumerate " + name, {base.step}, "enumerable state space", "states × edges"},
             stopwatch);
}

Operand& OperandCache::make_arithmetic(Operand& operand) {
  return operand.circuit.facts().logical ? expand_operand(operand) : operand;
}

Operand& OperandCache::expand_operand(Operand& operand) {
  if (operand.expanded) return *operand.expanded;
  const bool logical = operand.circuit.facts().logical;
  if (!logical && check_decomposable(operand.circuit).holds())
    return *(operand.expanded = &operand);
  const Deadline step_deadline = deadline();
  try {
    const QueryPlan::Step step{(logical ? "arithmetize " : "expand ") + operand.name,
                               {operand.step},
                               logical ? "deterministic" : "compatible factors",
                               logical ? "linear" : "product of sizes"};
    operand.expanded =
        &add(expand(operand.circuit, step_deadline), operand.name, step, step_deadline);
  } catch (const Refusal& cause) {
    operand.expanded = &enumerate_operand(operand, cause);
  }
  return *(operand.expanded->expanded = operand.expanded);
}

bool OperandCache::is_deterministic(Operand& operand) {
  if (!operand.deterministic) {
    const Deadline step_deadline = deadline();
    const bool is_known = operand.circuit.facts().deterministic;
    operand.deterministic = check_deterministic(operand.circuit, step_deadline);
    const bool holds = operand.deterministic->holds();
    if (!is_known) {
      operand.step =
          record_step({fmt::format("check {}: {}deterministic", operand.name, holds ? "" : "not "),
                       {operand.step},
                       "",
                       "quadratic, or Z3",
                       operand.circuit.edge_count()},
                      step_deadline);
    }
    Facts facts = operand.circuit.facts();
    facts.deterministic = holds;
    operand.circuit = operand.circuit.with_facts(facts);
  }
  return operand.deterministic->holds();
}

bool OperandCache::is_monotone(Operand& operand) {
  if (!operand.monotone) operand.monotone = has_positive_weights(operand.circuit);
  return *operand.monotone;
}

void OperandCache::assume_weights(Operand& operand, std::string_view relation,
                                  bool affects_formula) {
  const WeightAssumption assumption{
      operand.name, {std::from_range, operand.circuit.constants()}, relation, affects_formula};
  if (!affects_formula) operand.assumption = assumption;
  plan_.conditions.add_assumption(assumption);
}

Operand& OperandCache::make_deterministic(Operand& operand, bool needs_monotone,
                                          std::string_view reason) {
  const auto require_properties = [&](Operand& candidate) {
    if (!is_deterministic(candidate))
      require(*candidate.deterministic, "deterministic", reason, candidate.name);
    if (needs_monotone && !is_monotone(candidate))
      require(check_monotone(candidate.circuit), "monotone",
              "a logarithm or a fractional power is taken of each weight", candidate.name);
  };
  Operand* result = &operand;
  try {
    require_properties(operand);
  } catch (const Refusal& cause) {
    require_properties(*(result = &enumerate_operand(operand, cause)));
  }
  return *result;
}

Operand& OperandCache::build_power(Operand& operand, const Rational& exponent) {
  if (exponent.is_one()) return operand;
  const bool is_integer = exponent.is_integer();
  Operand& base =
      make_deterministic(operand, !is_integer,
                         "summing a power with a non-natural exponent is #P-hard without "
                         "determinism (Vergari et al. 2021)");
  const std::string name = pow(to_formula(base), exponent).str();
  const Deadline step_deadline = deadline();
  return add(
      tractate::power(base.circuit, exponent, step_deadline), name,
      {name, {base.step}, is_integer ? "deterministic" : "deterministic, monotone", "linear"},
      step_deadline);
}

Operand& OperandCache::build_product(Operand& a, Operand& b) {
  require_compatible(a, b);
  const Deadline step_deadline = deadline();
  const std::string name = a.name + " * " + b.name;
  return add(multiply(a.circuit, b.circuit, step_deadline), name,
             {name, {a.step, b.step}, "compatible", "product of sizes"}, step_deadline);
}

std::vector<Operand*> OperandCache::smooth_on_shared_vtree(std::span<Operand* const> operands) {
  const Deadline step_deadline = deadline();
  Circuit combined = operands[0]->circuit;
  for (const Operand* operand : operands.subspan(1))
    combined = tractate::add(combined, operand->circuit);
  if (check_smooth(combined).holds()) return {};
  const VtreeSearch shared = find_vtree(combined, step_deadline);
  if (!shared.verdict.holds()) return {};
  std::vector<Operand*> smoothed;
  for (const Operand* operand : operands) {
    smoothed.push_back(
        &add(smooth(rebind_variables(operand->circuit, combined.variables()), shared.vtree),
             operand->name,
             {"smooth " + operand->name, {operand->step}, "a shared vtree", "edges × variables"},
             step_deadline));
  }
  return smoothed;
}

void OperandCache::require_compatible(const Operand& a, const Operand& b) const {
  if (options_.enumerate || !check_decomposable(a.circuit).holds() ||
      !check_decomposable(b.circuit).holds())
    return;
  const Verdict verdict = check_compatible(a.circuit, b.circuit, deadline());
  if (verdict.outcome == Outcome::refuted)
    throw IncompatibilityError(verdict.reason, verdict.witness).to_product_refusal();
}

void OperandCache::require_enumerable(const Operand& operand, const Refusal& cause) {
  const std::optional<std::size_t> states =
      options_.enumerate ? count_enumerable_states(operand.circuit) : std::nullopt;
  if (!states) throw Refusal(cause.what(), cause.witness());
  const std::string_view reason = cause.what();
  note(fmt::format("the {} states of {} were enumerated, since {}", *states, operand.name,
                   reason.substr(0, reason.find(':'))));
  plan_.enumerated = true;
}

Operand& OperandCache::enumerate_operand(Operand& operand, const Refusal& cause) {
  if (operand.table) return *operand.table;
  require_enumerable(operand, cause);
  const Stopwatch stopwatch;
  Operand& enumerated =
      add(tabulate(operand.circuit), operand.name,
          {"enumerate " + operand.name, {operand.step}, "enumerable state space", "states × edges"},
          stopwatch);
  return *(operand.table = enumerated.table = enumerated.expanded = &enumerated);
}

}  // namespace tractate
