#pragma once

// The values of a formula on many cells, and their sum against the masses of the cells.

#include <unordered_map>

#include <tractate/circuits/calculus/formula.hpp>

namespace tractate::cells {

/// Evaluates formulas elementwise, and caches the values of sigmoids.
class CellEvaluator {
 public:
  /// Returns the values of the subformula `circuit` on the cells.
  using CircuitValues = std::function<std::vector<Number>(const Formula& circuit)>;

  /// Unless `keeps_closed_forms`, a sigmoid is only enclosed, which is several times faster.
  explicit CellEvaluator(bool keeps_closed_forms) : keeps_closed_forms_(keeps_closed_forms) {}

  /// Returns the value of `f` on each of `cell_count` cells. `f` may have constants, circuits,
  /// sums, products, powers, sigmoids and steps.
  [[nodiscard]] std::vector<Number> evaluate(const Formula& f, std::size_t cell_count,
                                             const CircuitValues& get_values);

 private:
  struct RationalHash {
    std::size_t operator()(const Rational& x) const { return x.hash(); }
  };

  [[nodiscard]] Number compute_sigmoid(const Number& x);

  bool keeps_closed_forms_;
  std::unordered_map<Rational, Number, RationalHash> sigmoids_;
};

/// A sum with more irrational terms is enclosed without an attempt at a closed form.
inline constexpr std::size_t max_closed_form_term_count = 32;

/// Returns an enclosure of 1 / (1 + exp(-`x`)).
[[nodiscard]] Ball enclose_sigmoid(const Rational& x, long precision);
/// Returns Σ masses[i] * values[i] if it is rational or has few terms, all with closed forms, and
/// otherwise nullopt.
[[nodiscard]] std::optional<Number> sum_exactly(std::span<const Number> masses,
                                                std::span<const Number> values);
/// Returns an enclosure of Σ masses[i] * values[i], whose masses are enclosed at `precision`.
[[nodiscard]] Ball enclose_sum(std::span<const Number> masses, std::span<const Number> values,
                               long precision);

}  // namespace tractate::cells
