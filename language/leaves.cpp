// The leaves of the language. A leaf on a new variable declares it with the domain that it implies.

#include <fmt/format.h>

#include <tractate/algebra/decimal.hpp>
#include <tractate/language/functions.hpp>
#include <tractate/language/parser.hpp>

namespace tractate {
namespace {

Number read_probability(ArgumentReader& arguments) {
  Number p = arguments.read_number("a probability");
  if (!p.is_real() || p.sign() == -1 || (1 - p).sign() == -1) {
    throw InputError("a probability must be between 0 and 1, not " + format_short(p) +
                     "; a table takes any values");
  }
  return p;
}

/// Returns the variable `name`. Throws an InputError if it is known with another number of states.
Variable declare_discrete_variable(Workspace& workspace, const std::string& name,
                                   long state_count) {
  const Variable v = workspace.find_or_declare_variable(name, Domain::discrete(state_count));
  if (workspace.builder.variables().state_count(v) == state_count) return v;
  return workspace.builder.declare(name, Domain::discrete(state_count));
}

/// Returns the leaf for `piece`. On a discrete variable, that is the table of its values.
Value make_piece_leaf(Workspace& workspace, Variable v, Piece piece) {
  CircuitBuilder& builder = workspace.builder;
  if (builder.variables().is_real(v)) return Term{builder.add_piece(v, std::move(piece))};
  if (piece.gaussian)
    throw InputError(fmt::format("a Gaussian needs a real variable, but {} is discrete",
                                 builder.variables().name(v)));
  std::vector<Number> values;
  for (const Rational& x : builder.variables().get_numeric_values(v)) values.push_back(piece(x));
  return Term{builder.add_table(v, values)};
}

Value make_piece_leaf(Workspace& workspace, const std::string& name, Piece piece) {
  return make_piece_leaf(workspace, workspace.find_or_declare_variable(name, Domain::real()),
                         std::move(piece));
}

Value evaluate_table(ArgumentReader& arguments) {
  const std::string name = arguments.read_name("a variable");
  std::vector<Number> values;
  do values.push_back(arguments.read_number("an entry of a table"));
  while (arguments.has_next());
  const Variable v =
      arguments.workspace.find_or_declare_variable(name, Domain::discrete(std::ssize(values)));
  return Term{arguments.workspace.builder.add_table(v, values)};
}

Value evaluate_bernoulli(ArgumentReader& arguments) {
  const Variable v =
      declare_discrete_variable(arguments.workspace, arguments.read_name("a variable"), 2);
  return Term{arguments.workspace.builder.add_bernoulli(v, read_probability(arguments))};
}

Value evaluate_binomial(ArgumentReader& arguments) {
  const std::string name = arguments.read_name("a variable");
  const long trial_count =
      arguments.read_integer("the number of trials", 0, Domain::max_state_count - 1);
  const Variable v = declare_discrete_variable(arguments.workspace, name, trial_count + 1);
  return Term{arguments.workspace.builder.add_binomial(v, read_probability(arguments))};
}

Value evaluate_gaussian(ArgumentReader& arguments) {
  const std::string name = arguments.read_name("a variable");
  Rational mean = arguments.read_rational("the mean");
  return make_piece_leaf(
      arguments.workspace, name,
      {.gaussian = Gaussian{std::move(mean), arguments.read_rational("the variance")}});
}

Value evaluate_polynomial(ArgumentReader& arguments) {
  const std::string name = arguments.read_name("a variable");
  std::vector<Rational> coefficients;
  do coefficients.push_back(arguments.read_rational("a coefficient"));
  while (arguments.has_next());
  return make_piece_leaf(arguments.workspace, name, {Polynomial(coefficients)});
}

/// Parses ", bound". Returns nullopt for "-inf" if `is_lower`, and otherwise for "inf".
std::optional<Rational> parse_interval_bound(Parser& parser, bool is_lower) {
  Lexer& lexer = parser.lexer;
  lexer.expect(",");
  const bool is_infinite = is_lower ? lexer.peek().is("-") && lexer.peek_second().is_keyword("inf")
                                    : lexer.peek().is_keyword("inf");
  if (!is_infinite) return parser.parse_rational("an end of an interval");
  lexer.accept("-");
  lexer.take();
  return std::nullopt;
}

}  // namespace

Value parse_piece(Parser& parser) {
  const std::string name = parser.lexer.take_name("a variable");
  Piece piece;
  piece.interval.lower = parse_interval_bound(parser, true);
  piece.interval.upper = parse_interval_bound(parser, false);
  parser.lexer.expect(",");
  piece.polynomial =
      Polynomial(parser.parse_list([&] { return parser.parse_rational("a coefficient"); }));
  if (parser.lexer.accept(",")) {
    Rational mean = parser.parse_rational("the mean");
    parser.lexer.expect(",");
    piece.gaussian = Gaussian{std::move(mean), parser.parse_rational("the variance")};
  }
  return make_piece_leaf(parser.workspace, name, std::move(piece));
}

Value make_variable_leaf(Workspace& workspace, Variable v) {
  if (const Variables& variables = workspace.builder.variables();
      variables.state_count(v) == 2 &&
      variables.get_numeric_values(v) == std::vector<Rational>{0, 1})
    return Term{workspace.builder.add_indicator(v, 1)};
  return make_piece_leaf(workspace, v, {Polynomial{0, 1}});
}

FunctionTable make_leaf_functions() {
  return {{"table", evaluate_table},
          {"bernoulli", evaluate_bernoulli},
          {"binomial", evaluate_binomial},
          {"gaussian", evaluate_gaussian},
          {"polynomial", evaluate_polynomial}};
}

}  // namespace tractate
