#pragma once

// The entry points of the language of .circuit files and queries; see docs/language.md.

#include <map>
#include <variant>

#include <tractate/algebra/symbolic.hpp>
#include <tractate/base/io/input_file.hpp>
#include <tractate/base/io/output_file.hpp>
#include <tractate/circuits/robustness/perturbation.hpp>
#include <tractate/language/assignments.hpp>
#include <tractate/language/objects.hpp>

namespace tractate {

/// The result of the query `map`, with the variables of its state.
struct NamedMap {
  MapResult result;
  Variables variables;
  /// Whether only the greedy candidate was requested.
  bool greedy = false;
  /// Whether its probabilities are weights, since the model is too large to normalise exactly.
  bool unnormalized = false;
};

/// One number for each of several variables, in the order of the model.
struct NamedNumbers {
  std::vector<std::pair<std::string, Number>> entries;
};

/// The value of a query for each row of a table of evidence.
struct RowNumbers {
  /// An entry is nullopt if the evidence of its row has probability zero.
  std::vector<std::optional<Number>> rows;
};

/// The value of a query, with the qualifications that its plan has recorded.
struct Answer {
  std::variant<Number, Circuit, Verdict, NamedMap, pgc::Process, LayeredPointer, NamedNumbers,
               Perturbation, RowNumbers>
      value;
  /// Whether the value is a density, because it depends on the value of a real variable.
  bool density = false;
  /// The reason why the value is infinite, if it is.
  std::optional<QueryPlan::Caveat> infinite{};
  /// The assumption that the value depends on and that was not proved, if there is one.
  std::optional<QueryPlan::Caveat> unproved{};
  /// Whether an operand was enumerated because it lacks a structural property.
  bool enumerated = false;
  /// The method by which an intractable value was bounded or estimated, or empty if none was.
  std::string approximation{};
  /// The number of samples of a Monte Carlo estimate, or 0. If it is not 0, the bounds of a number
  /// that is not refinable are a confidence interval.
  std::size_t sample_count = 0;

  /// Returns `value` if it is a model of any kind, and otherwise nullopt.
  [[nodiscard]] std::optional<Object> find_model() const;
};

/// An operand with the name that expressions, plans and error messages use for it.
using NamedObject = std::pair<std::string, Object>;
using NamedObjects = std::vector<NamedObject>;
using NamedCircuits = std::vector<std::pair<std::string, Circuit>>;

/// Evaluates `expression`, which refers to `circuits` by name. Statements may precede it, each
/// ending in a semicolon. A non-null `plan` receives the executed steps, even if a Refusal is
/// thrown.
[[nodiscard]] Answer query(std::string_view expression, const NamedCircuits& circuits = {},
                           const QueryOptions& options = {}, QueryPlan* plan = nullptr);

/// Like `query`, but names may refer to any Object and to `numbers`. A layered circuit is unfolded
/// only when an operation needs its scalar nodes.
[[nodiscard]] Answer query_objects(std::string_view expression, const NamedObjects& objects,
                                   const QueryOptions& options = {}, QueryPlan* plan = nullptr,
                                   const Substitution& numbers = {});

/// An argument of a FunctionCall. The cases correspond to an operand, a number, `x0=1, x1>0`, the
/// name of a variable, `{x0, x1}` and `[1, 2]`.
using Argument = std::variant<NamedObject, Number, EventText, std::string, std::vector<std::string>,
                              std::vector<Number>>;

/// A call of a function of the language, with values in place of text.
struct FunctionCall {
  /// A function such as "entropy", "kl" or "condition", or one of the operators + - * / ^ ==. The
  /// functions with their own syntax (born, diff, matrix, piece, substitute) are not available.
  std::string function;
  /// The arguments in the order of the language. The operands have distinct names. A keyword
  /// argument, as in `compose(p, x0=q)`, is a string followed by its value.
  std::vector<Argument> arguments{};
  /// The event after the `|`.
  EventText evidence{};
};

/// Returns what `query_objects` returns for the text of `call`. For example, `prob(p, x0=1 | x1=0)`
/// is `{"prob", {NamedObject{"p", p}, event}, given}`. Throws an InputError if the function is
/// unknown, or if the number or a type of the arguments is wrong.
[[nodiscard]] Answer evaluate_call(const FunctionCall& call, const QueryOptions& options = {},
                                   QueryPlan* plan = nullptr);

/// Parses assignments such as "x0=1, x3=0". Blank text gives empty evidence.
[[nodiscard]] Evidence parse_evidence(std::string_view text, const Variables& variables);

/// Reads a .circuit file, and returns the value of its last definition. `declared_parameters`
/// receives the file's parameters, including those that no weight of the model mentions.
[[nodiscard]] Object read_object(InputFile& file, const QueryOptions& options = {},
                                 std::vector<Parameter>* declared_parameters = nullptr);
/// Like `read_object`, for the text of a file.
[[nodiscard]] Object parse_object(std::string_view text, const QueryOptions& options = {});
/// Returns `as_circuit(parse_object(text))`.
[[nodiscard]] Circuit parse_circuit(std::string_view text);

/// Writes a .circuit file without loss: reading it gives the same variables, weights and function.
void write_circuit(const Circuit& circuit, OutputFile& file);
/// Writes a .circuit file with the definitions that construct `g`.
void write_process(const pgc::Process& g, OutputFile& file);

}  // namespace tractate
