#include <tractate/tensor/exact/bounds/surprisals.hpp>

#include <tractate/algebra/dense/kernels.hpp>

namespace tractate::tensor {
namespace {

/// Bounds the error of a log-sum-exp apart from its additions: two shifted exponents below 340
/// (2^-43), two exponentials (2^-49), and the logarithm of a sum above 2^-400 (2^-41).
constexpr double log_sum_exp_error = 0x1p-40;
/// A sum above this is accurate although `to_probability` flushes small terms to zero.
constexpr double min_accurate_sum = 0x1p-400;

/// Returns a bound on the relative error of a sum of `term_count` non-negative products.
double bound_summation_error(std::size_t term_count) {
  return static_cast<double>(term_count + 1) * 0x1p-52;
}

template <class Combine>
Surprisals broadcast_entries(const Surprisals& a, const Surprisals& b, Combine combine) {
  const auto get_entry = [](const Surprisals& x, std::size_t i, std::size_t j) {
    return x(x.row_count() == 1 ? 0 : i, x.column_count() == 1 ? 0 : j);
  };
  return {std::max(a.row_count(), b.row_count()), std::max(a.column_count(), b.column_count()),
          a.error() + b.error(), [&](std::size_t i, std::size_t j) {
            return combine(get_entry(a, i, j), get_entry(b, i, j));
          }};
}

/// Returns the matrix of `transform(a(i, j), i, j)`.
template <class Transform>
dense::Matrix<double> map_entries(const Surprisals& a, Transform transform) {
  dense::Matrix<double> result(a.row_count(), a.column_count());
  for (std::size_t i = 0; i < a.row_count(); ++i) {
    for (std::size_t j = 0; j < a.column_count(); ++j) result(i, j) = transform(a(i, j), i, j);
  }
  return result;
}

/// Returns one entry of `multiply_probabilities`, with a shift of its own.
double multiply_row_by_column(const Surprisals& a, const Surprisals& b, std::size_t i,
                              std::size_t j) {
  double shift = HUGE_VAL;
  for (std::size_t k = 0; k < b.row_count(); ++k) shift = std::min(shift, a(i, k) + b(k, j));
  if (shift == HUGE_VAL) return shift;
  double sum = 0;
  for (std::size_t k = 0; k < b.row_count(); ++k) sum += to_probability(a(i, k) + b(k, j) - shift);
  return shift + to_surprisal(WideFloat(sum));
}

/// Returns the error of a weighted mean. The relative error of a weight is at most twice the
/// absolute error of its surprisal, if that is at most 1.
double bound_average_error(const Surprisals& weights, const Surprisals& values) {
  if (weights.error() > 0.25) return HUGE_VAL;
  const double relative_error =
      2 * (weights.error() + elementary_error + bound_summation_error(weights.row_count()));
  return values.error() + relative_error * values.magnitude();
}

}  // namespace

Surprisals operator+(const Surprisals& a, const Surprisals& b) {
  return broadcast_entries(a, b, std::plus());
}

Surprisals operator-(const Surprisals& a, const Surprisals& b) {
  return broadcast_entries(a, b, [](double x, double y) { return y == HUGE_VAL ? y : x - y; });
}

Surprisals transpose(const Surprisals& a) {
  return {a.column_count(), a.row_count(), a.error(),
          [&](std::size_t i, std::size_t j) { return a(j, i); }};
}

Surprisals stack_rows(std::span<const Surprisals> rows) {
  return {rows.size(), rows[0].column_count(),
          std::ranges::max_element(rows, {}, &Surprisals::error)->error(),
          [&](std::size_t i, std::size_t j) { return rows[i](0, j); }};
}

Surprisals add_row_pairs(const Surprisals& a, const Surprisals& b, bool is_kronecker) {
  const auto split_indices = [](std::size_t first_count, std::size_t second_count) {
    std::vector<std::pair<std::size_t, std::size_t>> pairs;
    for (std::size_t index = 0; index < first_count * second_count; ++index)
      pairs.emplace_back(index / second_count, index % second_count);
    return pairs;
  };
  const auto rows = split_indices(a.row_count(), b.row_count());
  const auto columns = split_indices(a.column_count(), is_kronecker ? b.column_count() : 1);
  return {rows.size(), columns.size(), a.error() + b.error(), [&](std::size_t i, std::size_t j) {
            return a(rows[i].first, columns[j].first) +
                   b(rows[i].second, is_kronecker ? columns[j].second : j);
          }};
}

Surprisals multiply_probabilities(const Surprisals& a, const Surprisals& b) {
  assert(a.column_count() == b.row_count());
  std::vector<double> row_shifts(a.row_count(), HUGE_VAL);
  std::vector<double> column_shifts(b.column_count(), HUGE_VAL);
  for (std::size_t i = 0; i < a.row_count(); ++i) {
    for (std::size_t k = 0; k < a.column_count(); ++k)
      row_shifts[i] = std::min(row_shifts[i], a(i, k));
  }
  for (std::size_t k = 0; k < b.row_count(); ++k) {
    for (std::size_t j = 0; j < b.column_count(); ++j)
      column_shifts[j] = std::min(column_shifts[j], b(k, j));
  }
  // An infinite entry minus an infinite shift is NaN, whose probability is 0 too.
  const dense::Matrix<double> sums = dense::multiply(
      map_entries(a, [&](double x, std::size_t i,
                         std::size_t) { return to_probability(x - row_shifts[i]); }),
      map_entries(b, [&](double x, std::size_t, std::size_t j) {
        return to_probability(x - column_shifts[j]);
      }));
  const double error = a.error() + b.error() + log_sum_exp_error +
                       2 * bound_summation_error(b.row_count()) +
                       elementary_error * (a.magnitude() + b.magnitude());
  return {a.row_count(), b.column_count(), error, [&](std::size_t i, std::size_t j) {
            const double shift = row_shifts[i] + column_shifts[j];
            if (shift == HUGE_VAL) return shift;
            return sums(i, j) >= min_accurate_sum ? shift + to_surprisal(WideFloat(sums(i, j)))
                                                  : multiply_row_by_column(a, b, i, j);
          }};
}

Surprisals average_all_columns(const Surprisals& weights, const Surprisals& values) {
  assert(weights.row_count() == values.row_count());
  const auto multiply_transposed = [&](auto transform_weight, auto transform_value) {
    dense::Matrix<double> product(weights.column_count(), values.column_count());
    dense::add_transposed_product(
        product, map_entries(weights, [&](double x, auto...) { return transform_weight(x); }),
        map_entries(values, [&](double x, auto...) { return transform_value(x); }));
    return product;
  };
  const auto means = multiply_transposed([](double x) { return to_probability(x); },
                                         [](double x) { return x == HUGE_VAL ? 0 : x; });
  const auto infinity_counts = multiply_transposed([](double x) { return x == HUGE_VAL ? 0 : 1; },
                                                   [](double x) { return x == HUGE_VAL ? 1 : 0; });
  return {means.row_count(), means.column_count(), bound_average_error(weights, values),
          [&](std::size_t i, std::size_t j) {
            return infinity_counts(i, j) > 0 ? HUGE_VAL : means(i, j);
          }};
}

Surprisals average_matching_columns(const Surprisals& weights, const Surprisals& values) {
  std::vector<double> means(weights.column_count());
  for (std::size_t i = 0; i < weights.row_count(); ++i) {
    for (std::size_t j = 0; j < means.size(); ++j) {
      if (weights(i, j) == HUGE_VAL) continue;
      means[j] +=
          values(i, j) == HUGE_VAL ? HUGE_VAL : to_probability(weights(i, j)) * values(i, j);
    }
  }
  return {1, means.size(), bound_average_error(weights, values),
          [&](std::size_t, std::size_t j) { return means[j]; }};
}

}  // namespace tractate::tensor
