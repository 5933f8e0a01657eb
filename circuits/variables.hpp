#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tractate/algebra/polynomial.hpp>
#include <tractate/base/name_table.hpp>
#include <tractate/base/schema/schema.hpp>
#include <tractate/base/verdict.hpp>
#include <tractate/base/vtree.hpp>

namespace tractate {

/// The state of a variable that evidence does not observe.
inline constexpr State unobserved = -1;

/// A variable's domain: the states 0 to `state_count` - 1, or the closed real interval `range`.
struct Domain {
  static constexpr State max_state_count = 1 << 20;

  State state_count = 2;  ///< 0 for a real variable.
  Interval range{};
  /// It is null if the states have no labels.
  std::shared_ptr<const StateLabels> labels{};

  /// Returns a domain of unlabelled states. Throws an InputError unless their count is from 1 to
  /// 2^20.
  [[nodiscard]] static Domain discrete(long count);
  /// Returns a domain with one state for each of `names`. Throws an InputError if a name repeats.
  [[nodiscard]] static Domain from_labels(std::span<const std::string> names);
  [[nodiscard]] static Domain real(Interval range = {}) { return {0, std::move(range)}; }

  [[nodiscard]] bool is_real() const { return state_count == 0; }
  [[nodiscard]] bool contains(const Rational& value) const;
  /// Returns the state count or the interval's length, or nullopt if the interval is unbounded.
  [[nodiscard]] std::optional<Rational> measure() const;
  /// Returns the domain in the syntax of a declaration: "0..1", "{yes, no}", "real" or "[0, 1]".
  [[nodiscard]] std::string str() const;

  /// Returns the label of the state `value`, or the number itself if the domain has no labels.
  [[nodiscard]] std::string format_value(const Rational& value) const;
  /// Returns each state's label if all are integers, and otherwise its index.
  [[nodiscard]] std::vector<long> values() const;
  [[nodiscard]] StateSpace to_state_space() const { return {state_count, labels}; }

  /// States without labels match labelled ones whose indices cannot be mistaken for labels.
  friend bool operator==(const Domain& a, const Domain& b);
};

/// An ordered set of named variables with their domains.
class Variables {
 public:
  static constexpr Variable max_count = 1U << 24;

  /// Returns `count` binary variables named x0, x1, and so on.
  [[nodiscard]] static Variables binary(Variable count);

  [[nodiscard]] Variable size() const { return names_.size(); }
  [[nodiscard]] std::string_view name(Variable v) const { return names_[v]; }
  [[nodiscard]] const NameTable& names() const { return names_; }
  /// Returns the variable called `name`, or `no_id` if there is none.
  [[nodiscard]] Variable find(std::string_view name) const { return names_.find(name); }
  /// Returns the variable called `variable_name`. Throws an InputError if there is none.
  [[nodiscard]] Variable at(std::string_view variable_name) const;

  /// Returns the state count of `v`, which is 0 for a real variable.
  [[nodiscard]] State state_count(Variable v) const { return states_[v]; }
  [[nodiscard]] bool is_real(Variable v) const { return states_[v] == 0; }
  [[nodiscard]] bool has_real_variable() const { return !ranges_.empty(); }
  /// Returns the number of complete assignments, or infinity if a variable is real.
  [[nodiscard]] double count_joint_states() const;
  [[nodiscard]] Domain domain(Variable v) const;
  /// Returns the labels of `v` if they are all integers, and otherwise an empty span.
  [[nodiscard]] std::span<const long> get_integer_labels(Variable v) const;
  /// Returns the number that each state of `v` is in arithmetic: its label, if all are numbers or
  /// booleans, or else its index.
  /// Throws an InputError if an index could be mistaken for a label.
  [[nodiscard]] std::vector<Rational> get_numeric_values(Variable v) const;
  /// Returns the state of `v` that `cell` means. Throws an InputError if there is none.
  [[nodiscard]] State resolve_state(Variable v, const Cell& cell) const;
  [[nodiscard]] State resolve_label(Variable v, std::string_view label) const {
    return resolve_state(v, Cell::from_string(label));
  }
  /// Returns the schema by which table columns are matched.
  [[nodiscard]] Schema to_schema() const;

  /// Returns the variable called `name`, and adds it if it is new. Throws an InputError if it
  /// exists with a different domain.
  Variable declare(std::string_view name, const Domain& new_domain);
  /// Sets the state count of the discrete variable `v`.
  void set_state_count(Variable v, State count) {
    states_[v] = Domain::discrete(count).state_count;
  }

  /// Returns whether every name has the form x7.
  [[nodiscard]] bool has_numbered_names() const { return tractate::has_only_default_names(names_); }

  /// Returns whether a circuit keeps these variables in their declared order even if all are named
  /// like x7. Otherwise such variables are sorted by their numbers.
  [[nodiscard]] bool has_fixed_order() const { return has_fixed_order_; }
  void fix_order() { has_fixed_order_ = true; }

 private:
  NameTable names_;
  std::vector<State> states_;
  std::map<Variable, Interval> ranges_;
  std::map<Variable, std::shared_ptr<const StateLabels>> labels_;
  bool has_fixed_order_ = false;
};

/// A partial assignment of values to the variables of a model.
class Evidence {
 public:
  /// Creates evidence that observes no variable.
  explicit Evidence(const Variables& variables) : states_(variables.size(), unobserved) {}
  /// Observes `values` by variable name. Throws an InputError for an unknown name or a value
  /// outside the domain.
  Evidence(const Variables& variables,
           std::initializer_list<std::pair<std::string_view, Rational>> values);

  /// Sets the value of `v`. Throws an InputError if `observed` is outside its domain.
  void observe(const Variables& variables, Variable v, const Rational& observed);
  /// Sets the state of `v` without a range check. `unobserved` removes the observation.
  void set_state(Variable v, State state) { states_[v] = state; }

  [[nodiscard]] bool is_observed(Variable v) const { return states_[v] != unobserved; }
  [[nodiscard]] State state(Variable v) const { return states_[v]; }
  /// Returns the state of each variable. An observed real variable has the state 0.
  [[nodiscard]] std::span<const State> states() const { return states_; }
  /// Returns the value of the observed variable `v`, which may be discrete or real.
  [[nodiscard]] Rational value(Variable v) const;
  [[nodiscard]] bool has_real_value() const { return !reals_.empty(); }

  /// Returns the names and labels of the observations, for witnesses and messages.
  [[nodiscard]] Witness::NamedValues to_named_values(const Variables& variables) const;

 private:
  std::vector<State> states_;
  std::map<Variable, Rational> reals_;
};

/// A partial assignment by variable name, which can be applied to several circuits.
using NamedState = std::vector<std::pair<std::string, Rational>>;
/// Returns the evidence that `state` gives on `variables`, ignoring other names. Throws an
/// InputError for a value outside its domain.
[[nodiscard]] Evidence make_evidence(const NamedState& state, const Variables& variables);

/// Returns the union of the observations of `first` and `second`, or nullopt if they conflict.
[[nodiscard]] std::optional<Evidence> merge_evidence(const Variables& variables, Evidence first,
                                                     const Evidence& second);

}  // namespace tractate
