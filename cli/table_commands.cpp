// The commands on tables of data: eval, sample, inpaint, conditionals, train, compress and
// decompress.

#include <fmt/format.h>

#include <tractate/cli/command.hpp>

namespace tractate::cli {
namespace {

constexpr std::string_view model_description = "A trained model, or a non-negative circuit";
constexpr std::string_view table_description = "A table: text, .npy or IDX";

/// Returns the lines that follow a floating-point mean.
std::string format_eval_details(const api::EvalResult& result,
                                const api::FloatLikelihoods& floats) {
  std::string text;
  if (floats.bits_per_dimension && result.is_image)
    text += fmt::format("bits per dimension: {:.4f}\n", *floats.bits_per_dimension);
  if (floats.finite_mean)
    text += fmt::format("mean without the {} of probability 0: {}\n",
                        result.zero_probability_row_count, *floats.finite_mean);
  if (floats.audit) {
    const auto& [row_count, largest_error, worst_row] = *floats.audit;
    text += fmt::format("largest error against enclosures, in {} {} rows: {:.2e} nats, in row {}\n",
                        row_count == result.row_count ? "all" : "the first", row_count,
                        largest_error, worst_row + 1);
  }
  return text;
}

/// If the rows are listed, they have the standard output to themselves, and the mean is a note.
void print_likelihoods(const api::EvalResult& result, int digits) {
  const auto* floats = std::get_if<api::FloatLikelihoods>(&result.likelihoods);
  const auto* exact = std::get_if<api::ExactLikelihoods>(&result.likelihoods);
  const std::string summary = fmt::format(
      "mean log-{} of {} rows{}", result.is_density ? "density" : "likelihood", result.row_count,
      floats        ? fmt::format(", in floating point: {}\n", floats->mean)
      : exact->mean ? ": " + format_number(*exact->mean, digits)
                    : ": -inf\n");
  const std::string details = floats ? format_eval_details(result, *floats) : "";
  if (!result.lists_rows) return print(summary + details);
  for (std::size_t row = 0; row < result.row_count; ++row) {
    if (floats) {
      print(fmt::format("{}\n", floats->log_probabilities[row]));
    } else {
      const NumberText text = describe(exact->probabilities[row], digits);
      print(text.decimal.value() + (text.exact ? "\t" + fit_to_terminal(*text.exact) : "") + "\n");
    }
  }
  flush_output();
  note(summary.substr(0, summary.find('\n')));
  if (!details.empty()) note(details.substr(0, details.size() - 1));
}

class EvalCommand final : public Command {
 public:
  EvalCommand()
      : Command(api::EvalOptions::operation,
                "Likelihoods of a data set; missing values are summed out", R"(
  tractate eval model.psdd test.csv                  in floating point
  tractate eval model.psdd test.csv --exact --digits 30
  tractate eval model.jpc images.npy --rows --json
  tractate eval m.safetensors images.idx.gz --audit
)") {
    operands.add("MODEL", model_, model_description).set_required();
    operands.add("DATA", data_, table_description).set_required();
    options_.declare(options);
  }

  [[nodiscard]] bool is_timed() const override { return !options_.audit; }

  ExitStatus run(const Invocation& invocation) override {
    const api::EvalResult result =
        api::evaluate_likelihood(model_, data_, options_, invocation.context);
    invocation.json ? invocation.print_json(result)
                    : print_likelihoods(result, invocation.context.get_digits());
    return done;
  }

 private:
  api::Input model_;
  api::Input data_;
  api::EvalOptions options_;
};

struct OperandDescription {
  std::string_view name;
  std::string_view description;
};
constexpr OperandDescription model_operand{"MODEL", model_description};
constexpr OperandDescription data_operand{"DATA", table_description};
constexpr OperandDescription monotone_model_operand{
    "MODEL", "A monotone trained model on discrete variables"};
constexpr OperandDescription coding_model_operand{"MODEL", "The model that compressed it"};
constexpr OperandDescription compressed_operand{"IN", "The compressed file"};

ExitStatus report_result(const api::RowsResult& result, const Invocation& invocation) {
  return invocation.report_output_file(result);
}

/// Reports the `summary` of a compression or a decompression.
ExitStatus report_result(const auto& result, const Invocation& invocation) {
  const api::CompressionSummary& summary = result.summary;
  if (!invocation.json && summary.output != "-")
    print(fmt::format("{}: {} rows, coded in {} bytes, or {:.4f} bits per dimension\n",
                      summary.output, summary.row_count, summary.byte_count,
                      summary.bits_per_dimension));
  return invocation.report_output_file(summary);
}

/// A command that passes its required inputs to the API function `Operation`, which writes a file.
template <class Options, auto Operation, std::size_t InputCount = 2>
class FileCommand final : public Command {
 public:
  FileCommand(std::string_view summary_text,
              const std::array<OperandDescription, InputCount>& descriptions,
              std::string_view examples_text)
      : Command(Options::operation, summary_text, examples_text) {
    for (std::size_t i = 0; i < InputCount; ++i)
      operands.add(descriptions.at(i).name, inputs_.at(i), descriptions.at(i).description)
          .set_required();
    options_.declare(options);
    if (!writes_rows) options.at("output").set_required();
  }

  ExitStatus run(const Invocation& invocation) override {
    if constexpr (writes_rows) {
      if (options_.output.empty()) options_.output = "-";
      if (invocation.json && options_.output == "-") options_.format = TableFormat::json;
    }
    const auto call = [&](const auto&... inputs) {
      return Operation(inputs..., options_, invocation.context);
    };
    return report_result(std::apply(call, inputs_), invocation);
  }

 private:
  /// Without -o, rows go to the standard output, where --json selects their format.
  static constexpr bool writes_rows = requires(Options values) { values.format; };

  std::array<api::Input, InputCount> inputs_;
  Options options_;
};

void print_training_summary(const api::TrainResult& result) {
  const std::size_t best_epoch = result.state.find_best_epoch();
  const std::optional<double>& bits = result.bits_per_dimension;
  print(fmt::format("model       {}, {} parameters\n", result.output, result.parameter_count));
  print(fmt::format(
      "epochs      {}{}, at {:.0f} rows a second\n", result.state.history.size(),
      best_epoch == 0 ? "" : fmt::format(" (the model is that of epoch {})", best_epoch),
      result.rows_per_second));
  print(fmt::format("training    mean log-{} {:.6g}{}\n", bits ? "likelihood" : "density",
                    result.mean_log_likelihood,
                    bits ? fmt::format(", {:.4f} bits per dimension", *bits) : ""));
  if (result.validation_log_likelihood)
    print(fmt::format("validation  {:.6g}\n", *result.validation_log_likelihood));
  print("curve       " + result.curve + "\n");
}

class TrainCommand final : public Command {
 public:
  TrainCommand()
      : Command(api::TrainOptions::operation, "Learn a circuit or a DPP from data", R"(
  tractate train images.idx.gz -o m.safetensors      the data choose the settings
  tractate train people.csv --column id=ignore --column zip=categorical -o m.safetensors
  tractate train train.csv --valid valid.csv --kind sos --squares 8 -o m.safetensors
  tractate train images.npy --structure chow-liu --optimizer em --units 128 -o m.safetensors
  tractate train baskets.csv --kind pgc -o m.safetensors
  tractate train images.idx.gz -o m.safetensors --resume

It also writes m.checkpoint.safetensors and m.curve.svg.
)") {
    operands.add("DATA", data_, "A table: text, .npy or IDX; values may be missing").set_required();
    options_.declare(options);
    options.at("output").set_required();
    is_distributed = true;
  }

  ExitStatus run(const Invocation& invocation) override {
    const api::TrainResult result = api::train_model(data_, options_, invocation.context);
    if (invocation.context.communicator->is_root())
      invocation.json ? invocation.print_json(result) : print_training_summary(result);
    return done;
  }

 private:
  api::Input data_;
  api::TrainOptions options_;
};

}  // namespace

void add_table_commands(Commands& commands) {
  commands.push_back(std::make_unique<EvalCommand>());
  commands.push_back(std::make_unique<FileCommand<api::SampleOptions, api::draw_samples, 1>>(
      "Draw samples, as CSV without a header", std::array{model_operand}, R"(
  tractate sample model.psdd -n 1000 --seed 7 > samples.csv
  tractate sample f.sdd -n 5 --given 'x0=1, x3=0'    uniform among the models
  tractate sample m.safetensors -n 64 -o samples.png
)"));
  commands.push_back(std::make_unique<FileCommand<api::InpaintOptions, api::impute_missing_values>>(
      "Impute each row's missing values, given its observed ones",
      std::array{model_operand, data_operand}, R"(
  tractate inpaint m.safetensors gaps.csv -o filled.csv
  tractate inpaint m.safetensors images.idx.gz --hide bottom -o inpainted.png
)"));
  commands.push_back(
      std::make_unique<FileCommand<api::ConditionalsOptions, api::compute_conditionals>>(
          "Each variable's distribution, given the other values of its row",
          std::array{model_operand, data_operand}, R"(
  tractate conditionals m.safetensors rows.csv       lines of: row, variable, state, probability
)"));
  commands.push_back(std::make_unique<TrainCommand>());
  commands.push_back(std::make_unique<FileCommand<api::CompressOptions, api::compress_table>>(
      "Compress a table without loss", std::array{monotone_model_operand, data_operand}, R"(
  tractate compress m.safetensors images.npy -o images.trc
)"));
  commands.push_back(std::make_unique<FileCommand<api::DecompressOptions, api::decompress_table>>(
      "Restore a compressed table", std::array{coding_model_operand, compressed_operand}, R"(
  tractate decompress m.safetensors images.trc -o images.npy
)"));
}

}  // namespace tractate::cli
