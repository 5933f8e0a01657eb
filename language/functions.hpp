#pragma once

// The table of the language's functions. A function reads its arguments from an ArgumentReader, so
// one implementation serves both parsed text and `evaluate_call`.

#include <tractate/language/workspace.hpp>

namespace tractate {

/// The arguments of one call, which the function reads from left to right. Each method throws an
/// InputError if the next argument is missing or has another type; `role` names it in the message.
class ArgumentReader {
 public:
  explicit ArgumentReader(Workspace& call_workspace)
      : workspace(call_workspace), planner(call_workspace.planner) {}
  ArgumentReader(const ArgumentReader&) = delete;
  ArgumentReader& operator=(const ArgumentReader&) = delete;
  virtual ~ArgumentReader() = default;

  Workspace& workspace;
  QueryPlanner& planner;
  /// The table whose rows are added in turn to the evidence of this call, or null.
  const Table* evidence_rows = nullptr;

  /// Returns whether another argument follows, apart from the evidence.
  [[nodiscard]] virtual bool has_next() const = 0;
  /// Returns whether the next argument is a list such as `[1, 2]`.
  [[nodiscard]] virtual bool is_list_next() const = 0;

  virtual Value read_value() = 0;
  /// Reads the name of a variable.
  virtual std::string read_name(std::string_view role) = 0;
  /// Reads the `x0=` of a keyword argument and returns the name. The next argument is its value.
  virtual std::string read_keyword() = 0;
  /// Reads `{x0, x1}` or one name. In the last argument, several names need no braces.
  virtual std::vector<std::string> read_names(bool is_last) = 0;
  /// Reads `[1, 2]`.
  virtual std::vector<Number> read_list(std::string_view role) = 0;
  /// Reads `{x0=1, x1=2}` if that is next, and otherwise returns nullopt.
  virtual std::optional<Assignments> read_point() = 0;
  /// Reads the remaining arguments as an event, such as `x0=1, x1 > 2`. There may be none.
  virtual EventText read_event() = 0;
  /// Reads the event after a `|`, which may be absent.
  virtual EventText read_evidence() = 0;

  Term read_term() { return workspace.to_term(read_value()); }
  Formula read_formula() { return workspace.to_formula(read_term()); }
  Circuit read_circuit() { return workspace.to_circuit(read_term()); }
  pgc::Process read_generating() { return workspace.to_generating(read_value()); }
  Number read_number(std::string_view role) { return as_number(read_value(), role); }
  Rational read_rational(std::string_view role) { return as_rational(read_value(), role); }
  MatrixPointer read_matrix() { return as_matrix(read_value()); }
  /// Reads an integer from `min` to `max`.
  long read_integer(std::string_view role, long min, long max);
  /// Reads an event after either a `|` or a comma.
  EventText read_condition() { return has_next() ? read_event() : read_evidence(); }
};

using Function = Value (*)(ArgumentReader&);
using FunctionTable = std::map<std::string_view, Function>;

/// Returns all functions by name. It is the union of the tables below and the operations.
[[nodiscard]] const FunctionTable& get_functions();
[[nodiscard]] FunctionTable make_leaf_functions();
[[nodiscard]] FunctionTable make_query_functions();
[[nodiscard]] FunctionTable make_expectation_functions();
[[nodiscard]] FunctionTable make_robustness_functions();
[[nodiscard]] FunctionTable make_reduction_functions();
[[nodiscard]] FunctionTable make_generating_functions();

/// Throws an InputError unless the function called `function` accepts a table of evidence.
void require_row_query(std::string_view function);

/// Reads the first argument, and calls `OnGenerating` if it is a generating model and otherwise
/// `OnCircuit`.
template <Value (*OnCircuit)(ArgumentReader&, Term),
          Value (*OnGenerating)(ArgumentReader&, const pgc::Process&)>
Value dispatch_on_kind(ArgumentReader& arguments) {
  Value model = arguments.read_value();
  if (const auto* g = std::get_if<pgc::Process>(&model)) return OnGenerating(arguments, *g);
  return OnCircuit(arguments, arguments.workspace.to_term(std::move(model)));
}

}  // namespace tractate
