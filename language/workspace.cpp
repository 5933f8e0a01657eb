// The symbol table of a Workspace, and its conversions between terms, formulas and circuits.

#include <tractate/language/workspace.hpp>

#include <algorithm>

#include <fmt/format.h>

#include <tractate/language/lexer.hpp>
#include <tractate/pgc/generating_circuit.hpp>
#include <tractate/pgc/validity.hpp>

namespace tractate {

void Workspace::define(std::string_view name, const Value& value) {
  if (is_reserved(name))
    throw InputError(quote(name) + " has a fixed meaning, and cannot be defined");
  if (names_.find(name) != no_id) throw InputError(quote(name) + " is defined twice");
  if (builder.variables().find(name) != no_id)
    throw InputError(quote(name) + " is a variable, and cannot be defined");
  names_.add(name);
  const Term* term = std::get_if<Term>(&value);
  if (term != nullptr && !term->formula && !term->scope && !term->is_normalized) {
    definitions_.push_back(builder.add_scaled(term->node, term->factor));
  } else {
    definitions_.push_back(other_value_flag | static_cast<std::uint32_t>(other_values_.size()));
    other_values_.push_back(value);
  }
}

std::optional<Value> Workspace::find(std::string_view name) const {
  const std::uint32_t id = names_.find(name);
  if (id == no_id) {
    const auto parameter = bound_parameters_.find(name);
    if (parameter == bound_parameters_.end()) return std::nullopt;
    return is_fixed_parameter(name) ? fixed_parameters_.at(parameter->first)
                                    : Number::parameter(parameter->second);
  }
  const std::uint32_t entry = definitions_[id];
  return (entry & other_value_flag) != 0 ? other_values_[entry & ~other_value_flag] : Term{entry};
}

Variable Workspace::find_variable(std::string_view name) {
  if (const Variable v = builder.variables().find(name); v != no_id) return v;
  for (const Formula& bound : bound_circuits_) {
    const Variables& variables = bound.circuit_variables();
    if (variables.find(name) == no_id) continue;
    builder.inherit_order(variables);
    // All are declared, in their order. A predictor's may be known already, with other domains.
    for (Variable v = 0; v < variables.size(); ++v) {
      if (builder.variables().find(variables.name(v)) == no_id)
        builder.declare(variables.name(v), variables.domain(v));
    }
    return builder.variables().find(name);
  }
  return is_generating_variable(name) && names_.find(name) == no_id ? builder.declare(name) : no_id;
}

Variable Workspace::find_or_declare_variable(std::string_view name, const Domain& default_domain) {
  if (const Variable v = find_variable(name); v != no_id) return v;
  if (names_.find(name) != no_id)
    throw InputError(quote(name) + " is a definition, not a variable");
  return builder.declare(name, default_domain);
}

pgc::Process Workspace::require_model(const pgc::Process& model, bool needs_nonnegative) {
  using Exemption = pgc::Validity::Exemption;
  auto g = std::get<pgc::Process>(apply_validity_options(model, planner.options()));
  const pgc::Validity& validity = g->validity();
  QueryPlan& plan = planner.plan;
  if (needs_nonnegative && validity.nonnegative.outcome == Outcome::undecided &&
      validity.exemption != Exemption::assumed) {
    // As for a circuit, the result applies to the parameter values at which the model is valid.
    if (auto coefficients = pgc::find_validity_conditions(*g)) {
      plan.conditions.add_assumption({"the generating model", std::move(*coefficients), ">="});
      return pgc::assume_valid(g);
    }
  }
  if (auto remark = needs_nonnegative ? pgc::require_valid(*g) : pgc::require_multilinear(*g)) {
    plan.unproved = {std::move(*remark), {}};
    plan.depends_on_rounding |= validity.exemption == Exemption::rounding;
  }
  return g;
}

Term Workspace::to_term(Value value) {
  if (Term* term = std::get_if<Term>(&value)) return std::move(*term);
  if (const Number* number = std::get_if<Number>(&value)) return {builder.add_constant(*number)};
  if (const auto* g = std::get_if<pgc::Process>(&value)) {
    // The conversion clamps coefficients that only rounding has made negative.
    const bool is_rounded = (*g)->validity().exemption == pgc::Validity::Exemption::rounding;
    const pgc::Process model = require_model(*g, is_rounded);
    return {.formula = Formula(pgc::to_circuit(*model, planner.deadline()), "circuit(...)")};
  }
  throw InputError(fmt::format("expected a circuit or a number, not {}", describe_kind(value)));
}

pgc::Process Workspace::to_generating(Value value) {
  if (auto* g = std::get_if<pgc::Process>(&value)) return std::move(*g);
  const Circuit circuit = to_circuit(to_term(std::move(value)));
  return pgc::to_generating(circuit, planner.deadline());
}

Formula Workspace::to_formula(const Term& term, std::string name) {
  if (term.formula && term.factor.is_one()) return *term.formula;
  if (term.formula && !term.is_normalized) return Formula(term.factor) * *term.formula;
  if (name.empty())
    name = term.formula ? "normalize(" + term.formula->str() + ")"
                        : fmt::format("term{}", ++unnamed_term_count_);
  return Formula(to_circuit(term), std::move(name));
}

Circuit Workspace::to_circuit(Term term) {
  if (term.formula) {
    const Circuit circuit =
        planner.build(term.factor.is_one() ? *term.formula : Formula(term.factor) * *term.formula);
    Facts facts = circuit.facts();
    facts.nonnegative = facts.nonnegative || (term.is_normalized && !circuit.has_parameters());
    return circuit.with_facts(facts);
  }
  const Facts facts{.nonnegative = term.is_normalized && !builder.has_parameters()};
  const NodeId root = builder.add_scaled(term.node, term.factor);
  return builder.build(root, facts, [&](Variable v) {
    return term.scope && std::ranges::binary_search(term.scope->included, v);
  });
}

Object Workspace::to_object(Term term) {
  if (term.formula && term.formula->has_compact_circuit()) {
    if (LayeredPointer layered = std::dynamic_pointer_cast<const tensor::LayeredCircuit>(
            planner.find_compact_form(to_formula(term))))
      return layered;
  }
  return to_circuit(std::move(term));
}

std::shared_ptr<const Term::Scope> Workspace::declare_scope(const Circuit& circuit) {
  Term::Scope scope;
  const Variables& variables = circuit.variables();
  for (Variable v = 0; v < variables.size(); ++v)
    scope.included.push_back(builder.declare(variables.name(v), variables.domain(v)));
  std::ranges::sort(scope.included);
  return std::make_shared<const Term::Scope>(std::move(scope));
}

NodeId Workspace::materialize(Term& term) {
  if (!term.formula) return term.node;
  const Formula formula = *term.formula;
  auto entry = materialized_.find(formula.identity());
  if (entry == materialized_.end()) {
    Circuit circuit = planner.build(formula);
    if (circuit.facts().logical) circuit = planner.expand(formula).circuit();
    const Term copy{.node = builder.add_circuit(circuit), .scope = declare_scope(circuit)};
    entry = materialized_.try_emplace(formula.identity(), formula, copy).first;
  }
  term.merge_scope(entry->second.second);
  term.formula.reset();
  return term.node = entry->second.second.node;
}

void Workspace::include_variable(Term& term, Variable v) {
  if (term.formula && term.formula->variables().find(builder.variables().name(v)) != no_id) return;
  materialize(term);
  term.merge_scope({.scope = std::make_shared<const Term::Scope>(Term::Scope{{v}, {}})});
}

void Workspace::include_assigned_variables(Term& term, const Assignments& assignments) {
  if (!is_file) return;
  for (const auto& [name, value] : assignments) {
    if (const Variable v = find_variable(name); v != no_id) include_variable(term, v);
  }
}

Circuit Workspace::finish(const Term& term) {
  std::exchange(names_, {});
  definitions_ = std::vector<std::uint32_t>();
  const auto is_retained = [scope = term.scope](Variable v) {
    return !scope || !std::ranges::binary_search(scope->marginalized, v) ||
           std::ranges::binary_search(scope->included, v);
  };
  if (!term.formula && !term.is_normalized) {
    const NodeId root = builder.add_scaled(term.node, term.factor);
    return term.scope ? builder.build(root, {}, is_retained) : builder.finish(root);
  }
  const Circuit circuit = to_circuit(term);
  // A distribution is extended uniformly to the variables that only other definitions have.
  Number scale = 1;
  for (Variable v = 0; v < builder.variables().size() && term.is_normalized; ++v) {
    if (is_retained(v) && circuit.variables().find(builder.variables().name(v)) == no_id)
      scale = scale / builder.variables().domain(v).measure().value_or(1);
  }
  const auto circuit_scope = declare_scope(circuit);
  return builder.build(
      builder.add_scaled(builder.add_circuit(circuit), scale), circuit.facts(), [&](Variable v) {
        return is_retained(v) || std::ranges::binary_search(circuit_scope->included, v);
      });
}

}  // namespace tractate
