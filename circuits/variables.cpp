#include <tractate/circuits/variables.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <ranges>

#include <fmt/format.h>

#include <tractate/algebra/decimal.hpp>
#include <tractate/base/error.hpp>
#include <tractate/base/text.hpp>

namespace tractate {

Domain Domain::discrete(long count) {
  if (count < 1 || count > max_state_count) {
    throw InputError(fmt::format("a variable has from 1 to 2^20 states, not {}", count));
  }
  return {static_cast<State>(count)};
}

Domain Domain::from_labels(std::span<const std::string> names) {
  Domain domain = discrete(std::ssize(names));
  domain.labels = std::make_shared<const StateLabels>(names);
  return domain;
}

bool operator==(const Domain& a, const Domain& b) {
  if (a.state_count != b.state_count || a.range != b.range) return false;
  if (a.labels && b.labels) return a.labels == b.labels || *a.labels == *b.labels;
  const StateLabels* labels = a.labels ? a.labels.get() : b.labels.get();
  return labels == nullptr || labels->accepts_indices() ||
         std::ranges::equal(labels->integers(), std::views::iota(0, a.state_count));
}

std::string Domain::format_value(const Rational& value) const {
  return labels ? std::string((*labels)[static_cast<State>(value.to_long().value())]) : value.str();
}

std::vector<long> Domain::values() const {
  if (labels && !labels->integers().empty()) return {std::from_range, labels->integers()};
  return {std::from_range, std::views::iota(0L, long{state_count})};
}

bool Domain::contains(const Rational& value) const {
  if (is_real()) return range.contains(value) || value == range.upper;
  return value.is_integer() && value.sign() >= 0 && value < state_count;
}

std::optional<Rational> Domain::measure() const {
  if (!is_real()) return state_count;
  if (!range.is_bounded()) return std::nullopt;
  return range.upper.value() - range.lower.value();
}

std::string Domain::str() const {
  if (!is_real() || !range.is_bounded()) return to_state_space().str();
  return fmt::format("[{}, {}]", range.lower.value().str(), range.upper.value().str());
}

Variables Variables::binary(Variable count) {
  Variables variables;
  for (Variable v = 0; v < count; ++v) variables.declare(format_default_name(v), {});
  return variables;
}

Variable Variables::at(std::string_view variable_name) const {
  if (const Variable v = find(variable_name); v != no_id) return v;
  std::string available = size() == 0 ? "it has none" : fmt::format("it has {}", name(0));
  if (size() > 1)
    available += fmt::format("{}{}", size() == 2 ? " and " : ", ..., ", name(size() - 1));
  throw InputError(
      fmt::format("the model has no variable {}; {}", quote(variable_name), available));
}

double Variables::count_joint_states() const {
  return has_real_variable() ? HUGE_VAL : std::ranges::fold_left(states_, 1.0, std::multiplies());
}

Domain Variables::domain(Variable v) const {
  if (is_real(v)) return Domain::real(ranges_.at(v));
  const auto entry = labels_.find(v);
  return {states_[v], {}, entry == labels_.end() ? nullptr : entry->second};
}

std::span<const long> Variables::get_integer_labels(Variable v) const {
  const auto entry = labels_.find(v);
  return entry == labels_.end() ? std::span<const long>() : entry->second->integers();
}

std::vector<Rational> Variables::get_numeric_values(Variable v) const {
  const Domain variable_domain = domain(v);
  const StateLabels* labels = variable_domain.labels.get();
  std::vector<Rational> values;
  for (State s = 0; labels && s < variable_domain.state_count; ++s) {
    // Parsing as a double first bounds the exponent.
    const Cell cell = parse_cell((*labels)[s]);
    if (!std::isfinite(cell.value)) break;
    const bool is_exact = cell.kind == Cell::Kind::boolean || cell.value == 0;
    values.push_back(is_exact ? Rational::from_double(cell.value)
                              : Rational::parse((*labels)[s]).value());
  }
  if (std::ssize(values) == variable_domain.state_count) return values;
  if (labels && !labels->accepts_indices()) {
    throw InputError(
        fmt::format("{0} is in {1} and has no numeric value, since an index could be mistaken for "
                    "one of these labels; use an indicator such as [{0}={2}]",
                    name(v), abbreviate(variable_domain.str(), 200), quote((*labels)[0])));
  }
  return {std::from_range, variable_domain.values()};
}

State Variables::resolve_state(Variable v, const Cell& cell) const {
  const StateSpace space = domain(v).to_state_space();
  if (const auto state = space.find_state(cell)) return *state;
  throw InputError(fmt::format("{} has no state {}; it is in {}{}", name(v),
                               quote(format_cell(cell)), abbreviate(domain(v).str(), 200),
                               space.is_ambiguous_index(cell) ? ambiguous_index_hint : ""));
}

Schema Variables::to_schema() const {
  Schema schema{names_, std::vector<StateSpace>(size())};
  for (Variable v = 0; v < size(); ++v) schema.spaces[v].state_count = states_[v];
  for (const auto& [v, labels] : labels_) schema.spaces[v].labels = labels;
  return schema;
}

Variable Variables::declare(std::string_view name, const Domain& new_domain) {
  if (const Variable existing = find(name); existing != no_id) {
    if (domain(existing) == new_domain) {
      if (new_domain.labels) labels_.emplace(existing, new_domain.labels);
      return existing;
    }
    throw InputError(fmt::format("the variable {} is declared both in {} and in {}", quote(name),
                                 domain(existing).str(), new_domain.str()));
  }
  if (size() == max_count)
    throw Refusal(fmt::format("the variable {} exceeds the limit of 2^24 variables", quote(name)));
  if (new_domain.is_real()) ranges_.emplace(size(), new_domain.range);
  if (new_domain.labels) labels_.emplace(size(), new_domain.labels);
  states_.push_back(new_domain.state_count);
  return names_.add(name);
}

Evidence::Evidence(const Variables& variables,
                   std::initializer_list<std::pair<std::string_view, Rational>> values)
    : Evidence(variables) {
  for (const auto& [name, observed] : values) observe(variables, variables.at(name), observed);
}

void Evidence::observe(const Variables& variables, Variable v, const Rational& observed) {
  const Domain domain = variables.domain(v);
  if (!domain.contains(observed)) {
    throw InputError(fmt::format("{} = {} is outside its domain, {}", variables.name(v),
                                 to_decimal(observed, 25), domain.str()));
  }
  if (domain.is_real()) reals_.insert_or_assign(v, observed);
  states_[v] = domain.is_real() ? 0 : static_cast<State>(observed.to_long().value());
}

Rational Evidence::value(Variable v) const {
  const auto entry = reals_.find(v);
  return entry != reals_.end() ? entry->second : Rational(states_[v]);
}

Witness::NamedValues Evidence::to_named_values(const Variables& variables) const {
  Witness::NamedValues values;
  for (Variable v = 0; v < variables.size(); ++v) {
    if (is_observed(v))
      values.emplace_back(variables.name(v), variables.domain(v).format_value(value(v)));
  }
  return values;
}

Evidence make_evidence(const NamedState& state, const Variables& variables) {
  Evidence evidence(variables);
  for (const auto& [name, value] : state) {
    if (const Variable v = variables.find(name); v != no_id) evidence.observe(variables, v, value);
  }
  return evidence;
}

std::optional<Evidence> merge_evidence(const Variables& variables, Evidence first,
                                       const Evidence& second) {
  for (Variable v = 0; v < variables.size(); ++v) {
    if (!second.is_observed(v)) continue;
    if (first.is_observed(v) && first.value(v) != second.value(v)) return std::nullopt;
    first.observe(variables, v, second.value(v));
  }
  return first;
}

}  // namespace tractate
