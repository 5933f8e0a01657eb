#pragma once

// The interface through which the query calculus bounds the intractable queries of a compact
// circuit. Information quantities are in nats.

#include <cmath>

#include <tractate/circuits/compact_circuit.hpp>
#include <tractate/circuits/model.hpp>

namespace tractate {

/// The tightest rigorous bounds on a value that are known so far, and the method behind each.
struct ProvedBounds {
  double lower = -HUGE_VAL;
  std::string lower_method{};
  double upper = HUGE_VAL;
  std::string upper_method{};

  // These keep the current bound unless `bound` is tighter. NaN never is.
  void tighten_lower(double bound, std::string_view method) {
    if (bound > lower) std::tie(lower, lower_method) = std::pair(bound, method);
  }
  void tighten_upper(double bound, std::string_view method) {
    if (bound < upper) std::tie(upper, upper_method) = std::pair(bound, method);
  }
};

/// Some states of one variable, with an upper bound on their total probability.
struct StateGroup {
  std::vector<State> states;
  double max_probability = 1;
};
/// A partition of the states of each variable, by name.
using GroupedMarginals = std::map<std::string, std::vector<StateGroup>, std::less<>>;

/// Bounds the probability of the most probable completion of fixed evidence.
class MapRelaxation {
 public:
  /// The constraint that the discrete `variable` has `state`, or that it has any other.
  struct Decision {
    Variable variable = no_id;
    State state = 0;
    bool is_negated = false;
  };
  struct Result {
    /// An upper bound on the joint probability, or density, of the evidence and any completion
    /// that satisfies the decisions.
    WideFloat bound;
    /// A promising state for each free discrete variable, and `unobserved` for the others.
    std::vector<State> candidate{};
    /// The variable to branch on, or `no_id` if the decisions leave no discrete choice.
    Variable branching_variable = no_id;
  };

  MapRelaxation() = default;
  MapRelaxation(const MapRelaxation&) = delete;
  MapRelaxation& operator=(const MapRelaxation&) = delete;
  virtual ~MapRelaxation() = default;

  /// Returns the bound under `decisions`, which must leave each variable at least one state. Unless
  /// `excluded` is empty, it is a completion that the bound need not cover, and no real variable
  /// may be free.
  [[nodiscard]] virtual Result solve(std::span<const Decision> decisions,
                                     std::span<const State> excluded) const = 0;
};

/// The algorithms that use the representation of a compact distribution p. A method returns
/// infinite bounds if it does not apply, or if its deadline expires. Each `q` must be a
/// distribution on the variables of p. It is not thread-safe.
class Approximator {
 public:
  Approximator() = default;
  Approximator(const Approximator&) = delete;
  Approximator& operator=(const Approximator&) = delete;
  virtual ~Approximator() = default;

  /// Returns p as a model that samples and evaluates rows. It must not outlive the circuit.
  [[nodiscard]] virtual std::unique_ptr<Model> make_model(const Deadline& deadline) const = 0;
  /// Returns the relaxation of the MAP problem for `given`. It must not outlive the circuit.
  [[nodiscard]] virtual std::unique_ptr<MapRelaxation> make_relaxation(
      const Evidence& given) const = 0;

  /// Returns a lower bound on the entropy of p, with its method.
  [[nodiscard]] virtual ProvedBounds bound_entropy_below(const Deadline& deadline) const = 0;
  /// Returns an upper bound on -Σ p log(q), which is the entropy if `q` is p.
  [[nodiscard]] virtual double bound_cross_entropy_above(const Approximator& q,
                                                         const Deadline& deadline) const = 0;
  /// Returns an upper bound on Σ p log(p / q).
  [[nodiscard]] virtual double bound_kl_above(const Approximator& q,
                                              const Deadline& deadline) const = 0;
  /// Returns an upper bound on the mean of -log(p) under any distribution with the marginals that
  /// `get_marginals` returns. That function is called only if the method applies.
  [[nodiscard]] virtual double bound_mean_surprisal_above(
      const std::function<GroupedMarginals()>& get_marginals, const Deadline& deadline) const = 0;
};

}  // namespace tractate
