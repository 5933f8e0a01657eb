// The grammar of statements, and the entry points that parse whole files and queries.

#include <filesystem>

#include <fmt/format.h>

#include <tractate/algebra/decimal.hpp>
#include <tractate/base/text.hpp>
#include <tractate/language/evaluation.hpp>
#include <tractate/language/functions.hpp>
#include <tractate/language/parameter_cases.hpp>
#include <tractate/language/parser.hpp>
#include <tractate/language/row_queries.hpp>
#include <tractate/pgc/operations.hpp>

namespace tractate {
namespace {

constexpr long format_version = 1;

std::vector<std::string> parse_declared_names(Lexer& lexer) {
  std::vector<std::string> names;
  do names.push_back(lexer.take_name("a name"));
  while (lexer.accept(","));
  return names;
}

/// Throws an InputError if `interval`, which is `role`, is empty.
void check_nonempty_interval(const Interval& interval, std::string_view role) {
  if (interval.is_empty())
    throw InputError(fmt::format("the lower end of {} must be below its upper end, got {} and {}",
                                 role, format_short(interval.lower.value()),
                                 format_short(interval.upper.value())));
}

/// Parses "real", "{a, b}", "[a, b]" or "first..last".
Domain parse_domain(Parser& parser) {
  Lexer& lexer = parser.lexer;
  if (lexer.accept_keyword("real")) return Domain::real();
  if (lexer.accept("{")) {
    std::vector<std::string> labels;
    do {
      const std::string sign = lexer.accept("-") ? "-" : "";
      labels.push_back(sign + (lexer.peek().kind == Token::Kind::number
                                   ? lexer.take().text
                                   : lexer.take_name("the name of a state")));
    } while (lexer.accept(","));
    lexer.expect("}");
    return Domain::from_labels(labels);
  }
  if (lexer.accept("[")) {
    Interval range{parser.parse_rational("an end of a domain")};
    lexer.expect(",");
    range.upper = parser.parse_rational("an end of a domain");
    lexer.expect("]");
    check_nonempty_interval(range, "a domain");
    return Domain::real(std::move(range));
  }
  const std::string sign = lexer.accept("-") ? "-" : "";
  const auto first = parse_as<std::int32_t>(sign + lexer.peek().text);
  if (!first) lexer.fail_expecting("a domain: 0..k, {a, b}, real or [a, b]");
  lexer.take();
  lexer.expect("..");
  const Rational last_value = parser.parse_rational("the last state");
  const auto last = last_value.to_long();
  if (!last || *last < *first || *last >= long{*first} + Domain::max_state_count)
    throw InputError(fmt::format("the last state must be an integer from {} to {}, not {}", *first,
                                 long{*first} + Domain::max_state_count - 1,
                                 format_short(last_value)));
  if (*first == 0) return Domain::discrete(*last + 1);
  std::vector<std::string> labels;
  for (long value = *first; value <= *last; ++value) labels.push_back(std::to_string(value));
  return Domain::from_labels(labels);
}

void parse_variable_declaration(Parser& parser) {
  const std::vector<std::string> names = parse_declared_names(parser.lexer);
  const Domain domain = parser.lexer.accept_keyword("in") ? parse_domain(parser) : Domain();
  for (const std::string& name : names) {
    parser.workspace.find_or_declare_variable(name, domain);
    parser.workspace.builder.declare(name, domain);
    if (domain.state_count == 2) parser.declared_binary_variables.push_back(name);
  }
}

void parse_parameter_declaration(Parser& parser) {
  Lexer& lexer = parser.lexer;
  const std::vector<std::string> names = parse_declared_names(lexer);
  Parameter parameter;
  if (lexer.accept_keyword("in")) {
    const auto parse_bound = [&](int infinite_sign) -> std::optional<Rational> {
      const Number value = parser.parse_number("an end of a range");
      if (value.is_infinite() && value.sign() == infinite_sign) return std::nullopt;
      return as_rational(value, "an end of a range");
    };
    const bool is_open_below = lexer.accept("(");
    if (!is_open_below) lexer.expect("[");
    parameter.lower = parse_bound(-1);
    lexer.expect(",");
    parameter.upper = parse_bound(1);
    const bool is_open_above = lexer.accept(")");
    if (!is_open_above) lexer.expect("]");
    parameter.open_below = is_open_below && parameter.lower;
    parameter.open_above = is_open_above && parameter.upper;
    check_nonempty_interval({parameter.lower, parameter.upper}, "a range");
  }
  for (const std::string& name : names) {
    if (format_identifier(name) != name)
      throw InputError("the name of a parameter must be an unreserved identifier, not " +
                       quote(name));
    parameter.name = name;
    parser.workspace.declare_parameter(parameter);
    parser.declared_parameters.push_back(parameter);
  }
}

void parse_definition(Parser& parser, const std::string& name) {
  Workspace& workspace = parser.workspace;
  Conditions conditions;
  Value value = parser.parse_expression(conditions);
  Term* term = std::get_if<Term>(&value);
  if (workspace.is_file) {
    parser.assume(conditions);
    // A file may use a name any number of times, so its formula is built at once.
    if (term && term->formula)
      term->formula = Formula(workspace.planner.build(*term->formula), name);
  } else {
    parser.conditions_by_name[name] = std::move(conditions);
    if (term && !term->formula) value = Term{.formula = workspace.to_formula(*term, name)};
  }
  workspace.define(name, value);
}

/// Returns the value of a definition or an unnamed expression, and nullopt for a declaration.
std::optional<Value> parse_statement(Parser& parser) {
  Lexer& lexer = parser.lexer;
  if (lexer.peek().is_name() && lexer.peek_second().is("=")) {
    const std::string name = lexer.take().text;
    lexer.take();
    parse_definition(parser, name);
    return parser.workspace.find(name);
  }
  if (lexer.peek().is_keyword("order") && lexer.peek_second().is_keyword("declared")) {
    lexer.take();
    lexer.take();
    parser.workspace.builder.fix_order();
    return std::nullopt;
  }
  const std::string keyword =
      lexer.peek().kind == Token::Kind::name ? to_lower(lexer.peek().text) : "";
  if (!is_one_of(keyword, {"tractate", "variable", "parameter"})) {
    Value value = parser.parse_expression();
    if (lexer.peek().kind != Token::Kind::end)
      lexer.fail_expecting("an operator; only the last line may be an expression without a name");
    return value;
  }
  lexer.take();
  if (keyword == "variable") {
    parse_variable_declaration(parser);
  } else if (keyword == "parameter") {
    parse_parameter_declaration(parser);
  } else if (const std::string version = lexer.take().text;
             parse_as<long>(version) != format_version) {
    throw InputError(fmt::format("this release reads format version {}, not {}", format_version,
                                 quote(version)));
  }
  return std::nullopt;
}

void expect_end_of_text(Lexer& lexer) {
  if (lexer.peek().kind != Token::Kind::end) lexer.fail_expecting("an operator or the end");
}

/// Returns whether a query continues with a statement. With a known name, "a = b" is a comparison.
bool is_statement_next(Parser& parser) {
  const Token& first = parser.lexer.peek();
  if (first.is_keyword("variable") || first.is_keyword("parameter")) return true;
  return first.kind == Token::Kind::name && parser.lexer.peek_second().is("=") &&
         !parser.workspace.find(first.text) && !is_reserved(first.text) &&
         parser.workspace.find_variable(first.text) == no_id;
}

/// Returns `g` extended to the declared variables that no generating model has, which are always 0.
pgc::Process add_declared_variables(const Parser& parser, const pgc::Process& g) {
  const auto is_used = [&](const std::string& name) {
    return parser.workspace.is_generating_variable(name);
  };
  std::vector<std::string> names;
  for (const std::string& name : parser.declared_binary_variables) {
    if (!is_used(name) || g->variables().find(name) != no_id) names.push_back(name);
  }
  if (std::ranges::all_of(names, is_used)) return g;
  std::ranges::move(pgc::list_variable_names(g->variables()), std::back_inserter(names));
  return pgc::over(g, names);
}

/// Evaluates the statements and the expression of a query, for each row of `evidence_rows` if that
/// is not null.
Value evaluate_query_text(Workspace& workspace, std::string_view text, const Table* evidence_rows) {
  InputFile file("query", std::string(text));
  Parser parser(file, workspace);
  for (; is_statement_next(parser); parser.lexer.expect(";"))
    static_cast<void>(parse_statement(parser));
  const std::string first_token = parser.lexer.peek().text;
  if (evidence_rows != nullptr) require_row_query(to_lower(first_token));
  parser.evidence_rows = evidence_rows;
  Value value = parser.parse_comparison();
  expect_end_of_text(parser.lexer);
  if (evidence_rows != nullptr && !std::holds_alternative<RowNumbers>(value))
    throw InputError("with a table of evidence, the query must be a call of " + first_token);
  return value;
}

}  // namespace

Object read_object(InputFile& file, const QueryOptions& options,
                   std::vector<Parameter>* declared_parameters) {
  Workspace workspace(options);
  workspace.is_file = true;
  Parser parser(file, workspace);
  parser.directory = std::filesystem::path(file.name()).parent_path().string();
  Lexer& lexer = parser.lexer;
  QueryPlanner& planner = workspace.planner;
  try {
    std::optional<Value> model;
    while (lexer.peek().kind != Token::Kind::end) {
      if (lexer.peek().line == lexer.line()) lexer.fail_expecting("an operator or a new line");
      if (auto value = parse_statement(parser)) {
        // A file keeps only the weights of a definition, so they must be right on the whole ranges.
        reject_dropped_terms(planner.plan);
        require_proved_assumptions(workspace.conditions(), planner.deadline());
        model = std::move(value);
      }
      planner.clear();
    }
    if (!model) throw InputError("the file defines no circuit");
    if (declared_parameters) *declared_parameters = parser.declared_parameters;
    if (const auto& unproved = planner.plan.unproved) note(file.name() + ": " + unproved->text);
    if (const auto* g = std::get_if<pgc::Process>(&*model))
      return apply_validity_options(add_declared_variables(parser, *g), options);
    if (const auto* matrix = std::get_if<MatrixPointer>(&*model)) return *matrix;
    Circuit circuit = workspace.finish(workspace.to_term(std::move(*model)));
    reject_dropped_terms(planner.plan);
    return circuit;
  } catch (const InputError& error) {
    if (error.is_located()) throw;
    throw InputError(file.name(), lexer.line(), error.what());
  } catch (const Refusal& refusal) {
    throw Refusal(InputError(file.name(), lexer.line(), refusal.what()).what(), refusal.witness());
  }
}

Object parse_object(std::string_view text, const QueryOptions& options) {
  InputFile file("circuit", std::string(text));
  return read_object(file, options);
}

Circuit parse_circuit(std::string_view text) { return as_circuit(parse_object(text)); }

Answer query(std::string_view expression, const NamedCircuits& circuits,
             const QueryOptions& options, QueryPlan* plan) {
  return query_objects(expression, {circuits.begin(), circuits.end()}, options, plan);
}

Answer query_objects(std::string_view expression, const NamedObjects& objects,
                     const QueryOptions& options, QueryPlan* plan, const Substitution& numbers) {
  const auto compute = [&](Workspace& workspace) {
    return evaluate_query_text(workspace, expression, nullptr);
  };
  return evaluate_request({compute, objects, numbers, options}, plan);
}

Answer query_rows(std::string_view expression, const NamedObjects& objects, const Table& data,
                  const QueryOptions& options, QueryPlan* plan, const Substitution& numbers) {
  const auto compute = [&](Workspace& workspace) {
    return evaluate_query_text(workspace, expression, &data);
  };
  return evaluate_request({compute, objects, numbers, options}, plan);
}

Evidence parse_evidence(std::string_view text, const Variables& variables) {
  if (trim(text).empty()) return Evidence(variables);
  InputFile file("evidence", std::string(text));
  Workspace workspace({});
  Parser parser(file, workspace);
  const Assignments assignments = parser.parse_assignments();
  expect_end_of_text(parser.lexer);
  return make_evidence(resolve(assignments, variables), variables);
}

}  // namespace tractate
