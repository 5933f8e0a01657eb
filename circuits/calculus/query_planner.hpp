#pragma once

#include <tractate/circuits/calculus/monomials.hpp>
#include <tractate/circuits/calculus/operand_cache.hpp>

namespace tractate {

class CircuitBuilder;

/// Evaluates formulas with the tractable operations that the properties of their circuits permit
/// (Vergari et al. 2021), and caches what it builds and proves. If a required property is missing,
/// it enumerates a small circuit, and otherwise throws a Refusal with the property, a witness and
/// the hardness result. A compact circuit is unfolded only by a step that needs its scalar nodes.
class QueryPlanner {
 public:
  /// The preferred representation of a sum.
  enum class ResultForm : std::uint8_t {
    fraction,   ///< Exact if the result is rational and the `arithmetic` option permits.
    enclosure,  ///< Enclosed, with a closed form only if the circuits are small.
  };

  explicit QueryPlanner(const QueryOptions& options = {}) : operands_(options, plan) {}

  [[nodiscard]] const QueryOptions& options() const { return operands_.options(); }
  QueryPlanner(const QueryPlanner&) = delete;
  QueryPlanner& operator=(const QueryPlanner&) = delete;
  ~QueryPlanner() = default;

  /// The steps and caveats of all calls since construction or `clear`.
  QueryPlan plan;

  /// Returns a new deadline for one step.
  [[nodiscard]] Deadline deadline() const { return operands_.deadline(); }

  /// Returns the circuit of `formula`, with sums and products as they are written.
  [[nodiscard]] Circuit build(const Formula& formula);
  /// Returns `formula` as one decomposable circuit.
  [[nodiscard]] Formula expand(const Formula& formula);
  /// Returns the sum of `formula` over all completions of `evidence`.
  [[nodiscard]] Number sum(const Formula& formula, const NamedState& evidence = {},
                           ResultForm form = ResultForm::fraction);
  /// Returns the sum of `formula` times each of `functions`, which are nodes of `builder` on the
  /// variables of `formula`. For a compact circuit, one pass computes them all.
  [[nodiscard]] std::vector<Number> sum_each(const Formula& formula, const CircuitBuilder& builder,
                                             std::span<const NodeId> functions,
                                             const NamedState& evidence = {});
  /// Returns `formula` as one compact circuit, or null if it has no such form.
  [[nodiscard]] CompactPointer find_compact_form(const Formula& formula);
  /// Returns `formula` with the variables in `removed` summed out.
  [[nodiscard]] Formula marginalize(const Formula& formula,
                                    const std::vector<std::string>& removed);

  /// Returns the enumerated form of `formula` if it is not deterministic and has far fewer joint
  /// states than edges, or is compact and enumerable. Otherwise returns `formula`.
  [[nodiscard]] Formula tabulate_if_smaller(const Formula& formula);

  /// Returns `formula` as one decomposable circuit, unless that would unfold a compact circuit.
  /// Throws a Refusal unless it is proved non-negative.
  [[nodiscard]] Formula nonnegative(const Formula& formula);
  /// Returns the sum of a non-negative `formula` over all completions of `evidence`. Throws an
  /// InputError if it is zero.
  [[nodiscard]] Number positive_sum(const Formula& formula, const NamedState& evidence = {},
                                    ResultForm form = ResultForm::fraction);
  /// Returns `formula` as a distribution, for MAP queries. It stays valid until `clear` or
  /// destruction.
  [[nodiscard]] const Distribution& distribution(const Formula& formula);
  /// Returns a state at which `p` is nonzero and `q` is zero, or nullopt. `reason` explains, in a
  /// Refusal, why `q` must be deterministic.
  [[nodiscard]] std::optional<Witness> find_uncovered(const Formula& p, const Formula& q,
                                                      std::string_view reason);

  /// Records in the plan what a logarithm, a power or a support assumes of the weights of its
  /// operand, if those have parameters. Returns `operation`.
  Formula record_assumptions(const Formula& operation);

  /// Returns `operation` applied to the circuit of `formula`, and records it as a linear-time step
  /// called `name` that requires no property.
  [[nodiscard]] Formula apply_operation(const Formula& formula, const std::string& name,
                                        const std::function<Circuit(const Circuit&)>& operation);
  /// Releases all cached circuits and results, and clears the plan's steps and conditions.
  void clear();

  /// Appends `step`, which the caller has executed on the circuit of `input`, to the plan.
  void record_step(const Formula& input, QueryPlan::Step step, const Stopwatch& stopwatch);

 private:
  // The reasons that a Refusal gives for requiring determinism.
  static constexpr std::string_view logarithm_hardness =
      "without determinism, summing a logarithm is #P-hard, and an entropy is coNP-hard (Vergari "
      "et al. 2021)";
  static constexpr std::string_view power_hardness =
      "without determinism, summing a quotient, a support or a real power is #P-hard (Vergari et "
      "al. 2021)";

  struct Factor {
    Operand* operand;
    Rational exponent = 1;
    Rational log_weight = 0;
  };
  /// The sum of a term's product of powers, and the sum of that product times its logarithms.
  struct TermSums {
    Number mass;
    Number moment{};
  };

  /// A result of `sum_compact_term`. `term` keeps the formulas that `key` identifies alive.
  struct CompactSum {
    std::vector<std::pair<const void*, Rational>> key;
    Monomial term;
    NamedState evidence;
    ResultForm form;
    Number sum;
  };

  // compact_operands.cpp defines these. Each returns nullopt if it would have to unfold a circuit.
  [[nodiscard]] std::optional<Number> sum_compact_term(const Monomial& term,
                                                       const NamedState& evidence, ResultForm form);
  [[nodiscard]] std::optional<std::vector<Number>> integrate(const Formula& model,
                                                             const Graph& graph,
                                                             std::span<const NodeId> functions,
                                                             const NamedState& evidence,
                                                             ResultForm form);
  [[nodiscard]] std::optional<Formula> tabulate_compact(const Formula& formula);
  /// Returns whether `formula` has only sums and products of non-negative operands, and squares.
  [[nodiscard]] bool is_nonnegative_polynomial(const Formula& formula);

  /// Returns the monomials of `formula`. Sets `plan.restricted` if a singularity omits a term at a
  /// state where none of `multipliers` is zero.
  [[nodiscard]] std::vector<Monomial> expand_to_monomials(
      const Formula& formula, const NamedState& evidence,
      const std::vector<Formula>& multipliers = {});
  void check_restriction(const Monomial& term, const NamedState& evidence,
                         const std::vector<Formula>& multipliers);
  [[nodiscard]] std::vector<Factor> make_tractable_factors(const Monomial& term);
  [[nodiscard]] TermSums sum_term(const Monomial& term, const NamedState& evidence,
                                  ResultForm form);
  [[nodiscard]] TermSums sum_factors(std::vector<Factor> factors, const NamedState& evidence,
                                     ResultForm form);
  [[nodiscard]] TermSums sum_without_building(const std::vector<Factor>& factors,
                                              const NamedState& evidence);
  [[nodiscard]] Number sum_operand(Operand& operand, const NamedState& evidence, ResultForm form);
  [[nodiscard]] Operand& build_product(std::span<const Factor> factors);
  [[nodiscard]] std::optional<Witness> find_uncovered(Operand& p, Operand& q);

  OperandCache operands_;
  std::vector<CompactSum> compact_sums_;
  std::map<std::pair<const Operand*, ResultForm>, Number> partition_functions_;
  std::map<std::pair<const Operand*, const Operand*>, std::optional<Witness>> uncovered_states_;
};

}  // namespace tractate
