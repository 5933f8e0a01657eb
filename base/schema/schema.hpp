#pragma once

#include <memory>

#include <tractate/base/schema/state_labels.hpp>

namespace tractate {

/// The values of one variable as users write them. Tables, frames, queries and outputs all convert
/// between cells and state indices here.
struct StateSpace {
  /// The number of states, or 0 for a real variable.
  State state_count = 0;
  /// The labels, or null if the states are the integers 0 to `state_count` - 1.
  std::shared_ptr<const StateLabels> labels{};

  [[nodiscard]] bool is_real() const { return state_count == 0; }

  /// Returns the state that `cell` means, or nullopt. A number that is not a label is an index if
  /// `allow_index` is set and the labels accept indices.
  [[nodiscard]] std::optional<State> find_state(const Cell& cell, bool allow_index = true) const;
  /// Returns whether `cell` would be an index if the labels did not rule that out.
  [[nodiscard]] bool is_ambiguous_index(const Cell& cell) const;
  /// Returns the cell for `value`, which is a state index or the value of a real variable.
  [[nodiscard]] Cell to_cell(double value) const {
    return labels && value == value ? labels->to_cell(static_cast<State>(value))
                                    : Cell::from_number(value);
  }

  /// Returns the values as they are declared: "real", "0..3" or "{yes, no}".
  [[nodiscard]] std::string str() const;
};

/// A model's variables as tables see them.
struct Schema {
  NameTable names{};
  std::vector<StateSpace> spaces{};

  [[nodiscard]] std::uint32_t size() const { return names.size(); }
  [[nodiscard]] std::string_view name(std::uint32_t variable) const { return names[variable]; }
  /// Returns whether no variable is real, or has a number that is not a 32-bit integer as a label.
  [[nodiscard]] bool has_int32_values() const;

  friend bool operator==(const Schema& a, const Schema& b);
};

/// The suffix of the message about a value for which `is_ambiguous_index` holds.
inline constexpr std::string_view ambiguous_index_hint =
    "; an index could be mistaken for one of these labels, so write the label";

}  // namespace tractate
