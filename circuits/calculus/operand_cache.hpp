#pragma once

// The cache of the circuits that a query builds, and of the properties that it proves.

#include <tractate/circuits/calculus/formula.hpp>
#include <tractate/circuits/calculus/query_plan.hpp>
#include <tractate/circuits/queries/distribution.hpp>

namespace tractate {

/// The options that apply to every query.
struct QueryOptions {
  Arithmetic arithmetic = Arithmetic::automatic;
  /// The time limit, in seconds, of each check, product or search.
  double timeout = Deadline::default_seconds;
  /// Whether a small model that lacks a property is enumerated, instead of refused.
  bool enumerate = true;
  /// Whether a generating model whose validity is undecided is accepted, instead of refused.
  bool assume_valid = false;
  /// Whether the first row of a matrix in a text file is a header. If unset, it is detected.
  std::optional<bool> header{};
  /// Whether an intractable value is answered with rigorous bounds, instead of refused.
  bool bounds = false;
  /// If not 0, an intractable value is estimated from this many samples, drawn with `seed`.
  std::size_t estimate = 0;
  std::uint64_t seed = 0;
};

/// A built circuit, with the index of the plan step that produced it and its cached properties.
struct Operand {
  Circuit circuit;
  std::string name;
  std::size_t step = 0;

  /// The decomposable form and the enumerated form, or null if they have not been built.
  Operand* expanded = nullptr;
  Operand* table = nullptr;
  std::optional<Verdict> deterministic{};
  std::optional<bool> monotone{};
  std::optional<bool> full_support{};
  bool is_distribution = false;
  /// The assumption under which it is a distribution. Each later use records it in the plan again.
  std::optional<WeightAssumption> assumption{};
  std::optional<Marginals> marginals{};
  std::unique_ptr<Distribution> distribution{};
};

/// Builds formulas as circuits and proves their properties, each at most once, and records every
/// step in a QueryPlan. The operands that it returns stay valid until `clear` or destruction.
class OperandCache {
 public:
  OperandCache(const QueryOptions& options, QueryPlan& plan) : options_(options), plan_(plan) {}

  [[nodiscard]] const QueryOptions& options() const { return options_; }
  [[nodiscard]] QueryPlan& plan() { return plan_; }
  [[nodiscard]] Deadline deadline() const { return Deadline(options_.timeout); }

  /// Returns the circuit of `formula`. Sums and products are kept as written, and other operations
  /// are evaluated.
  Operand& get_operand(const Formula& formula);
  /// Returns an equivalent decomposable arithmetic circuit.
  Operand& expand_operand(Operand& operand);
  Operand& expand_operand(const Formula& formula) { return expand_operand(get_operand(formula)); }
  /// Returns a formula that refers to `operand`.
  Formula to_formula(Operand& operand);

  // The following functions require expanded operands.
  [[nodiscard]] bool is_deterministic(Operand& operand);
  /// Returns whether `operand` is monotone, assuming that weights with parameters are positive.
  [[nodiscard]] static bool is_monotone(Operand& operand);
  /// Returns `operand` if it is deterministic and, with `needs_monotone`, monotone. Otherwise
  /// returns its enumerated form, or throws a Refusal that gives `reason`.
  Operand& make_deterministic(Operand& operand, bool needs_monotone, std::string_view reason);
  Operand& build_power(Operand& operand, const Rational& exponent);
  Operand& build_product(Operand& a, Operand& b);
  /// Returns the operands smoothed along a shared vtree, or an empty vector if they share none or
  /// are already smooth.
  [[nodiscard]] std::vector<Operand*> smooth_on_shared_vtree(std::span<Operand* const> operands);
  /// Throws a Refusal if `a` and `b` are incompatible and enumeration is disabled, even if they
  /// have few terms.
  void require_compatible(const Operand& a, const Operand& b) const;
  /// Returns the enumerated form of `operand`. Throws `cause` if enumeration is disabled or too
  /// costly.
  Operand& enumerate_operand(Operand& operand, const Refusal& cause);
  /// Records in the plan that the operand's weights with parameters have `relation` to zero.
  void assume_weights(Operand& operand, std::string_view relation, bool affects_formula = false);

  /// Destroys all operands and removes the plan's steps.
  void clear() {
    operand_by_formula_.clear();
    operands_.clear();
    plan_.steps.clear();
  }

  /// Appends `step` to the plan, with the elapsed time of `stopwatch`, and returns its index.
  std::size_t record_step(QueryPlan::Step step, const Stopwatch& stopwatch);
  /// Returns a new operand for `circuit`, and records `step` as its origin.
  Operand& add(Circuit circuit, std::string name, QueryPlan::Step step, const Stopwatch& stopwatch);

 private:
  Operand& build(const Formula& formula);
  Operand& unfold(const Formula& formula);
  Operand& build_sum_or_product(const Formula& formula);
  Operand& build_natural_power(const Formula& formula);
  Operand& make_arithmetic(Operand& operand);
  Operand& build_exponential(const Formula& formula);
  /// Builds a sigmoid or a step by enumerating the variables that its operand mentions.
  Operand& build_activation(const Formula& formula);
  void require_enumerable(const Operand& operand, const Refusal& cause);

  QueryOptions options_;
  QueryPlan& plan_;
  std::vector<std::unique_ptr<Operand>> operands_;
  /// Keyed by identity. Each entry owns its formula, so that no other formula can reuse the
  /// address.
  std::map<const void*, std::pair<Formula, Operand*>> operand_by_formula_;
};

}  // namespace tractate
