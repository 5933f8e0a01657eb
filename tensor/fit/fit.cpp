// Maximum-likelihood training of a layered circuit: it encodes the data, designs or restores the
// network, and hands its steps to the driver of learning/run.hpp.

#include <tractate/tensor/fit/fit.hpp>

#include <fmt/format.h>

#include <tractate/base/mean.hpp>
#include <tractate/base/progress.hpp>
#include <tractate/learning/run.hpp>
#include <tractate/learning/type_inference.hpp>
#include <tractate/tensor/fit/design.hpp>
#include <tractate/tensor/fit/quadrature.hpp>
#include <tractate/tensor/fit/sparsity.hpp>
#include <tractate/tensor/model/file.hpp>
#include <tractate/tensor/training_step.hpp>

namespace tractate::tensor {
namespace {

/// The names under which a checkpoint stores the optimizer's running statistics.
constexpr std::array<const char*, 2> moment_names{"first", "second"};

/// The encoded tables of a run, with all that is derived from them before the first step.
struct TrainingData {
  Data training;
  std::optional<Data> validation;
  std::vector<ColumnProfile> profiles;
  Signature signature;
};

Schema infer_schema(const Table& table, const learning::TrainingColumns& variables,
                    const Table* validation, const Settings& settings, bool is_image) {
  learning::TypeInferenceOptions inference{.validation = validation,
                                           .is_image = is_image,
                                           .state_count = settings.states,
                                           .max_state_count = Input::max_state_count};
  if (settings.input)
    inference.numeric_type = Input{*settings.input}.is_real() ? learning::ColumnType::real
                                                              : learning::ColumnType::integer;
  return {variables.names, learning::infer_state_spaces(table, variables, inference)};
}

/// Encodes the tables and completes `settings`. `stored` is the checkpoint's signature, or null.
TrainingData prepare_data(const Table& table, const FitOptions& options, const Signature* stored,
                          Settings& settings) {
  const std::size_t axis_count = table.shape().size();
  const std::vector<std::size_t> image_shape = settings.shape.value_or(
      axis_count == 2 || axis_count == 3 ? table.shape() : std::vector<std::size_t>());
  const learning::TrainingColumns variables(table, options.columns);
  const bool infers_types = stored == nullptr || !options.columns.empty();
  const Schema schema = infers_types ? infer_schema(table, variables, options.validation, settings,
                                                    !image_shape.empty())
                                     : stored->to_schema();
  if (stored != nullptr && schema != stored->to_schema())
    throw InputError(
        fmt::format("the column types give other variables than those of the checkpoint {}",
                    learning::make_checkpoint_path(options.output)));
  const auto encode = [&](const Table& source) {
    Columns columns = infers_types ? variables.match(source) : match_columns(source, schema.names);
    return Data(EncodedTable(source, std::move(columns), schema), schema.names);
  };
  Data training = encode(table);
  std::optional<Data> validation;
  if (options.validation) validation = encode(*options.validation);
  std::vector<ColumnProfile> profiles = profile_columns(training, schema.names);
  if (std::ranges::none_of(profiles, &ColumnProfile::count))
    throw InputError(table.name(), 0, "every value is missing");
  settings = fill_defaults(settings, {table.rows(), schema.size(), image_shape,
                                      std::ranges::none_of(schema.spaces, &StateSpace::is_real),
                                      options.validation != nullptr, options.epochs.has_value()});
  Signature signature =
      stored != nullptr
          ? *stored
          : choose_inputs(schema, profiles, validation ? &*validation : nullptr, settings);
  return {std::move(training), std::move(validation), std::move(profiles), std::move(signature)};
}

/// Takes the optimizer's steps on a network, and prunes and grows it between epochs.
class NetworkLearner final : public learning::PersistentLearner {
 public:
  /// All arguments must outlive the learner, and `settings` must be complete.
  NetworkLearner(Network& network, const TrainingData& data, const Settings& settings,
                 const FitOptions& options, const learning::TrainingRun& run)
      : network_(network), data_(data), settings_(settings), options_(options), run_(run) {
    if (settings.kind == Kind::qpc)
      quadrature_.emplace(network, settings.hidden_units.value(), settings.seed.value());
    for (const ColumnProfile& column : data.profiles) {
      spreads_.push_back(static_cast<float>(column.spread));
      const double floor =
          settings.variance_floor ? std::sqrt(*settings.variance_floor) : column.spread / 100;
      min_deviations_.push_back(static_cast<float>(std::max(floor, column.resolution())));
    }
  }

  /// Creates the optimizer's state, from `checkpoint` unless that is null.
  void start_optimizer(NetworkFile* checkpoint) {
    if (checkpoint != nullptr && quadrature_) quadrature_->restore(checkpoint->learner);
    stepper_ =
        std::make_unique<TrainingStep>(network_, Precision::float32, backend_, communicator_);
    for (std::size_t i = 0; checkpoint != nullptr && i < count_moments(); ++i) {
      if (!checkpoint->arrays.contains(moment_names.at(i)))
        throw InputError(
            run_.checkpoint_path(), 0,
            fmt::format("the optimizer's state is missing: there are no tensors {}/...",
                        moment_names.at(i)));
      stepper_->set_moments(i, std::move(checkpoint->arrays[moment_names.at(i)]));
    }
  }
  /// Frees the optimizer's state and the gradient.
  void stop_optimizer() { stepper_.reset(); }

  /// Throws an InputError if the run is too short to grow, or if the ranks disagree.
  void check_plan() const {
    if (count_growth_epochs() > 0 && run_.max_epochs() <= count_growth_epochs())
      throw InputError(
          fmt::format("the growths take {} epochs, so `epochs` must exceed that, got {}",
                      count_growth_epochs(), run_.max_epochs()));
    // The CPU and the GPU lay out their gradients differently.
    if (!communicator_.is_equal_on_all_ranks(
            backend_->name() == make_cpu_backend()->name() ? "cpu" : "gpu"))
      throw InputError(fmt::format("the ranks must all use the CPU, or all a GPU; rank {} uses {}",
                                   communicator_.rank(), backend_->name()));
    if (!communicator_.is_equal_on_all_ranks(run_.data_hash() + settings_.format_json() +
                                             run_.state().format_json()))
      throw InputError(fmt::format(
          "the ranks have read different data or checkpoints (rank {} has data hash {} and {} "
          "epochs); they need a shared directory",
          communicator_.rank(), run_.data_hash(), run_.state().history.size()));
  }

  /// Prunes and grows the network at the end of each of the first `growths` annealing periods.
  void start_epoch(const learning::TrainingState& state) override {
    const std::size_t epoch_count = state.history.size();
    if (epoch_count == 0 || count_growth_epochs() == 0) return;
    const std::size_t last_growth_epoch =
        std::min(count_growth_epochs(), epoch_count - epoch_count % settings_.anneal.value());
    steps_before_growth_ = state.step_count / epoch_count * last_growth_epoch;
    if (last_growth_epoch != epoch_count) return;
    constexpr std::size_t max_row_count = 20'000;
    constexpr double noise = 0.3;
    std::vector<std::uint32_t> rows = run_.training_rows();
    Rng(settings_.seed.value(), epoch_count).shuffle(rows);
    stepper_->fetch_weights();
    prune(network_,
          stepper_->compute_gradient(Batch{&data_.training, rows}.slice(0, max_row_count)));
    stop_optimizer();
    network_ = grow(network_, noise, settings_.seed.value());
    start_optimizer(nullptr);
  }

  double step(std::span<const std::uint32_t> rows, std::uint64_t step_number,
              double rate_factor) override {
    const double rate = rate_factor * settings_.rate.value();
    Update update{learning::AdamStep(rate, step_number - steps_before_growth_), spreads_,
                  min_deviations_};
    if (settings_.optimizer == Optimizer::em) {
      update.step =
          learning::EmStep{static_cast<float>(rate),
                           static_cast<float>(settings_.pseudocount.value() /
                                              static_cast<double>(run_.training_rows().size()))};
    }
    const TrainingStep::WeightUpdater update_quadrature = [&](const BlockGradients& gradients) {
      return quadrature_.value().step(gradients, update);
    };
    const Batch batch{&data_.training, rows};
    const TrainingStep::Result outcome =
        quadrature_ ? stepper_->step(batch, update_quadrature) : stepper_->step(batch, update);
    impossible_row_count_ += outcome.zero_probability_row_count;
    recomputed_step_count_ += outcome.used_higher_precision ? 1 : 0;
    return outcome.log_likelihood_sum /
           static_cast<double>(rows.size() - outcome.zero_probability_row_count);
  }

  std::optional<double> validate() override {
    // A network that has yet to grow is not a candidate for the best model.
    if (run_.validation_rows().empty() || run_.state().history.size() < count_growth_epochs())
      return std::nullopt;
    stepper_->fetch_weights();
    return compute_mean_log_likelihood(data_.validation ? *data_.validation : data_.training,
                                       run_.validation_rows());
  }

  std::span<float> fetch_parameters() override {
    stepper_->fetch_weights();
    return network_.weights();
  }

  void write_checkpoint(const std::string& path, learning::CheckpointMetadata metadata,
                        std::span<const float> best_parameters) override {
    Attachments attachments{std::move(metadata)};
    for (std::size_t i = 0; i < count_moments(); ++i)
      attachments.arrays[moment_names.at(i)] = stepper_->get_moments(i);
    const std::vector<float> quadrature_state =
        quadrature_ ? quadrature_->export_state() : std::vector<float>();
    attachments.learner = quadrature_state;
    if (!best_parameters.empty() && run_.state().find_best_epoch() != run_.state().history.size())
      attachments.arrays["best"] = best_parameters;
    save_network(network_, path, attachments);
  }

  void write_model(const std::string& path, std::span<const float> parameters) override {
    save_network(network_, path, {.weights = parameters});
  }

  /// Returns the mean over `rows` of `data`. Each rank evaluates its share of them.
  [[nodiscard]] double compute_mean_log_likelihood(const Data& data,
                                                   std::span<const std::uint32_t> rows) const {
    const Batch local_rows{&data, communicator_.get_shard(rows)};
    double mean =
        local_rows.size() == 0
            ? 0
            : compute_mean(Inference(network_, options_.make_high_precision_evaluator, backend_)
                               .compute_log_likelihoods(local_rows));
    mean *= static_cast<double>(local_rows.size()) / static_cast<double>(rows.size());
    communicator_.all_reduce_sum(std::span(&mean, 1));
    return mean;
  }

  [[nodiscard]] std::size_t count_parameters() const {
    return quadrature_                 ? quadrature_->parameter_count()
           : count_growth_epochs() > 0 ? count_nonzero_parameters(network_)
                                       : network_.parameter_count();
  }

  /// Tells the user about variances at their floor, skipped rows and recomputed steps.
  void report_warnings() const {
    std::size_t floored_count = 0;
    Variable example = 0;
    network_.for_each_block([&](const Component&, LayerId layer, const Block& block) {
      const Variable v = network_.structure()[layer].variable;
      for (std::size_t k = 0; k < block.units && block.constraint == Constraint::gaussian; ++k) {
        if (network_.row(block, 1)[k] <= min_deviations_[v] && floored_count++ == 0) example = v;
      }
    });
    if (floored_count > 0) {
      const ColumnProfile& column = data_.profiles[example];
      note(fmt::format(
          "{} Gaussian{} hit the variance floor, as on {}, where it is {:.3g}; {}", floored_count,
          floored_count == 1 ? "" : "s", network_.signature().names[example],
          min_deviations_[example] * min_deviations_[example],
          column.resolution() > column.spread / 100
              ? "single precision allows no less at its magnitude, so subtract its mean"
              : "repeated values cause that"));
    }
    if (impossible_row_count_ > 0)
      note(fmt::format("{} times, a row had probability 0 and was left out of its step",
                       impossible_row_count_));
    if (recomputed_step_count_ > 0)
      note(fmt::format("{} steps needed more than single precision, for all or some of their rows",
                       recomputed_step_count_));
  }

 private:
  /// Returns the number of running statistics that the tensor engine keeps for each weight.
  [[nodiscard]] std::size_t count_moments() const {
    return quadrature_ ? 0 : settings_.optimizer == Optimizer::adam ? 2 : 1;
  }
  [[nodiscard]] std::size_t count_growth_epochs() const {
    return std::size_t{settings_.growths.value_or(0)} * settings_.anneal.value_or(0);
  }

  Network& network_;
  const TrainingData& data_;
  const Settings& settings_;
  const FitOptions& options_;
  const learning::TrainingRun& run_;
  const Communicator& communicator_ = *options_.communicator;
  std::shared_ptr<Backend> backend_ = options_.backend ? options_.backend : make_cpu_backend();
  std::optional<Quadrature> quadrature_;
  std::unique_ptr<TrainingStep> stepper_;
  // For each variable: the scale of Adam's steps in a Gaussian's mean, and its minimum deviation.
  std::vector<float> spreads_;
  std::vector<float> min_deviations_;
  /// Adam restarts at each growth, so its step number counts from there.
  std::uint64_t steps_before_growth_ = 0;
  std::size_t impossible_row_count_ = 0;
  std::size_t recomputed_step_count_ = 0;
};

}  // namespace

Fit fit(const Table& table, const FitOptions& options) {
  learning::TrainingRun run(table, {.epochs = options.epochs,
                                    .validation = options.validation,
                                    .output = options.output,
                                    .resume = options.resume,
                                    .is_writer = options.communicator->is_root()});
  Settings settings = options.settings;
  std::unique_ptr<NetworkFile> checkpoint;
  if (run.is_resuming()) {
    InputFile file(run.checkpoint_path());
    checkpoint = std::make_unique<NetworkFile>(read_network_file(file));
    run.restore(file, checkpoint->metadata, checkpoint->arrays["best"], OptionTable(settings));
  } else if (options.vtree != nullptr) {
    if (const Regions structure = settings.structure.value_or(Regions::vtree);
        structure != Regions::vtree)
      throw InputError(
          fmt::format("give a vtree or `structure` {}, not both", get_enum_name(structure)));
    settings.structure = Regions::vtree;
  }
  const TrainingData data = prepare_data(
      table, options, checkpoint ? &checkpoint->network.signature() : nullptr, settings);
  run.split_rows(settings.holdout.value(), settings.seed.value());
  Network network =
      checkpoint ? std::move(checkpoint->network)
                 : design_network(data.signature, settings, {&data.training, run.training_rows()},
                                  data.profiles, options.vtree);
  if (!checkpoint && options.initialize) options.initialize(network);

  NetworkLearner learner(network, data, settings, options, run);
  learner.start_optimizer(checkpoint.get());
  checkpoint.reset();
  learner.check_plan();
  if (options.at_start) options.at_start(network, settings);
  // A GPU without the memory to validate fails here instead of after the first epoch.
  if (options.backend) static_cast<void>(learner.validate());
  const auto variable_count = static_cast<double>(data.profiles.size());
  run.train(
      learner,
      {.batch_size = settings.batch == 0 ? run.training_rows().size() : settings.batch.value(),
       .seed = settings.seed.value(),
       .min_improvement = 2e-4 * variable_count,
       .patience = settings.patience.value(),
       .annealing_period = settings.anneal.value_or(0),
       .max_score_drop = 3 * variable_count,
       .after_epoch = options.after_epoch,
       .should_stop = options.should_stop},
      settings.format_json(), settings.rate.value());
  learner.stop_optimizer();

  double mean = 0;
  if (options.is_reporting) {
    learner.report_warnings();
    mean = learner.compute_mean_log_likelihood(data.training,
                                               learning::make_row_indices(table.rows()));
  }
  const std::size_t parameter_count = learner.count_parameters();
  return {std::move(network),
          settings,
          run.state(),
          parameter_count,
          run.rows_per_second(),
          mean,
          options.is_reporting ? data.training.to_bits_per_dimension(mean) : 0};
}

}  // namespace tractate::tensor
