#pragma once

#include <tractate/circuits/model.hpp>

namespace tractate {

/// A complete assignment, as state indices and real values, with its floating-point
/// log-probability.
struct ScoredState {
  std::vector<double> values;
  double log_probability = 0;
};

/// Searches for probable completions of evidence under any model, in floating point.
class LocalSearch {
 public:
  /// `model` and `given` must outlive the search, and `given` must have positive probability.
  LocalSearch(const Model& model, const Evidence& given);

  /// Returns the most probable of some conditional samples.
  [[nodiscard]] const ScoredState& get_best_sample() const { return best_sample_; }
  /// Returns `start` with each of `states` that is not `unobserved`.
  [[nodiscard]] ScoredState replace_states(const ScoredState& start,
                                           std::span<const State> states) const;
  /// Returns the local maximum that coordinate ascent reaches from `state`, or the best state so
  /// far when `deadline` expires.
  [[nodiscard]] ScoredState ascend(ScoredState state, const Deadline& deadline) const;
  /// Returns the evidence, completed with the free variables of `values`.
  [[nodiscard]] Evidence to_evidence(std::span<const double> values) const;

 private:
  /// A new value for one variable, with the increase of the log-probability.
  struct Move {
    Variable variable;
    double value;
    double gain;
  };

  [[nodiscard]] Table make_table(std::span<const double> rows) const;
  [[nodiscard]] ScoredState select_best_row(std::span<const double> rows) const;
  [[nodiscard]] std::vector<Move> find_discrete_moves(const ScoredState& state) const;
  /// Tries a step in both directions for each free real variable, and halves those that fail.
  [[nodiscard]] std::vector<Move> find_real_moves(const ScoredState& state,
                                                  std::vector<double>& steps) const;

  const Model& model_;
  const Variables& variables_;
  const Evidence& given_;
  ScoredState best_sample_;
  /// The first step of each variable, which is 0 unless it is free and real.
  std::vector<double> initial_steps_;
};

}  // namespace tractate
