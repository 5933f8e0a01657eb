#include <tractate/circuits/calculus/query_planner.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tractate/circuits/operations/operations.hpp>
#include <tractate/circuits/properties/properties.hpp>

namespace tractate {

void QueryPlanner::record_step(const Formula& input, QueryPlan::Step step,
                               const Stopwatch& stopwatch) {
  const Operand& operand = operands_.get_operand(input);
  step.inputs = {operand.step};
  step.size = operand.circuit.edge_count();
  operands_.record_step(std::move(step), stopwatch);
}

Formula QueryPlanner::apply_operation(const Formula& formula, const std::string& name,
                                      const std::function<Circuit(const Circuit&)>& operation) {
  const Circuit source = build(formula);
  const std::size_t input = operands_.get_operand(formula).step;
  const Stopwatch stopwatch;
  return operands_.to_formula(
      operands_.add(operation(source), name, {name, {input}, "", "linear"}, stopwatch));
}

void QueryPlanner::clear() {
  partition_functions_.clear();
  compact_sums_.clear();
  uncovered_states_.clear();
  plan.conditions = {};
  operands_.clear();
}

Circuit QueryPlanner::build(const Formula& formula) {
  if (!formula.is_polynomial() && formula.kind() != Formula::Kind::support)
    static_cast<void>(expand_to_monomials(formula, {}));
  return operands_.get_operand(formula).circuit;
}

Formula QueryPlanner::expand(const Formula& formula) {
  static_cast<void>(build(formula));
  return operands_.to_formula(operands_.expand_operand(formula));
}

Formula QueryPlanner::marginalize(const Formula& formula, const std::vector<std::string>& removed) {
  if (const CompactPointer compact = find_compact_form(formula))
    return Formula(compact->marginalize(removed), "marginalize(" + formula.str() + ")");
  const bool nonnegative = is_nonnegative_by_construction(build(formula));
  const Operand& source = operands_.expand_operand(formula);
  const Variables& variables = source.circuit.variables();
  std::vector<Variable> removed_variables;
  std::vector<bool> is_kept(variables.size(), true);
  for (const std::string& name : removed)
    is_kept[removed_variables.emplace_back(variables.at(name))] = false;
  std::vector<std::string_view> names;
  for (Variable v = 0; v < variables.size() && names.size() < 4; ++v) {
    if (is_kept[v]) names.push_back(names.size() == 3 ? "..." : variables.name(v));
  }
  const std::string name = fmt::format("{} on {{{}}}", source.name, fmt::join(names, ", "));
  const Deadline step_deadline = deadline();
  const Circuit marginal = tractate::marginalize(source.circuit, removed_variables, step_deadline)
                               .with_facts({.nonnegative = nonnegative});
  Operand& result = operands_.add(marginal, name,
                                  {"marginalize " + name, {source.step}, "decomposable", "linear"},
                                  step_deadline);
  result.is_distribution = source.is_distribution;
  return operands_.to_formula(result);
}

Formula QueryPlanner::tabulate_if_smaller(const Formula& formula) {
  if (formula.has_compact_circuit()) return tabulate_compact(formula).value_or(formula);
  Operand& operand = operands_.expand_operand(formula);
  const std::optional<std::size_t> states = count_enumerable_states(operand.circuit);
  if (!operands_.options().enumerate || !states || *states > 256 ||
      10 * *states > operand.circuit.edge_count() || operands_.is_deterministic(operand))
    return formula;
  return operands_.to_formula(
      operands_.enumerate_operand(operand, Refusal("it is not deterministic")));
}

Formula QueryPlanner::nonnegative(const Formula& formula) {
  if (formula.has_compact_circuit()) {
    if (is_nonnegative_polynomial(formula)) return formula;
    // A circuit times its conjugate is recognized when the product is formed.
    if (const CompactPointer product = find_compact_form(formula);
        product && product->is_nonnegative())
      return Formula(product, formula.str());
  }
  static_cast<void>(build(formula));
  Operand& source = operands_.get_operand(formula);
  if (source.is_distribution && source.expanded == &source) return operands_.to_formula(source);
  if (!OperandCache::is_monotone(source)) {
    const Deadline step_deadline = deadline();
    require(check_nonnegative(source.circuit, step_deadline), "non-negative",
            "its values are probabilities");
    source.step = operands_.record_step({"check " + source.name + ": non-negative",
                                         {source.step},
                                         "",
                                         "linear, or Z3",
                                         source.circuit.edge_count()},
                                        step_deadline);
  } else if (source.circuit.has_parameters() && !is_nonnegative_by_construction(source.circuit)) {
    operands_.assume_weights(source, ">=");
  }
  Operand* result = &operands_.expand_operand(source);
  if (result->circuit.has_complex_constants()) {
    const Stopwatch stopwatch;
    result = &operands_.add(real_part(result->circuit), result->name,
                            {"re(" + result->name + ")", {result->step}, "", "linear"}, stopwatch);
  }
  Facts facts = result->circuit.facts();
  facts.nonnegative = !result->circuit.has_parameters();
  result->circuit = result->circuit.with_facts(facts);
  result->expanded = result;
  result->is_distribution = true;
  return operands_.to_formula(*result);
}

Number QueryPlanner::positive_sum(const Formula& formula, const NamedState& evidence,
                                  ResultForm form) {
  Number total = sum(formula, evidence, form);
  const std::optional<bool> nonzero = total.is_symbolic() ? true : total.differs_from_zero();
  if (!nonzero) throw Refusal("a probability cannot be distinguished from zero");
  plan.conditions.assume_nonzero(total);
  if (*nonzero) return total;
  if (evidence.empty() || sum(formula, {}, ResultForm::enclosure).differs_from_zero() == false)
    throw InputError("the circuit has mass 0, so it cannot be normalized");
  const Variables variables = formula.variables();
  throw InputError(
      fmt::format("the evidence {} is impossible: its probability is 0",
                  to_string(make_evidence(evidence, variables).to_named_values(variables))));
}

const Distribution& QueryPlanner::distribution(const Formula& formula) {
  Operand& operand = operands_.get_operand(nonnegative(formula));
  if (!operand.distribution)
    operand.distribution =
        std::make_unique<Distribution>(operand.circuit, operands_.options().arithmetic, deadline());
  return *operand.distribution;
}

}  // namespace tractate
