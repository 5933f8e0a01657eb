// The grammar of expressions.

#include <tractate/language/parser.hpp>

#include <filesystem>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tractate/base/text.hpp>
#include <tractate/dpp/kernel.hpp>
#include <tractate/language/functions.hpp>
#include <tractate/language/operators.hpp>

namespace tractate {
namespace {

constexpr int max_expression_depth = 200;

/// Reads the arguments of a call from the text, after its opening parenthesis.
class TextArgumentReader final : public ArgumentReader {
 public:
  explicit TextArgumentReader(Parser& parser)
      : ArgumentReader(parser.workspace), parser_(parser), lexer_(parser.lexer) {}

  [[nodiscard]] bool has_next() const override {
    return needs_comma_ ? lexer_.peek().is(",") : !lexer_.peek().is(")");
  }
  [[nodiscard]] bool is_list_next() const override { return peek_argument().is("["); }

  Value read_value() override {
    start_argument();
    return parser_.parse_expression();
  }

  std::string read_name(std::string_view role) override {
    start_argument();
    return lexer_.take_name(role);
  }

  std::string read_keyword() override {
    std::string name = read_name("a variable");
    lexer_.expect("=");
    needs_comma_ = false;
    return name;
  }

  std::vector<std::string> read_names(bool is_last) override {
    start_argument();
    const bool has_braces = lexer_.accept("{");
    std::vector<std::string> names;
    if (has_braces && lexer_.accept("}")) return names;
    do names.push_back(lexer_.take_name("a variable"));
    while ((has_braces || is_last) && lexer_.accept(","));
    if (has_braces) lexer_.expect("}");
    return names;
  }

  std::vector<Number> read_list(std::string_view role) override {
    start_argument();
    return parser_.parse_number_list(role);
  }

  std::optional<Assignments> read_point() override {
    if (!peek_argument().is("{")) return std::nullopt;
    start_argument();
    lexer_.expect("{");
    Assignments assignments = parser_.parse_assignments();
    lexer_.expect("}");
    return assignments;
  }

  EventText read_event() override { return read_event_after(","); }
  EventText read_evidence() override { return read_event_after("|"); }

 private:
  [[nodiscard]] const Token& peek_argument() const {
    return needs_comma_ ? lexer_.peek_second() : lexer_.peek();
  }
  void start_argument() {
    if (std::exchange(needs_comma_, true)) lexer_.expect(",");
  }
  EventText read_event_after(std::string_view separator) {
    return lexer_.accept(separator) ? parse_event(parser_) : EventText();
  }

  Parser& parser_;
  Lexer& lexer_;
  bool needs_comma_ = false;
};

/// Parses the special form `matrix("path")`, and reads that file.
Value parse_matrix_file(Parser& parser) {
  if (parser.lexer.peek().kind != Token::Kind::quoted_name)
    parser.lexer.fail_expecting("a path in double quotes");
  const std::string path =
      (std::filesystem::path(parser.directory) / parser.lexer.take().text).string();
  protect_file(path);
  return dpp::Kernel::of(read_table(path, {.header = parser.workspace.planner.options().header}));
}

struct SpecialForm {
  std::string_view name;
  Value (*parse)(Parser&);
};

constexpr std::array special_forms{
    SpecialForm{"born", parse_born_machine}, SpecialForm{"diff", parse_derivative},
    SpecialForm{"matrix", parse_matrix_file}, SpecialForm{"piece", parse_piece},
    SpecialForm{"substitute", parse_substitution}};

[[noreturn]] void reject_unknown_function(std::string_view name) {
  std::set<std::string_view> names;
  for (const auto& entry : get_functions()) names.insert(entry.first);
  for (const SpecialForm& form : special_forms) names.insert(form.name);
  throw InputError(
      fmt::format("there is no function {}; there are {}", quote(name), fmt::join(names, ", ")));
}

}  // namespace

bool is_relation(const Token& token) {
  return token.kind == Token::Kind::symbol && token.text != "!" &&
         std::string_view("<>=!").contains(token.text[0]);
}

Value Parser::parse_comparison() {
  Value left = parse_expression();
  if (!is_relation(lexer.peek())) return left;
  const std::string relation = lexer.take().text;
  return compare_values(workspace, std::move(left), relation, parse_expression());
}

Value Parser::parse_expression() {
  Value first = parse_product();
  if (!lexer.peek().is("+") && !lexer.peek().is("-")) return first;
  OperatorChain sum(workspace, OperatorChain::Operation::sum);
  sum.add(std::move(first));
  while (lexer.peek().is("+") || lexer.peek().is("-")) {
    const bool is_minus = lexer.take().is("-");
    sum.add(is_minus ? negate_value(workspace, parse_product()) : parse_product());
  }
  return sum.finish();
}

Value Parser::parse_product() {
  Value first = parse_signed_power();
  if (!lexer.peek().is("*") && !lexer.peek().is("/")) return first;
  OperatorChain product(workspace, OperatorChain::Operation::product);
  product.add(std::move(first));
  while (lexer.peek().is("*") || lexer.peek().is("/")) {
    const bool is_division = lexer.take().is("/");
    product.add(is_division ? raise_to_power(workspace, parse_signed_power(), -1)
                            : parse_signed_power());
  }
  return product.finish();
}

Value Parser::parse_signed_power() {
  if (++depth_ > max_expression_depth)
    throw InputError(fmt::format("the nesting is past the limit of {}; name the subexpressions",
                                 max_expression_depth));
  Value value;
  if (lexer.peek().is("-") || lexer.peek().is("+")) {
    const bool is_minus = lexer.take().is("-");
    value = is_minus ? negate_value(workspace, parse_signed_power()) : parse_signed_power();
  } else {
    value = parse_atom();
    if (lexer.accept("^") || lexer.accept("**")) {
      const Number exponent = as_number(parse_signed_power(), "an exponent");
      value = raise_to_power(workspace, std::move(value), exponent);
    }
  }
  --depth_;
  return value;
}

Value Parser::parse_expression(Conditions& conditions) {
  std::swap(workspace.conditions(), conditions);
  Value value = parse_expression();
  std::swap(workspace.conditions(), conditions);
  return value;
}

void Parser::assume(const Conditions& conditions) {
  Conditions& recorded = workspace.conditions();
  for (const Number& x : conditions.nonzero) {
    if (!std::ranges::contains(recorded.nonzero, x)) recorded.assume_nonzero(x);
  }
  for (const Number& x : conditions.nonnegative) {
    if (!std::ranges::contains(recorded.nonnegative, x)) recorded.assume_nonnegative(x);
  }
  for (const WeightAssumption& assumption : conditions.assumptions)
    recorded.add_assumption(assumption);
}

Value Parser::parse_atom() {
  workspace.builder.set_line(workspace.is_file ? lexer.peek().line : 0);
  if (lexer.peek().kind == Token::Kind::number)
    return Number(Rational::parse(lexer.take().text).value());
  if (lexer.peek().is("[") && lexer.peek_second().is("["))
    return dpp::Kernel::of(NumberMatrix(parse_list([&] { return parse_number_list("an entry"); })));
  if (lexer.accept("[")) return parse_indicator(*this);
  if (lexer.accept("(")) {
    Value inner = parse_expression();
    lexer.expect(")");
    return inner;
  }
  if (!lexer.peek().is_name()) lexer.fail_expecting("a number, a name or a bracket");
  const Token& token = lexer.take();
  return lexer.peek().is("(") && lexer.peek().line == token.line ? parse_call(token)
                                                                 : resolve_name(token);
}

Value Parser::parse_call(const Token& name_token) {
  const std::string name = to_lower(name_token.text);
  const auto function = get_functions().find(name);
  const auto* form = std::ranges::find(special_forms, name, &SpecialForm::name);
  const bool is_special = form != special_forms.end();
  if (!is_special && function == get_functions().end()) reject_unknown_function(name_token.text);
  lexer.expect("(");
  TextArgumentReader arguments(*this);
  arguments.evidence_rows = std::exchange(evidence_rows, nullptr);
  Value result = is_special ? form->parse(*this) : function->second(arguments);
  lexer.expect(")");
  if (const auto* g = std::get_if<pgc::Process>(&result)) workspace.register_generating(*g);
  return result;
}

Value Parser::resolve_name(const Token& token) {
  if (token.kind == Token::Kind::name) {
    if (auto value = workspace.find(token.text)) {
      if (Term* term = std::get_if<Term>(&*value)) term->is_normalized = false;
      if (const auto entry = conditions_by_name.find(token.text); entry != conditions_by_name.end())
        assume(entry->second);
      return std::move(*value);
    }
    if (token.text == "I") return Number::imaginary_unit();
    if (token.text == "pi") return Number::pi();
    if (token.text == "inf") return Number::infinity();
  }
  // An unknown name that is not like x7 is more likely a typo than a new variable.
  if (workspace.find_variable(token.text) == no_id && !parse_default_name(token.text)) {
    throw InputError(fmt::format(
        "{} is not defined{}", quote(token.text),
        workspace.is_file ? "" : "; pass it as an operand, as in " + token.text + "=MODEL"));
  }
  return make_variable_leaf(workspace, workspace.find_or_declare_variable(token.text, {}));
}

Assignments Parser::parse_assignments() {
  Assignments assignments;
  do {
    std::string name = lexer.take_name("a variable and its value, as in x0=1");
    if (!lexer.accept("==")) lexer.expect("=");
    assignments.emplace_back(std::move(name), parse_state());
  } while (lexer.accept(","));
  return assignments;
}

StateText Parser::parse_state() {
  const Token& next = lexer.peek_second();
  const bool is_single_token = next.kind == Token::Kind::end || next.is(",") || next.is("|") ||
                               next.is(")") || next.is("]") || next.is("}");
  if (!is_single_token || lexer.peek().kind == Token::Kind::symbol ||
      lexer.peek().kind == Token::Kind::end) {
    const bool is_negative = lexer.peek().is("-");
    Rational value = parse_rational("the value of a variable");
    return {is_negative ? value.str() : "", std::move(value)};
  }
  const Token& token = lexer.take();
  if (token.kind == Token::Kind::number) return {token.text, Rational::parse(token.text)};
  const std::optional<Value> definition =
      token.kind == Token::Kind::name ? workspace.find(token.text) : std::nullopt;
  const Number* number = definition ? std::get_if<Number>(&*definition) : nullptr;
  return {token.text,
          number && number->rational() ? std::optional(*number->rational()) : std::nullopt};
}

}  // namespace tractate
