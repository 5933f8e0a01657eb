#pragma once

// Matrices of negative logarithms, with a running bound on their absolute error. Every operation is
// an addition, a mean or a log-sum-exp. None amplifies an error, so the errors only add up.

#include <tractate/algebra/dense/matrix.hpp>
#include <tractate/algebra/elementary.hpp>

namespace tractate::tensor {

/// A matrix of quantities in nats. An entry is finite, or infinite for a probability of exactly 0.
class Surprisals {
 public:
  Surprisals() = default;
  /// Sets entry (i, j) to `compute_entry(i, j)`. Each must be within `inherited_error` of the true
  /// value, apart from an error of `elementary_error` * (1 + |entry|).
  template <class ComputeEntry>
  Surprisals(std::size_t row_count, std::size_t column_count, double inherited_error,
             ComputeEntry compute_entry)
      : values_(row_count, column_count) {
    for (std::size_t i = 0; i < row_count; ++i) {
      for (std::size_t j = 0; j < column_count; ++j) {
        const double entry = values_(i, j) = compute_entry(i, j);
        if (entry != HUGE_VAL) magnitude_ = std::max(magnitude_, std::abs(entry));
      }
    }
    error_ = (inherited_error + elementary_error * (1 + magnitude_)) * (1 + elementary_error);
  }

  [[nodiscard]] static Surprisals make_zeros(std::size_t row_count, std::size_t column_count) {
    return {row_count, column_count, 0, [](std::size_t, std::size_t) { return 0.0; }};
  }

  [[nodiscard]] std::size_t row_count() const { return values_.row_count(); }
  [[nodiscard]] std::size_t column_count() const { return values_.column_count(); }
  [[nodiscard]] double operator()(std::size_t i, std::size_t j) const { return values_(i, j); }
  /// Returns a bound on the absolute error of each finite entry.
  [[nodiscard]] double error() const { return error_; }
  /// Returns the largest absolute value of a finite entry.
  [[nodiscard]] double magnitude() const { return magnitude_; }

  // These bound the first entry. The factor 2 covers their own rounding.
  [[nodiscard]] double get_lower_bound() const { return values_(0, 0) - 2 * error_; }
  [[nodiscard]] double get_upper_bound() const { return values_(0, 0) + 2 * error_; }

 private:
  dense::Matrix<double> values_;
  double magnitude_ = 0;
  double error_ = 0;
};

/// Returns -log(`x`), which is infinite for 0, with the error of `compute_log`.
[[nodiscard]] inline double to_surprisal(WideFloat x) {
  return x.is_zero() ? HUGE_VAL : -compute_log(x);
}
/// Returns exp(-`surprisal`) with the error of `compute_exp`, or 0 if that is below 2^-490.
[[nodiscard]] inline double to_probability(double surprisal) {
  return surprisal < 340 ? compute_exp(-surprisal) : 0;
}

/// Returns `a` + `b`. An operand with one row or one column is repeated to the shape of the other.
[[nodiscard]] Surprisals operator+(const Surprisals& a, const Surprisals& b);
/// Returns `a` - `b` in the same way. It is infinite wherever an operand is.
[[nodiscard]] Surprisals operator-(const Surprisals& a, const Surprisals& b);
[[nodiscard]] Surprisals transpose(const Surprisals& a);
/// Returns the concatenation of `rows`, which are single rows of one length.
[[nodiscard]] Surprisals stack_rows(std::span<const Surprisals> rows);
/// Returns the sum of each row of `a` with each row of `b`, where that of `b` varies faster. With
/// `is_kronecker`, columns are paired in the same way, and otherwise by their index.
[[nodiscard]] Surprisals add_row_pairs(const Surprisals& a, const Surprisals& b, bool is_kronecker);

/// Returns -log(exp(-`a`) exp(-`b`)), with a matrix product.
[[nodiscard]] Surprisals multiply_probabilities(const Surprisals& a, const Surprisals& b);

// In the next two functions, each column of exp(-`weights`) must sum to at most 1. A weight of zero
// cancels an infinite value.

/// Returns the matrix whose entry (j, k) is the sum over i of exp(-`weights`(i, j)) `values`(i, k).
[[nodiscard]] Surprisals average_all_columns(const Surprisals& weights, const Surprisals& values);
/// Returns the diagonal of that matrix, as one row. If the operands are equal, it has the
/// entropies.
[[nodiscard]] Surprisals average_matching_columns(const Surprisals& weights,
                                                  const Surprisals& values);

}  // namespace tractate::tensor
