#include <tractate/circuits/queries/map/local_search.hpp>

#include <algorithm>
#include <cmath>

#include <tractate/circuits/queries/data_set.hpp>

namespace tractate {
namespace {

constexpr std::size_t start_sample_count = 8;
/// A smaller increase of a log-probability may be a rounding error.
constexpr double min_move_gain = 1e-9;
/// A real variable has converged when its step has shrunk by this factor.
constexpr double min_step_fraction = 0x1p-16;

}  // namespace

LocalSearch::LocalSearch(const Model& model, const Evidence& given)
    : model_(model),
      variables_(model.variables()),
      given_(given),
      initial_steps_(variables_.size()) {
  std::vector<double> samples;
  model.sample(start_sample_count, given, 0,
               [&](std::span<const double> rows, std::size_t) { samples.append_range(rows); });
  best_sample_ = select_best_row(samples);
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const auto v = static_cast<Variable>(i % variables_.size());
    if (variables_.is_real(v) && !given.is_observed(v))
      initial_steps_[v] += std::abs(samples[i] - best_sample_.values[v]) / start_sample_count;
  }
}

Evidence LocalSearch::to_evidence(std::span<const double> values) const {
  Evidence state = given_;
  for (Variable v = 0; v < variables_.size(); ++v) {
    if (!given_.is_observed(v)) state.observe(variables_, v, Rational::from_double(values[v]));
  }
  return state;
}

Table LocalSearch::make_table(std::span<const double> rows) const {
  Table table(variables_.size());
  table.set_encoded();
  table.push_all(rows);
  return table;
}

ScoredState LocalSearch::select_best_row(std::span<const double> rows) const {
  const std::vector<double> logs = model_.log_probabilities(make_table(rows));
  const auto best = std::ranges::max_element(logs);
  return {{std::from_range,
           rows.subspan((best - logs.begin()) * std::size_t{variables_.size()}, variables_.size())},
          *best};
}

ScoredState LocalSearch::replace_states(const ScoredState& start,
                                        std::span<const State> states) const {
  std::vector<double> values = start.values;
  for (Variable v = 0; v < variables_.size(); ++v) {
    if (states[v] != unobserved) values[v] = states[v];
  }
  return values == start.values ? start : select_best_row(values);
}

std::vector<LocalSearch::Move> LocalSearch::find_discrete_moves(const ScoredState& state) const {
  std::vector<Move> moves;
  const auto add_moves = [&](std::span<const double> conditionals, std::size_t) {
    for (Variable v = 0; v < variables_.size(); ++v) {
      const std::span<const double> probabilities = conditionals.first(variables_.state_count(v));
      conditionals = conditionals.subspan(probabilities.size());
      if (probabilities.empty() || given_.is_observed(v)) continue;
      const auto best = std::ranges::max_element(probabilities);
      const double gain =
          std::log(*best / probabilities[static_cast<std::size_t>(state.values[v])]);
      if (gain > min_move_gain)
        moves.push_back({v, static_cast<double>(best - probabilities.begin()), gain});
    }
  };
  try {
    model_.conditionals(make_table(state.values), add_moves);
  } catch (const Refusal&) {
    moves.clear();
  }
  return moves;
}

std::vector<LocalSearch::Move> LocalSearch::find_real_moves(const ScoredState& state,
                                                            std::vector<double>& steps) const {
  std::vector<Move> moves;
  std::vector<double> rows;
  for (Variable v = 0; v < variables_.size(); ++v) {
    if (steps[v] == 0) continue;
    for (const double value : {state.values[v] - steps[v], state.values[v] + steps[v]}) {
      moves.push_back({v, value, 0});
      rows.append_range(state.values);
      rows[rows.size() - variables_.size() + v] = value;
    }
  }
  if (moves.empty()) return moves;
  const std::vector<double> logs = model_.log_probabilities(make_table(rows));
  std::vector<Move> improving_moves;
  for (std::size_t i = 0; i < moves.size(); i += 2) {
    const std::size_t best = logs[i] >= logs[i + 1] ? i : i + 1;
    const Variable v = moves[best].variable;
    if (const double gain = logs[best] - state.log_probability; gain > min_move_gain) {
      improving_moves.push_back({v, moves[best].value, gain});
    } else {
      steps[v] = steps[v] > min_step_fraction * initial_steps_[v] ? steps[v] / 2 : 0;
    }
  }
  return improving_moves;
}

ScoredState LocalSearch::ascend(ScoredState state, const Deadline& deadline) const {
  std::vector<double> steps = initial_steps_;
  while (!deadline.has_expired()) {
    std::vector<Move> moves = find_discrete_moves(state);
    moves.append_range(find_real_moves(state, steps));
    if (moves.empty()) {
      if (std::ranges::max(steps) == 0) break;
      continue;
    }
    // Moves interact, so the best 1, 2, 4, ... of them are scored together.
    std::ranges::stable_sort(moves, std::greater(), &Move::gain);
    std::vector<double> values = state.values;
    std::vector<double> rows;
    for (std::size_t count = 1; count <= moves.size(); ++count) {
      values[moves[count - 1].variable] = moves[count - 1].value;
      if (std::has_single_bit(count) || count == moves.size()) rows.append_range(values);
    }
    ScoredState next = select_best_row(rows);
    if (next.log_probability <= state.log_probability) break;
    state = std::move(next);
  }
  return state;
}

}  // namespace tractate
