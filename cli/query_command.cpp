// The command `query`, and the text of each kind of answer.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tractate/algebra/bounds.hpp>
#include <tractate/api/answer_text.hpp>
#include <tractate/api/operation.hpp>
#include <tractate/cli/command.hpp>

namespace tractate::cli {
namespace {

/// Without -o, a layered circuit is unfolded and printed only up to this number of edges.
constexpr double max_printed_edge_count = 1e6;

std::string format_plan(const QueryPlan& plan) {
  std::vector<std::vector<std::string>> rows{
      {"step", "operation", "of", "needs", "size", "cost", "ms"}};
  for (const auto& [operation, inputs, needs, cost, size, unit, seconds] : plan.steps) {
    std::vector<std::size_t> step_numbers;
    for (const std::size_t input : inputs) step_numbers.push_back(input + 1);
    rows.push_back({std::to_string(rows.size()), operation,
                    fmt::to_string(fmt::join(step_numbers, ",")), needs,
                    fmt::format("{} {}", size, unit), cost,
                    inputs.empty() ? "" : fmt::format("{:.1f}", 1000 * seconds)});
  }
  return api::format_columns(rows) + "\n";
}

std::string format_map_state(const NamedMap& map, bool is_density, int digits) {
  const auto& [state, probability, upper_bound] = map.result;
  const Witness::NamedValues values = state.to_named_values(map.variables);
  const std::string text = fmt::format("{}\n{} {}", to_string(values, values.size()),
                                       is_density         ? "density"
                                       : map.unnormalized ? "unnormalised weight"
                                                          : "probability",
                                       format_number(probability, digits));
  if (!upper_bound) return text + "This state is optimal.\n";
  const Rational rounded_up =
      compute_bounds(*upper_bound, 64).upper.value() * Rational(1'000'000'001, 1'000'000'000);
  return text +
         fmt::format("This state is the best found, and not proved optimal. No state exceeds {}.\n",
                     to_decimal(rounded_up, 10));
}

std::string format_perturbation(const Perturbation& perturbation, int digits) {
  const auto& [distance, lower_bound, attained, state, value] = perturbation;
  const std::string bound = lower_bound
                                ? "The search is incomplete. The minimum distance is at least " +
                                      format_number(*lower_bound, digits)
                                : "";
  if (distance.is_infinite())
    return "distance inf\n" + (lower_bound ? bound : "The sign never changes.\n");
  return fmt::format("distance {}{}{}value {}at {}\n", format_number(distance, digits),
                     attained ? "" : "  not attained: the sign changes just beyond it\n", bound,
                     format_number(value, digits), to_string(state, state.size()));
}

/// Returns `number`, which is part of `answer`, as one line without a line break.
std::string format_entry(const Answer& answer, const Number& number, int digits) {
  if (const std::optional<api::Estimate> estimate = api::find_estimate(answer, number))
    return fmt::format("estimate {:.{}g}, interval [{:.{}g}, {:.{}g}], grade tested",
                       estimate->value, std::min(digits, 9), estimate->lower, std::min(digits, 9),
                       estimate->upper, std::min(digits, 9));
  return number.is_refinable() ? api::format_decimal(number, digits)
                               : format_bounds(describe(number, digits));
}

/// Returns the value of `answer` as lines of text, or an empty string if it is a model.
std::string format_answer(const Answer& answer, int digits) {
  const auto& value = answer.value;
  if (const auto* verdict = std::get_if<Verdict>(&value)) return format_verdict(*verdict);
  if (const auto* map = std::get_if<NamedMap>(&value))
    return format_map_state(*map, answer.density, digits);
  if (const auto* perturbation = std::get_if<Perturbation>(&value))
    return format_perturbation(*perturbation, digits);
  if (const auto* number = std::get_if<Number>(&value))
    return (answer.sample_count > 0 ? format_entry(answer, *number, digits) + "\n"
                                    : format_number(*number, digits)) +
           (answer.density ? "  a density, since a real variable is given a value\n" : "");
  std::vector<std::vector<std::string>> lines;
  if (const auto* named = std::get_if<NamedNumbers>(&value)) {
    for (const auto& [name, number] : named->entries)
      lines.push_back({name, format_entry(answer, number, digits)});
  } else if (const auto* table = std::get_if<RowNumbers>(&value)) {
    for (const std::optional<Number>& row : table->rows)
      lines.push_back({row ? format_entry(answer, *row, digits) : "nan"});
  }
  return api::format_columns(lines);
}

/// Returns how an intractable value in `answer` was bounded or estimated, or nullopt if none was.
std::optional<QueryPlan::Caveat> describe_method(const Answer& answer) {
  if (answer.approximation.empty()) return std::nullopt;
  const std::string samples =
      answer.sample_count > 0 ? fmt::format(", from {} samples", answer.sample_count) : "";
  return QueryPlan::Caveat{answer.approximation + samples, {}};
}

/// Prints `model` as a .circuit file. Throws a Refusal if it is a large layered circuit.
void print_model(const Object& model) {
  const auto* layered = std::get_if<LayeredPointer>(&model);
  const double edge_count = layered ? (*layered)->estimate_unfolded_size() : 0;
  if (edge_count > max_printed_edge_count)
    throw Refusal(fmt::format(
        "the result is a layered circuit of about {:.1e} edges, above the limit of {:.0e} for "
        "printing it; save it with -o FILE.safetensors, or unfold it with -o FILE.circuit",
        edge_count, max_printed_edge_count));
  save(model, "-");
}

/// Prints `remark` below the answer, or else as a note.
void print_remark(std::string_view label, const std::optional<QueryPlan::Caveat>& remark,
                  bool as_note) {
  if (!remark) return;
  std::string text = fmt::format("{}: {}", label, rewrite_option_names(remark->text));
  for (const auto& [name, value] : remark->witness.values)
    text += fmt::format("; the {} is {}", name, value);
  as_note ? note(text) : print("  " + text + "\n");
}

class QueryCommand final : public Command {
 public:
  QueryCommand()
      : Command(api::RunQueryOptions::operation, "Evaluate an expression exactly", R"(
  tractate query 'mass(p)' f.nnf                     a model count
  tractate query 'mass(p)' f.nnf --weights w.txt     a weighted one
  tractate query 'prob(p, x0=1, x3=0 | x2=1)' model.psdd
  tractate query 'map(p | x2=0)' model.jpc --timeout 5
  tractate query 'kl(p, q)' p=a.psdd q=b.psdd --explain
  tractate query 'mass(p * log(p / q)) < 1/2' p=a.psdd q=b.psdd
  tractate query 'prob(p, lung=yes | smoke=yes)' asia.bif
  tractate query 'expect(p, f | age=2)' p=people.safetensors f=xgboost.json
  tractate query 'expect(p, f)' p=people.safetensors f=xgboost.json --data gaps.csv -o means.csv
  tractate query 'means(p | x0=0, x1=255)' m.safetensors --digits 9
  tractate query 'condition(p, x0=1)' m.safetensors -o conditional.safetensors
  tractate query 'entropy(p)' m.safetensors --bounds
  tractate query 'kl(p, q)' p=a.safetensors q=b.safetensors --estimate 10000
  tractate query 'parameter t in [0, 1]; prob(p, x0=1) <= 1/2' symbolic.circuit
  tractate query 'normalize(c * conj(c))' c=signed.circuit -o squared.circuit
  tractate query 'mass(x0^2 * [0 <= x0 < 1])' --digits 50

Variables are x0, x1, ...: variable 1 of a PSDD, SDD or NNF file is x0.
)") {
    operands.add("EXPR", expression_, "An expression of the query language").set_required();
    operands.add("FILES", files_, "Circuits, as NAME=FILE; a lone FILE is p");
    options_.declare(options);
  }

  ExitStatus run(const Invocation& invocation) override {
    if (options_.explain && !invocation.json) {
      options_.on_refusal = [](const QueryPlan& plan) {
        print(format_plan(plan));
        flush_output();
      };
    }
    const api::QueryResult result =
        api::run_query(expression_, parse_named_inputs(files_), options_, invocation.context);
    const std::optional<Object> model = result.answer.find_model();
    const bool has_rows = std::holds_alternative<RowNumbers>(result.answer.value);
    if (model && result.output.empty()) {
      if (invocation.json || options_.explain)
        throw InputError("the result is a circuit; save it with -o FILE");
      print_model(*model);
    }
    if (!invocation.json) {
      const std::string text = result.output.empty()
                                   ? format_answer(result.answer, invocation.context.get_digits())
                                   : "";
      print(result.plan ? format_plan(*result.plan) + text : text);
    } else if (result.output != "-") {
      invocation.print_json(result);
    }
    const bool as_note = model || has_rows || invocation.json;
    if (!invocation.json) print_remark("method", describe_method(result.answer), as_note);
    print_remark("infinite", result.answer.infinite, as_note);
    print_remark("unproved", result.answer.unproved, as_note);
    return to_exit_status(result.get_outcome());
  }

 private:
  std::string expression_;
  std::vector<std::string> files_;
  api::RunQueryOptions options_;
};

}  // namespace

void add_query_command(Commands& commands) { commands.push_back(std::make_unique<QueryCommand>()); }

}  // namespace tractate::cli
