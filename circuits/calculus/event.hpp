#pragma once

#include <tractate/circuits/calculus/formula.hpp>

namespace tractate {

/// A conjunction of conditions on the variables of a distribution.
struct Event {
  /// A condition on a real variable. `indicator` may differ from `contains` on a null set.
  struct Range {
    std::string variable;
    Formula indicator;
    std::function<bool(const Rational&)> contains;
  };

  /// The variables that have one value each.
  NamedState values{};
  /// Functions with the values 0 and 1, such as sets of states and thresholds on a predictor.
  std::vector<Formula> indicators{};
  std::vector<Range> ranges{};
  /// The text of `indicators` and `ranges`, for messages.
  std::string description{};

  /// Returns functions whose product is the indicator of `indicators` and `ranges` on the
  /// completions of `observed`. A range on an observed variable is decided exactly.
  [[nodiscard]] std::vector<Formula> list_factors(const NamedState& observed) const;
  /// Returns the event with `observed` added to its values. It is impossible if they conflict.
  [[nodiscard]] Event with_values(const NamedState& observed) const;
};

/// Returns the union of `first` and `second`, or nullopt if they give a variable different values.
[[nodiscard]] std::optional<NamedState> merge_states(NamedState first, const NamedState& second);

/// Reports that a distribution was conditioned on an event of probability zero.
class ImpossibleEvidence : public InputError {
 public:
  ImpossibleEvidence(const Event& evidence, const Variables& variables);
};

}  // namespace tractate
