#include <tractate/api/train.hpp>

#include <filesystem>

#include <fmt/format.h>

#include <tractate/api/file_options.hpp>
#include <tractate/base/plotting/plot.hpp>
#include <tractate/base/text.hpp>
#include <tractate/learning/run.hpp>
#include <tractate/learning/type_inference.hpp>
#include <tractate/tensor/exact/enclosures.hpp>
#include <tractate/tensor/fit/fit.hpp>

namespace tractate::api {
namespace {

/// The names of the kinds that dpp::fit trains. "simplepgc" is the paper's name for "pgc".
constexpr std::array<std::string_view, 3> determinantal_kinds{"dpp", "pgc", "simplepgc"};

std::string draw_learning_curve(const learning::TrainingState& state,
                                const std::string& model_path) {
  plotting::LinePlot plot{
      model_path.empty()
          ? "Learning curve"
          : "Learning curve of " + std::filesystem::path(model_path).filename().string(),
      {"epoch"},
      {"mean log-likelihood (nats)"},
      {{"training, during the epoch"}, {"validation"}}};
  double epoch = 0;
  for (const auto& [training, validation] : state.history) {
    plot.series[0].points.push_back({++epoch, training});
    if (validation) plot.series[1].points.push_back({epoch, *validation});
  }
  if (plot.series[1].points.empty()) plot.series.pop_back();
  return plotting::to_svg(plot);
}

void log_holdout(double fraction) {
  if (fraction > 0)
    log_info(fmt::format("{:.3g}% of the rows are held out, for early stopping", 100 * fraction));
}

/// Logs each variable's type. A run of more than three equal types takes one line.
void log_column_types(const Schema& schema) {
  std::vector<std::vector<std::string>> lines;
  for (Variable first = 0, end = 0; first < schema.size(); first = end) {
    const std::string type = learning::describe_column(schema.spaces[first]);
    while (end < schema.size() && learning::describe_column(schema.spaces[end]) == type) ++end;
    if (end - first <= 3) end = first + 1;
    const std::string last = end - first > 1 ? fmt::format(" to {}", schema.name(end - 1)) : "";
    lines.push_back({fmt::format("  {}{}", schema.name(first), last), type});
  }
  const std::string text = format_columns(lines);
  log_info("the columns are\n" + text.substr(0, text.size() - 1));
}

void log_layered_model(const tensor::Network& network, const tensor::Settings& settings) {
  log_column_types(network.signature().to_schema());
  log_info(fmt::format(
      "{} model: {}, {} layers of {} units, {} weights; {} at rate {}, {}",
      get_enum_name(settings.kind.value()), get_enum_name(settings.structure.value()),
      get_enum_name(settings.layer.value()), settings.units.value() >> settings.growths.value_or(0),
      network.parameter_count(), get_enum_name(settings.optimizer.value()), settings.rate.value(),
      settings.batch == 0 ? "on all rows at once"
                          : fmt::format("in batches of {}", settings.batch.value())));
  log_holdout(settings.holdout.value());
}

void log_determinantal_model(const dpp::DeterminantalPgc& model, const dpp::Settings& settings) {
  log_info(fmt::format("{} of rank {} on {} groups of up to {}, {} parameters; adam at rate {}",
                       model.component_count() == 1
                           ? "a DPP"
                           : fmt::format("a mixture of {} DPPs", model.component_count()),
                       model.rank(), model.groups().size(), settings.group_size.value(),
                       model.parameters.size(), settings.rate.value()));
  log_holdout(settings.holdout.value());
}

/// Returns whether dpp::fit trains the model. A resumed run need not name its kind again.
bool is_determinantal_run(const TrainOptions& options) {
  if (!options.kind.empty()) return std::ranges::contains(determinantal_kinds, options.kind);
  const std::string checkpoint = learning::make_checkpoint_path(options.output);
  if (!options.resume || !std::filesystem::exists(checkpoint)) return false;
  InputFile file(checkpoint);
  return dpp::is_determinantal(file);
}

/// Returns the settings of a layered circuit. Throws an InputError if an option of the
/// determinantal kinds is set.
tensor::Settings make_layered_settings(TrainOptions options, const Context& context) {
  for (const Option& option : OptionTable(options.determinantal)) {
    if (option.is_set())
      throw InputError(fmt::format("`{}` is for the kinds dpp and pgc", option.name));
  }
  if (!options.kind.empty()) OptionTable(options.layered).at("kind").set(options.kind);
  options.layered.seed = context.seed;
  return options.layered;
}

/// Returns the settings of a determinantal model, including those that it shares with layered
/// circuits. Throws an InputError if any other option of those is set.
dpp::Settings make_determinantal_settings(TrainOptions options, const Context& context) {
  dpp::Settings& settings = options.determinantal;
  const OptionTable table(settings);
  for (const Option& option : OptionTable(options.layered)) {
    const std::string value = format_option_value(option.get());
    if (!option.is_set() || (option.name == "optimizer" && value == "adam")) continue;
    const Option* shared = table.find(option.name);
    if (shared == nullptr)
      throw InputError(fmt::format("`{}` {} is not for the kinds dpp and pgc", option.name, value));
    shared->set(option.get());
  }
  settings.seed = context.seed;
  if (context.device == Device::cuda || !options.vtree.empty())
    throw InputError("the kinds dpp and pgc train on the CPU, without a vtree");
  if (options.kind != "dpp") return settings;
  if (settings.group_size > 1U || settings.components > 1U)
    throw InputError("a DPP has `group_size` 1 and `components` 1; the kind pgc has more");
  settings.group_size = settings.components = 1;
  return settings;
}

/// One call of `train_model`: its inputs, and the reports during and after the run.
class TrainingJob {
 public:
  TrainingJob(const Input& data, const TrainOptions& options, const Context& context)
      : options_(options), context_(context), curve_path_(options.curve) {
    reject_ignored(!options.tensor_cores && context.device != Device::cuda, TrainOptions::operation,
                   "tensor_cores", "without `device` cuda");
    reject_ignored(options.resume && options.output.empty(), TrainOptions::operation, "resume",
                   "without `output`");
    if (options.output == "-")
      throw InputError("a model is a file; it cannot go to the standard output");
    const OutputValidator validator =
        make_output_validator({data, options.valid}, {.vtree = options.vtree});
    validator.check(options.output, {"safetensors", ""});
    validator.check_extension(options.curve, {"svg"});
    backend_ = context.open_backend(options.tensor_cores);
    if (!options.output.empty()) {
      learning::check_regular_model_path(options.output);
      if (curve_path_.empty())
        curve_path_ = learning::make_sibling_path(options.output, ".curve.svg");
    }
    validator.protect_inputs(curve_path_);
    // Opening the curve's file reports an unwritable path before the run.
    if (!curve_path_.empty()) static_cast<void>(OutputFile(curve_path_));

    for (const auto& [name, type] : options.columns)
      column_types_[name] = learning::parse_column_type(type);
    table_ = data.load_table({.header = options.header});
    if (!options.valid.empty()) validation_ = options.valid.load_table({.header = options.header});
  }

  TrainResult train_layered() {
    std::optional<Vtree> vtree;
    if (!options_.vtree.empty()) vtree = read_vtree(options_.vtree).vtree;
    tensor::FitOptions fit_options{.settings = make_layered_settings(options_, context_)};
    set_common_options(fit_options);
    fit_options.vtree = vtree ? &*vtree : nullptr;
    fit_options.make_high_precision_evaluator = tensor::make_ball_evaluator;
    fit_options.backend = backend_;
    fit_options.communicator = context_.communicator;
    fit_options.at_start = log_layered_model;
    tensor::Fit fit = tensor::fit(*table_, fit_options);
    if (!context_.communicator->is_root()) return {};
    TrainResult result = summarize(fit, fit.network.signature().to_schema(), fit.parameter_count);
    result.model = make_layered(std::move(fit.network), backend_);
    return result;
  }

  TrainResult train_determinantal() {
    if (!context_.communicator->is_root()) return {};
    if (context_.communicator->size() > 1)
      note("the kinds dpp and pgc train on the first rank alone");
    dpp::FitOptions fit_options{.settings = make_determinantal_settings(options_, context_)};
    set_common_options(fit_options);
    fit_options.at_start = log_determinantal_model;
    const dpp::Fit fit = dpp::fit(*table_, fit_options);
    TrainResult result =
        summarize(fit, fit.model.variables().to_schema(), fit.model.parameters.size());
    result.model = fit.model.make_process();
    return result;
  }

 private:
  /// Sets the members that tensor::FitOptions and dpp::FitOptions have in common.
  void set_common_options(auto& fit_options) {
    fit_options.epochs = options_.epochs;
    fit_options.validation = validation_.get();
    fit_options.columns = column_types_;
    fit_options.output = options_.output;
    fit_options.resume = options_.resume;
    fit_options.after_epoch = [this](const learning::TrainingState& state) { report_epoch(state); };
    fit_options.should_stop = options_.should_stop;
  }

  /// Logs the scores and redraws the curve, at most once a second.
  void report_epoch(const learning::TrainingState& state) {
    if (!context_.communicator->is_root()) return;
    if (since_last_report_ && since_last_report_->elapsed_seconds() < 1) return;
    since_last_report_.emplace();
    const auto& [training, validation] = state.history.back();
    log_info(fmt::format("epoch {}: training {:.6g}{}", state.history.size(), training,
                         validation ? fmt::format(", validation {:.6g}", *validation) : ""));
    if (!curve_path_.empty()) write_file(curve_path_, draw_learning_curve(state, options_.output));
  }

  /// Writes the final curve, and returns the result of a tensor::Fit or a dpp::Fit without a model.
  [[nodiscard]] TrainResult summarize(const auto& fit, const Schema& schema,
                                      std::size_t parameter_count) const {
    TrainResult result{.schema = schema,
                       .parameter_count = parameter_count,
                       .rows_per_second = fit.rows_per_second,
                       .mean_log_likelihood = fit.mean_log_likelihood,
                       .state = fit.state,
                       .settings = fit.settings,
                       .curve_svg = draw_learning_curve(fit.state, options_.output),
                       .output = options_.output,
                       .curve = curve_path_};
    if (std::ranges::none_of(result.schema.spaces, &StateSpace::is_real))
      result.bits_per_dimension = fit.bits_per_dimension;
    if (const std::size_t best_epoch = fit.state.find_best_epoch(); best_epoch != 0)
      result.validation_log_likelihood = fit.state.history[best_epoch - 1].validation;
    if (!curve_path_.empty()) write_file(curve_path_, result.curve_svg);
    return result;
  }

  const TrainOptions& options_;
  const Context& context_;
  std::string curve_path_;
  std::shared_ptr<tensor::Backend> backend_;
  learning::ColumnTypes column_types_;
  std::shared_ptr<const Table> table_;
  std::shared_ptr<const Table> validation_;
  std::optional<Stopwatch> since_last_report_;
};

}  // namespace

void TrainOptions::declare(OptionTable& table) {
  table.add("output", output, "The model file, beside which the checkpoint is written")
      .set_value_name("MODEL");
  table.add("valid", valid, "The validation data, for early stopping").set_value_name("DATA");
  table.add("columns", columns, "A column's type, in place of the inferred one")
      .set_choices({"categorical", "integer", "real", "ignore"})
      .set_value_name("NAME=TYPE");
  declare_header(table, header);
  table.add("tensor_cores", tensor_cores, "Multiply matrices in TF32 on a GPU");
  table.add("resume", resume, "Continue from the checkpoint beside the model file");
  table.add("curve", curve, "The file for the learning curve")
      .set_value_name("OUT.svg")
      .set_default_text("beside the model file");

  OptionTable layered_table(layered);
  std::vector<std::string_view> kinds = layered_table.at("kind").choices;
  kinds.append_range(determinantal_kinds);
  table.set_group("The model");
  table.add("kind", kind, "The model class").set_choices(kinds).set_default_text("monotone");
  table.add("vtree", vtree, "A vtree to use as the region graph").set_value_name("FILE");
  table.set_group("Learning");
  table.add("epochs", epochs, "The maximum number of epochs")
      .set_range(0, 1e9)
      .set_default_text("until early stopping");
  for (const Option& option : layered_table) {
    if (!is_one_of(option.name, {"kind", "seed"})) table.add(option);
  }
  for (const Option& option : OptionTable(determinantal)) {
    if (layered_table.find(option.name) == nullptr) table.add(option);
  }
}

TrainResult train_model(const Input& data, const TrainOptions& options, const Context& context) {
  return run_operation(options, context, [&] {
    TrainingJob job(data, options, context);
    return is_determinantal_run(options) ? job.train_determinantal() : job.train_layered();
  });
}

}  // namespace tractate::api
