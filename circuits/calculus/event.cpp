#include <tractate/circuits/calculus/event.hpp>

#include <fmt/format.h>

namespace tractate {
namespace {

std::string describe_event(const Event& event, const Variables& variables) {
  if (event.values.empty()) return event.description;
  return to_string(make_evidence(event.values, variables).to_named_values(variables)) +
         (event.description.empty() ? "" : ", " + event.description);
}

}  // namespace

std::vector<Formula> Event::list_factors(const NamedState& observed) const {
  std::vector<Formula> factors = indicators;
  for (const auto& [variable, indicator, contains] : ranges) {
    const auto entry = std::ranges::find(observed, variable, &NamedState::value_type::first);
    if (entry == observed.end()) {
      factors.push_back(indicator);
    } else if (!contains(entry->second)) {
      return {Formula(Number(0))};
    }
  }
  return factors;
}

Event Event::with_values(const NamedState& observed) const {
  Event result = *this;
  if (std::optional<NamedState> merged = merge_states(values, observed)) {
    result.values = std::move(*merged);
  } else {
    result.indicators = {Formula(Number(0))};
  }
  return result;
}

std::optional<NamedState> merge_states(NamedState first, const NamedState& second) {
  if (second.empty()) return first;
  std::map<std::string, Rational> values(first.begin(), first.end());
  for (const auto& [name, value] : second) {
    const auto [entry, is_new] = values.try_emplace(name, value);
    if (entry->second != value) return std::nullopt;
    if (is_new) first.emplace_back(name, value);
  }
  return first;
}

ImpossibleEvidence::ImpossibleEvidence(const Event& evidence, const Variables& variables)
    : InputError(fmt::format("the evidence {} is impossible: its probability is 0",
                             describe_event(evidence, variables))) {}

}  // namespace tractate
