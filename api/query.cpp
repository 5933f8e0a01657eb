#include <tractate/api/query.hpp>

#include <fmt/format.h>

#include <tractate/api/answer_text.hpp>
#include <tractate/api/file_options.hpp>
#include <tractate/base/progress.hpp>
#include <tractate/language/row_queries.hpp>

namespace tractate::api {
namespace {

/// Computes an answer from the resolved options, and records its steps in `plan`.
using Evaluator = std::function<Answer(const FileOptions& file, QueryPlan& plan)>;

/// Returns the table `data`, read with the labels of the operand p, or else of the first operand.
std::shared_ptr<const Table> load_evidence_rows(const Input& data, const NamedObjects& objects,
                                                const QueryOptions& options) {
  if (objects.empty()) return data.load_table({.header = options.header});
  const auto p = std::ranges::find(objects, "p", &NamedObject::first);
  const Object& model = (p == objects.end() ? objects.front() : *p).second;
  if (std::holds_alternative<MatrixPointer>(model))
    return data.load_table({.header = options.header});
  const Schema schema = get_variables(model).to_schema();
  return data.load_table({.header = options.header, .schema = &schema});
}

/// Returns the options for reading `inputs` and planning, after checking the output paths.
FileOptions resolve_options(std::vector<Input> inputs, const RunQueryOptions& options,
                            const Context& context) {
  const Operation& operation = RunQueryOptions::operation;
  reject_conflict(options.estimate && options.file.query.bounds, "estimate", "bounds");
  reject_ignored(context.seed && !options.estimate, operation, "seed", "without `estimate`");
  FileOptions file = resolve_file_options(operation, options.file, inputs, context,
                                          get_extension(options.output) == "psdd");
  file.query.estimate = options.estimate.value_or(0);
  file.query.seed = context.get_seed();

  inputs.push_back(options.data);
  const OutputValidator validator = make_output_validator(inputs, file);
  if (options.data.empty()) {
    OutputValidator::Extensions extensions = list_model_extensions();
    extensions.emplace_back("safetensors");
    validator.check_extension(options.output, std::move(extensions));
  } else {
    validator.check(options.output, {"csv", "-"});
  }
  validator.check_smt2(options.smt2);
  return file;
}

/// Writes the files that `options` names.
void save_results(const Answer& answer, const QueryPlan& plan, const RunQueryOptions& options,
                  const FileOptions& file, int digits) {
  const std::optional<Object> model = answer.find_model();
  const bool has_rows = std::holds_alternative<RowNumbers>(answer.value);
  if ((model || has_rows) && options.explain && options.output == "-")
    throw InputError(
        fmt::format("the result is a {}; to explain it, save it to a file with `output`",
                    model ? "circuit" : "table"));
  if (!options.smt2.empty()) {
    if (plan.problems.empty())
      throw InputError(
          "`smt2` saves the problem of robust or of a comparison of rational functions, and this "
          "query has none");
    write_file(options.smt2, plan.problems.back());
  }
  if (options.output.empty()) return;
  if (has_rows) return write_file(options.output, format_rows_as_csv(answer, digits));
  if (!model) throw InputError("`output` saves a circuit, but the result is not one");
  save(*model, options.output, file);
}

QueryResult run_evaluator(const Evaluator& evaluate, const std::vector<Input>& inputs,
                          const RunQueryOptions& options, const Context& context) {
  return run_operation(options, context, [&]() -> QueryResult {
    const FileOptions file = resolve_options(inputs, options, context);
    QueryPlan plan;
    Answer answer = [&] {
      try {
        return evaluate(file, plan);
      } catch (const Refusal&) {
        if (options.on_refusal) options.on_refusal(plan);
        throw;
      }
    }();
    save_results(answer, plan, options, file, context.get_digits());
    const auto* table = std::get_if<RowNumbers>(&answer.value);
    if (const std::size_t count = table ? count_impossible_rows(*table) : 0; count > 0)
      note(
          fmt::format("{} of {} rows have probability 0, and no value", count, table->rows.size()));
    return {std::move(answer), options.explain ? std::optional(std::move(plan)) : std::nullopt,
            options.output};
  });
}

}  // namespace

void RunQueryOptions::declare(OptionTable& table) {
  table.add("output", output, "Save a result that is a circuit, or the value of each row as CSV")
      .set_value_name("FILE");
  table.add("data", data, "A table; answer once for each row, whose observed values are evidence")
      .set_value_name("FILE");
  table.add("bounds", file.query.bounds,
            "Give rigorous bounds on an intractable value, instead of refusing");
  table.add("estimate", estimate, "Estimate an intractable value from this many samples")
      .set_range(2, 1e9);
  table.add("explain", explain, "Report the steps, with their requirements, sizes and costs");
  table.add("smt2", smt2, "Save the problem that Z3 was given").set_value_name("OUT");
  declare_query_options(table, file.query);
  declare_header(table, file.query.header);
  declare_file_options(table, file);
}

Outcome QueryResult::get_outcome() const {
  if (const auto* verdict = std::get_if<Verdict>(&answer.value)) return verdict->outcome;
  if (const auto* perturbation = std::get_if<Perturbation>(&answer.value))
    return perturbation->lower_bound ? Outcome::undecided : Outcome::holds;
  const auto* map = std::get_if<NamedMap>(&answer.value);
  return map && map->result.upper_bound && !map->greedy ? Outcome::undecided : Outcome::holds;
}

std::vector<Input> list_inputs(const NamedInputs& operands) {
  std::vector<Input> inputs;
  for (const auto& [name, input] : operands) inputs.push_back(input);
  return inputs;
}

NamedObjects load_operands(const NamedInputs& operands, FileOptions file, Substitution& numbers) {
  NamedObjects objects;
  for (const auto& [name, input] : operands) {
    std::vector<Parameter> parameters;
    file.declared_parameters = &parameters;
    objects.emplace_back(name, input.load_object(file));
    file.declared_parameters = nullptr;
    for (const Parameter& parameter : parameters) {
      if (parameter.has_range())
        numbers.emplace(name + "." + parameter.name, Number::parameter(parameter));
    }
  }
  return objects;
}

QueryResult run_query(std::string_view expression, const NamedInputs& operands,
                      const RunQueryOptions& options, const Context& context) {
  const auto evaluate = [&](const FileOptions& file, QueryPlan& plan) {
    Substitution numbers = options.numbers;
    const NamedObjects objects = load_operands(operands, file, numbers);
    if (options.data.empty()) return query_objects(expression, objects, file.query, &plan, numbers);
    return query_rows(expression, objects, *load_evidence_rows(options.data, objects, file.query),
                      file.query, &plan, numbers);
  };
  return run_evaluator(evaluate, list_inputs(operands), options, context);
}

QueryResult run_call(const FunctionCall& call, const RunQueryOptions& options,
                     const Context& context) {
  const auto evaluate = [&](const FileOptions& file, QueryPlan& plan) {
    if (options.data.empty()) return evaluate_call(call, file.query, &plan);
    NamedObjects objects;
    for (const Argument& argument : call.arguments) {
      if (const auto* object = std::get_if<NamedObject>(&argument)) objects.push_back(*object);
    }
    return evaluate_call_on_rows(call, *load_evidence_rows(options.data, objects, file.query),
                                 file.query, &plan);
  };
  return run_evaluator(evaluate, {}, options, context);
}

}  // namespace tractate::api
