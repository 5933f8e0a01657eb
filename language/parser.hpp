#pragma once

#include <tractate/language/lexer.hpp>
#include <tractate/language/workspace.hpp>

namespace tractate {

/// A recursive-descent parser that evaluates each expression as it reads it. It builds no syntax
/// tree, so a file takes no memory beyond its circuit. Syntax errors throw an InputError.
class Parser {
 public:
  Parser(InputFile& file, Workspace& target) : lexer(file), workspace(target) {}

  Lexer lexer;
  Workspace& workspace;
  /// The directory that paths in the text are relative to.
  std::string directory;
  /// The binary variables of "variable" statements.
  std::vector<std::string> declared_binary_variables;
  std::vector<Parameter> declared_parameters;
  /// The conditions of each definition in a query, which apply only where its name is used.
  std::map<std::string, Conditions> conditions_by_name;
  /// The table of evidence that the next call takes, or null.
  const Table* evidence_rows = nullptr;

  /// Parses an expression, or a comparison of two.
  Value parse_comparison();
  Value parse_expression();
  /// Parses an expression whose conditions go into `conditions`, and not into the plan.
  Value parse_expression(Conditions& conditions);
  /// Adds `conditions` to the plan, except those that it has already.
  void assume(const Conditions& conditions);

  // `role` names the value in the error message for an expression of another kind.
  Number parse_number(std::string_view role) { return as_number(parse_expression(), role); }
  Rational parse_rational(std::string_view role) { return as_rational(parse_expression(), role); }

  /// Parses "[a, b]", with at least one element, and returns the results of `parse_element`.
  template <class ParseElement>
  auto parse_list(ParseElement parse_element) {
    std::vector<decltype(parse_element())> elements;
    lexer.expect("[");
    do elements.push_back(parse_element());
    while (lexer.accept(","));
    lexer.expect("]");
    return elements;
  }
  std::vector<Number> parse_number_list(std::string_view role) {
    return parse_list([&] { return parse_number(role); });
  }
  /// Parses one or more comma-separated assignments such as "x0=1".
  Assignments parse_assignments();
  /// Parses the value of a variable: a state label or a rational expression.
  StateText parse_state();

 private:
  Value parse_product();
  Value parse_signed_power();
  Value parse_atom();
  Value parse_call(const Token& name_token);
  Value resolve_name(const Token& token);

  int depth_ = 0;
};

/// Returns whether `token` is one of = == != < <= > >=.
[[nodiscard]] bool is_relation(const Token& token);

// The special forms: functions whose arguments have their own syntax. Each parses the text between
// its parentheses.

/// `piece(x, lower, upper, [coefficients], mean, variance)`, where the last two are optional.
[[nodiscard]] Value parse_piece(Parser& parser);
/// `born([core, ...])`, where a core is a list of matrices.
[[nodiscard]] Value parse_born_machine(Parser& parser);
/// `diff(e, t, ...)`.
[[nodiscard]] Value parse_derivative(Parser& parser);
/// `substitute(e, t=1/2, ...)`. Throws an InputError if a value is outside its parameter's range or
/// leaves `e` undefined, and a Refusal if it violates an assumption under which `e` was computed.
[[nodiscard]] Value parse_substitution(Parser& parser);

/// Parses one or more comma-separated constraints, such as "x0=1, 2 <= y < 5, d in {a, b}, f > 0".
[[nodiscard]] EventText parse_event(Parser& parser);
/// Parses an indicator such as `[x0=1]`, `[0 <= x < 1]` or `[f > 0]`, after its opening bracket.
[[nodiscard]] Value parse_indicator(Parser& parser);
/// Returns the leaf whose value is the numeric value of `v`.
[[nodiscard]] Value make_variable_leaf(Workspace& workspace, Variable v);

}  // namespace tractate
