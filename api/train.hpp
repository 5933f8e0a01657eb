#pragma once

// The `train` operation: maximum-likelihood learning of a layered circuit or a mixture of DPPs.

#include <tractate/api/context.hpp>
#include <tractate/api/input.hpp>
#include <tractate/base/schema/schema.hpp>
#include <tractate/dpp/learning/fit.hpp>
#include <tractate/tensor/fit/settings.hpp>

namespace tractate::api {

struct TrainOptions {
  static constexpr Operation operation{.name = "train", .uses_seed = true, .supports_gpu = true};

  /// The model file, beside which the checkpoint and the learning curve are written. If it is
  /// empty, the model stays in memory.
  std::string output{};
  Input valid{};
  /// The types that override the inferred ones, by column name.
  std::map<std::string, std::string> columns{};
  std::optional<bool> header{};
  bool tensor_cores = true;
  bool resume = false;
  std::string curve{};
  std::string vtree{};
  /// The name of a tensor::Kind, or "dpp" or "pgc". It replaces `layered.kind`.
  std::string kind{};
  std::optional<std::size_t> epochs{};
  /// The hyperparameters. The kinds dpp and pgc read those that they share, such as the learning
  /// rate, from here too. The seed is the Context's.
  tensor::Settings layered{};
  /// The hyperparameters that only the kinds dpp and pgc have.
  dpp::Settings determinantal{};
  /// Called on each training rank after each epoch, except in the trial runs that choose
  /// `group_size` and `components`. If it returns true, the run ends normally; an exception from it
  /// propagates. Stopping before the last growth gives a model with fewer than `units` units.
  std::function<bool(const learning::TrainingState& state)> should_stop{};

  void declare(OptionTable& table);
};

struct TrainResult {
  /// The model of the best epoch by validation, or else of the last. Only the root rank has one.
  std::optional<Object> model{};
  Schema schema{};
  std::size_t parameter_count = 0;
  double rows_per_second = 0;
  /// The mean over the training rows, in nats.
  double mean_log_likelihood = 0;
  /// Absent if a variable is real.
  std::optional<double> bits_per_dimension{};
  /// The validation score of the best epoch, if there was validation data.
  std::optional<double> validation_log_likelihood{};
  /// The scores of each epoch.
  learning::TrainingState state{};
  /// The hyperparameters, with their defaults filled in.
  std::variant<tensor::Settings, dpp::Settings> settings{};
  /// The learning curve as an SVG document.
  std::string curve_svg{};
  /// The files that were written, or empty strings.
  std::string output{};
  std::string curve{};
};

/// Learns a model of the rows of `data`. Throws an InputError for options that conflict, and a
/// Divergence if the run diverges.
[[nodiscard]] TrainResult train_model(const Input& data, const TrainOptions& options = {},
                                      const Context& context = {});

}  // namespace tractate::api
