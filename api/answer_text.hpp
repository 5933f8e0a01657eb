#pragma once

// The presentation of the numbers in an Answer, which the front ends share.

#include <tractate/language/language.hpp>

namespace tractate::api {

/// A Monte Carlo estimate. It is the midpoint of its confidence interval, which is no enclosure.
struct Estimate {
  double value;
  double lower;
  double upper;
};

/// Returns `number`, which is part of `answer`, as an estimate, or nullopt if `answer` depends on
/// no samples. Throws an InputError if an estimate is complex or symbolic.
[[nodiscard]] std::optional<Estimate> find_estimate(const Answer& answer, const Number& number);

/// Returns the decimal of `number`, or its expression if it is symbolic.
[[nodiscard]] std::string format_decimal(const Number& number, int digits);

/// Returns the number of rows whose evidence has probability zero.
[[nodiscard]] std::size_t count_impossible_rows(const RowNumbers& table);

/// Returns the rows of `answer`, whose value must be RowNumbers, as CSV with a header. Bounds and
/// confidence intervals have two more columns. A row of probability zero is "nan".
[[nodiscard]] std::string format_rows_as_csv(const Answer& answer, int digits);

}  // namespace tractate::api
