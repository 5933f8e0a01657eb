#pragma once

#include <map>

#include <tractate/circuits/builder.hpp>
#include <tractate/circuits/calculus/query_planner.hpp>
#include <tractate/language/values.hpp>

namespace tractate {

/// The state of evaluating one file or query: the symbol table, and one graph that holds the nodes
/// of all its circuits. workspace.cpp implements definitions and terms, and bindings.cpp operands
/// and parameters.
class Workspace {
 public:
  explicit Workspace(const QueryOptions& options) : planner(options) {}

  CircuitBuilder builder;
  QueryPlanner planner;
  /// Whether a file is evaluated, and not a query. A file builds its nodes eagerly, and its
  /// evidence may name any of its variables.
  bool is_file = false;
  /// Set once a result depends on the value of a real variable.
  bool is_density = false;
  /// Set if the enclosures of the two sides of a comparison could not be separated.
  bool has_unresolved_tie = false;

  /// The conditions on parameters that the current result depends on.
  [[nodiscard]] Conditions& conditions() { return planner.plan.conditions; }

  /// Adds `name` to the symbol table. Throws an InputError if it is reserved, defined or a
  /// variable.
  void define(std::string_view name, const Value& value);
  /// Returns the value of a definition or of an operand's parameter, or nullopt.
  [[nodiscard]] std::optional<Value> find(std::string_view name) const;
  /// Returns the variable `name` if it is declared or an operand has it, and otherwise `no_id`.
  Variable find_variable(std::string_view name);
  /// Like `find_variable`, but declares an unknown variable with `default_domain`.
  Variable find_or_declare_variable(std::string_view name, const Domain& default_domain);

  /// Defines `name` as an operand of the query, and makes its variables and parameters visible.
  void bind(std::string_view name, const Object& object);
  void bind(std::string_view name, const Number& number);
  /// Returns whether `formula` is a bound circuit.
  [[nodiscard]] bool is_bound(const Formula& formula) const;
  /// Returns whether `formula` or any of its subformulas is a bound circuit.
  [[nodiscard]] bool mentions_bound(const Formula& formula) const;
  /// Makes the variables of `g` visible to later expressions, and sets its validity timeout.
  void register_generating(const pgc::Process& g);
  [[nodiscard]] bool is_generating_variable(std::string_view name) const {
    return generating_variables_.find(name) != no_id;
  }
  /// Defines a parameter, and gives it the declared range in the operands that have it. Throws an
  /// InputError unless that is within an operand's range, since it may be valid only there.
  void declare_parameter(const Parameter& parameter);
  /// Substitutes `value` for a parameter, in the operands and in a later declaration.
  void fix_parameter(const std::string& name, const Number& value);
  [[nodiscard]] bool is_fixed_parameter(std::string_view name) const {
    return fixed_parameters_.contains(name);
  }

  /// Returns the model to query, and records in the plan what the result depends on. Throws a
  /// Refusal unless it is multilinear and, if `needs_nonnegative`, valid; see `pgc::require_valid`.
  [[nodiscard]] pgc::Process require_model(const pgc::Process& model, bool needs_nonnegative);
  /// Returns `value` as a term: a number is a constant circuit, and a generating model is
  /// converted. Throws an InputError for other kinds.
  [[nodiscard]] Term to_term(Value value);
  /// Returns `value` as a generating model, converting whatever `to_term` accepts.
  [[nodiscard]] pgc::Process to_generating(Value value);
  /// Returns `term`, with its factor, as a formula. Plans call it `name` if it has to be built.
  [[nodiscard]] Formula to_formula(const Term& term, std::string name = {});
  /// Returns `term` as a circuit on the variables that it mentions or includes.
  [[nodiscard]] Circuit to_circuit(Term term);
  /// Returns `term` as a layered circuit if it has that form, and otherwise `to_circuit(term)`.
  [[nodiscard]] Object to_object(Term term);
  /// Replaces the formula of `term` by a node of `builder`. Returns the node, without the factor.
  NodeId materialize(Term& term);
  /// Makes `term` a function of `v`.
  void include_variable(Term& term, Variable v);
  /// In a file, makes `term` a function of each known variable in `assignments`.
  void include_assigned_variables(Term& term, const Assignments& assignments);
  /// Returns `term` as the model of a file, on every variable that was not summed out of it. The
  /// workspace must not be used afterwards.
  [[nodiscard]] Circuit finish(const Term& term);

 private:
  /// Marks an entry of `definitions_` as an index into `other_values_`.
  static constexpr std::uint32_t other_value_flag = 1U << 31;

  void add_parameters(std::span<const Parameter> parameters);
  void substitute_in_operands(const std::string& parameter_name, const Number& value);
  /// Declares the variables of `circuit` in `builder`, and returns the scope that includes them.
  std::shared_ptr<const Term::Scope> declare_scope(const Circuit& circuit);

  NameTable names_;
  /// For each name, a node or a flagged index. It is compact because files name millions of nodes.
  std::vector<std::uint32_t> definitions_;
  std::vector<Value> other_values_;
  /// The scalar and layered circuits that are operands of the query. Each has its name.
  std::vector<Formula> bound_circuits_;
  /// The names of the bound numbers, matrices and generating models.
  std::vector<std::string> other_bound_names_;
  std::map<std::string, Parameter, std::less<>> bound_parameters_;
  /// The parameters of each operand. One name may occur with several ranges.
  std::vector<Parameter> bound_ranges_;
  Substitution fixed_parameters_;
  NameTable generating_variables_;
  /// The results of `materialize`, by the identity of the formula, which the entry keeps alive.
  std::map<const void*, std::pair<Formula, Term>> materialized_;
  std::size_t unnamed_term_count_ = 0;
};

}  // namespace tractate
