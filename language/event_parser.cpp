// The grammar of constraints, which events and indicators share.

#include <tractate/language/events.hpp>
#include <tractate/language/parser.hpp>

namespace tractate {
namespace {

bool is_set_keyword(const Token& token) {
  return token.is_keyword("in") || token.is_keyword("not");
}

/// Returns whether the next token is a whole side of a constraint, and names a variable.
bool is_variable_next(Parser& parser) {
  const Token& name = parser.lexer.peek();
  const Token& next = parser.lexer.peek_second();
  const bool is_whole_side = is_relation(next) || is_set_keyword(next) || next.is(",") ||
                             next.is("|") || next.is(")") || next.is("]");
  return name.is_name() && is_whole_side &&
         (!parser.workspace.find(name.text) || parser.workspace.find_variable(name.text) != no_id);
}

std::string take_relation(Lexer& lexer) {
  if (!is_relation(lexer.peek()))
    lexer.fail_expecting("a relation, as in x0=1, 0 <= x < 1 or x in {a, b}");
  return lexer.take().text;
}

Formula to_function(Workspace& workspace, Value value) {
  return workspace.to_formula(workspace.to_term(std::move(value)));
}

/// Parses the relation and the right side of `constraint`, whose left side is set.
ConstraintText parse_right_side(Parser& parser, ConstraintText constraint) {
  Lexer& lexer = parser.lexer;
  if (constraint.function) {
    constraint.relation = take_relation(lexer);
    Value bound = parser.parse_expression();
    if (const Number* number = std::get_if<Number>(&bound); number && number->rational()) {
      constraint.values = {{"", *number->rational()}};
    } else {
      constraint.function = *constraint.function - to_function(parser.workspace, std::move(bound));
      constraint.values = {{"", 0}};
    }
  } else if (is_set_keyword(lexer.peek())) {
    constraint.relation = lexer.accept_keyword("not") ? "not in" : "in";
    if (!lexer.accept_keyword("in")) lexer.fail_expecting("\"in\"");
    lexer.expect("{");
    do constraint.values.push_back(parser.parse_state());
    while (lexer.accept(","));
    lexer.expect("}");
  } else {
    constraint.relation = take_relation(lexer);
    constraint.values.push_back(parser.parse_state());
  }
  return constraint;
}

/// Parses "x > 3", "d in {a, b}", "f > 0" or "2 <= y < 5". Only the last gives two constraints.
std::vector<ConstraintText> parse_constraints(Parser& parser) {
  Lexer& lexer = parser.lexer;
  std::vector<ConstraintText> constraints;
  ConstraintText subject;
  if (is_variable_next(parser)) {
    subject.variable = lexer.take().text;
  } else if (Value left = parser.parse_expression(); !std::holds_alternative<Number>(left)) {
    subject.function = to_function(parser.workspace, std::move(left));
  } else {
    const Rational bound = as_rational(left, "a bound");
    std::string reversed = take_relation(lexer);
    if (reversed[0] == '<' || reversed[0] == '>') reversed[0] = reversed[0] == '<' ? '>' : '<';
    if (is_variable_next(parser)) {
      subject.variable = lexer.take().text;
    } else {
      subject.function = to_function(parser.workspace, parser.parse_expression());
    }
    constraints.push_back(
        {subject.variable, std::move(reversed), {{bound.str(), bound}}, subject.function});
    if (!is_relation(lexer.peek())) return constraints;
  }
  constraints.push_back(parse_right_side(parser, std::move(subject)));
  return constraints;
}

}  // namespace

EventText parse_event(Parser& parser) {
  EventText event;
  do event.constraints.append_range(parse_constraints(parser));
  while (parser.lexer.accept(","));
  return event;
}

Value parse_indicator(Parser& parser) {
  const std::vector<ConstraintText> constraints = parse_constraints(parser);
  parser.lexer.expect("]");
  return make_indicator(parser.workspace, constraints);
}

}  // namespace tractate
