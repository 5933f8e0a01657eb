#pragma once

#include <algorithm>
#include <optional>

#include <tractate/algebra/number.hpp>
#include <tractate/base/verdict.hpp>

namespace tractate {

/// A sign condition on weights with parameters that a computation relied on, and that the user did
/// not state.
struct WeightAssumption {
  /// The name of the circuit or model.
  std::string subject;
  std::vector<Number> weights;
  /// The relation of each weight to zero: ">=" or "!=".
  std::string_view relation;
  /// Whether the computed formula can be wrong where the assumption fails. If not, the query there
  /// either has the formula's value or is undefined.
  bool affects_formula = false;

  friend bool operator==(const WeightAssumption&, const WeightAssumption&) = default;
};

/// The domain on which an expression in parameters is defined, and the assumptions under which it
/// was computed. They are stored separately because simplifying the expression discards both.
struct Conditions {
  /// The expressions that were divisors, or were otherwise assumed to be nonzero.
  std::vector<Number> nonzero;
  /// The arguments of logarithms and roots.
  std::vector<Number> nonnegative;
  std::vector<WeightAssumption> assumptions{};

  // These ignore numbers without parameters.
  void add_assumption(WeightAssumption assumption) {
    std::erase_if(assumption.weights, [](const Number& x) { return !x.is_symbolic(); });
    if (!assumption.weights.empty() && !std::ranges::contains(assumptions, assumption))
      assumptions.push_back(std::move(assumption));
  }
  void assume_nonzero(const Number& x) {
    if (x.is_symbolic()) nonzero.push_back(x);
  }
  void assume_nonnegative(const Number& x) {
    if (x.is_symbolic()) nonnegative.push_back(x);
  }
};

/// The steps that a query executed, and the caveats that must be reported with its result.
struct QueryPlan {
  struct Step {
    std::string operation;
    std::vector<std::size_t> inputs{};  ///< Earlier steps.
    std::string requirements{};         ///< The properties that the operation requires.
                                        /// A complexity bound, in terms of the sizes of the inputs.
    std::string cost{};
    std::size_t size = 0;
    std::string unit = "edges";  ///< Or "pairs", for a product that is summed without being built.
    double seconds = 0;
  };
  struct Caveat {
    std::string text;
    Witness witness;
  };

  std::vector<Step> steps;
  /// Set if a term was omitted because a divisor or the argument of a logarithm is zero there. The
  /// query language refuses such a result.
  std::optional<Caveat> restricted;
  /// The reason why the result of a named query is infinite.
  std::optional<Caveat> infinite;
  /// The checks that were run on a generating model whose validity is not proved.
  std::optional<Caveat> unproved;
  /// Whether a kernel was accepted although it is valid only up to rounding.
  bool depends_on_rounding = false;
  /// Whether a circuit was enumerated because it lacks a required property.
  bool enumerated = false;
  /// The method by which an intractable value was bounded or estimated, or empty if none was. The
  /// value is then from `Number::from_bounds`.
  std::string approximation;
  /// The number of samples behind a value whose bounds are a confidence interval, or 0.
  std::size_t sample_count = 0;
  Conditions conditions;
  /// The SMT-LIB problems that the verdict is based on.
  std::vector<std::string> problems;
};

}  // namespace tractate
