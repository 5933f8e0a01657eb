#pragma once

// The `query` operation: exact evaluation of an expression of the language.

#include <tractate/api/context.hpp>
#include <tractate/api/input.hpp>

namespace tractate::api {

/// The models and matrices of a query, each with the name that the expression uses for it.
using NamedInputs = std::vector<std::pair<std::string, Input>>;

struct RunQueryOptions {
  static constexpr Operation operation{.name = "query", .uses_seed = true, .uses_digits = true};

  /// The file to which a model, or with `data` the value of each row, is saved.
  std::string output{};
  /// A table whose columns are matched to the variables of the operand p, or else of the first.
  Input data{};
  std::optional<std::size_t> estimate{};
  bool explain = false;
  std::string smt2{};
  FileOptions file{};
  /// The numbers that an expression refers to by name.
  Substitution numbers{};
  /// Receives the steps that were completed if the query is refused, before the Refusal propagates.
  std::function<void(const QueryPlan& plan)> on_refusal{};

  void declare(OptionTable& table);
};

struct QueryResult {
  Answer answer;
  /// The steps of the evaluation, if `explain` was set.
  std::optional<QueryPlan> plan{};
  /// The file to which the result was saved, or an empty string.
  std::string output{};

  /// Returns a verdict's outcome, `undecided` for a search that timed out, and otherwise
  /// `holds`.
  [[nodiscard]] Outcome get_outcome() const;
};

/// Evaluates `expression`, in which each of `operands` goes by its name. Throws a Refusal if the
/// query is intractable or times out.
[[nodiscard]] QueryResult run_query(std::string_view expression, const NamedInputs& operands = {},
                                    const RunQueryOptions& options = {},
                                    const Context& context = {});

/// Like `run_query`, for one function of the language with typed arguments.
[[nodiscard]] QueryResult run_call(const FunctionCall& call, const RunQueryOptions& options = {},
                                   const Context& context = {});

/// Returns the inputs of `operands` without their names.
[[nodiscard]] std::vector<Input> list_inputs(const NamedInputs& operands);

/// Returns the objects of `operands`, and adds to `numbers` each parameter with a range that their
/// files declare. A model may be valid only in the range of one that none of its weights mentions.
[[nodiscard]] NamedObjects load_operands(const NamedInputs& operands, FileOptions file,
                                         Substitution& numbers);

}  // namespace tractate::api
