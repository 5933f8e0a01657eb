#pragma once

// The values that expressions of the language evaluate to.

#include <tractate/language/language.hpp>

namespace tractate {

/// A circuit-valued expression: `factor` times either a node of the workspace's builder, or a
/// formula that is built only if its nodes are needed.
struct Term {
  /// The differences between the variables of a term and those that its leaves mention. Both lists
  /// are sorted.
  struct Scope {
    /// The variables that the term is a function of, even if no leaf mentions them.
    std::vector<Variable> included;
    /// The variables that were summed out.
    std::vector<Variable> marginalized;
  };

  NodeId node = no_id;
  Number factor = 1;
  std::optional<Formula> formula{};
  std::shared_ptr<const Scope> scope{};
  /// Whether the term is the direct result of `normalize` or `condition`.
  bool is_normalized = false;

  /// Adds the scope of `operand` to that of this term.
  void merge_scope(const Term& operand);
  /// Returns the term for `result`, a function of this term, with the same scope.
  [[nodiscard]] Term with_formula(Formula result) const {
    return {.formula = std::move(result), .scope = scope};
  }
};

using Value =
    std::variant<Number, Term, Verdict, std::shared_ptr<const NamedMap>, pgc::Process,
                 MatrixPointer, NamedNumbers, std::shared_ptr<const Perturbation>, RowNumbers>;

/// Returns the kind of `value` for an error message, such as "a circuit".
[[nodiscard]] std::string_view describe_kind(const Value& value);

// These throw an InputError for a value of another kind. `role` names the value in the message.
[[nodiscard]] Number as_number(const Value& value, std::string_view role);
[[nodiscard]] Rational as_rational(const Value& value, std::string_view role);
[[nodiscard]] MatrixPointer as_matrix(const Value& value);

}  // namespace tractate
