#pragma once

// Arrays of floating-point numbers with rigorous error bounds, at the speed of matrix products.
// docs/reference/enclosures.md derives the bounds.

#include <cstdint>
#include <span>

#include <tractate/algebra/dense/matrix.hpp>

namespace tractate::dense {

/// The shape of y[o, j, i] = Σ_k x[o, k, i] w[k, j], the product of a tensor x with a matrix w
/// along one mode. With `outer` = 1 it is Wᵀ X, and with `inner` = 1 it is X W.
struct ModeProduct {
  std::size_t outer = 1;
  std::size_t depth = 1;  ///< The number of rows of w.
  std::size_t width = 1;  ///< The number of columns of w.
  std::size_t inner = 1;
};

/// The shape of a sum of Hadamard products of rows: y[target] += a[left] ⊙ b[right] for each term.
struct RowProducts {
  struct Term {
    std::uint32_t target;
    std::uint32_t left;
    std::uint32_t right;
  };

  /// They must be sorted by `target`.
  std::span<const Term> terms;
  std::size_t row_count = 0;  ///< The number of rows of y.
  std::size_t width = 0;
  /// Whether each row of b is one number, which scales a whole row of a.
  bool is_scalar = false;
};

/// Encloses real numbers: entry i lies within
/// `relative_error` |`high`[i]| + `absolute_error` + `radius`[i] of `high`[i] + `low`[i], all times
/// 2^`exponent`. Operations keep the error relative while no terms can cancel, which costs nothing.
/// Otherwise they add a radius for each entry, which costs one or two more products in doubles.
struct EnclosedArray {
  /// A smaller magnitude is replaced by zero and an absolute error, so no product underflows.
  static constexpr double min_magnitude = 0x1p-400;
  /// A nonzero absolute error or radius is at least this.
  static constexpr double min_error = 0x1p-500;
  /// A nonzero relative error is at least this.
  static constexpr double min_relative_error = 0x1p-110;
  /// The bounds hold for sums of up to this many terms.
  static constexpr std::size_t max_term_count = std::size_t{1} << 28;

  AlignedVector<double> high{};
  /// It is empty if all are zero. Otherwise |`low`[i]| <= 2^-53 |`high`[i]|.
  AlignedVector<double> low{};
  /// It is empty if every radius is zero.
  AlignedVector<double> radius{};
  std::int64_t exponent = 0;
  double relative_error = 0;
  double absolute_error = 0;
  /// An upper bound on |`high`|, `radius` and `absolute_error`. It is at most 2^128.
  double max_magnitude = 0;
  /// Whether no entry of `high` is negative.
  bool is_nonnegative = true;
  /// Whether products with this array are computed in double-double.
  bool is_double_double = false;

  /// Returns the exact values of the `rows` of the finite `matrix`, taking every `step`-th column.
  [[nodiscard]] static EnclosedArray from_floats(View<const float> matrix,
                                                 std::span<const std::uint32_t> rows,
                                                 std::size_t step, bool is_double_double);

  [[nodiscard]] std::size_t size() const { return high.size(); }
  [[nodiscard]] bool is_exact() const {
    return relative_error == 0 && absolute_error == 0 && radius.empty();
  }
};

// The operands of each function must be nonempty, and have the same precision.

/// Returns the product of the tensor `x` with the matrix `w`.
[[nodiscard]] EnclosedArray multiply(const EnclosedArray& x, const EnclosedArray& w,
                                     const ModeProduct& shape);
/// Returns the sums of products of the rows of `a` and `b`.
[[nodiscard]] EnclosedArray multiply(const EnclosedArray& a, const EnclosedArray& b,
                                     const RowProducts& shape);
/// Returns the entries of `arrays`, one array after another.
[[nodiscard]] EnclosedArray concatenate(std::vector<EnclosedArray> arrays);
/// Returns the `columns` of `a`, whose rows have `width` entries. Columns may repeat.
[[nodiscard]] EnclosedArray select_columns(const EnclosedArray& a, std::size_t width,
                                           std::span<const std::uint32_t> columns);

}  // namespace tractate::dense
