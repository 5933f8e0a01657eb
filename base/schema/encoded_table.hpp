#pragma once

#include <tractate/base/schema/columns.hpp>
#include <tractate/base/schema/schema.hpp>

namespace tractate {

/// How to treat a value that a discrete variable does not have.
enum class UnknownValues : std::uint8_t {
  error,
  /// The cell is missing, and its row is marked. That suits a domain that was learned from data.
  mark,
};

/// A table's cells as state indices and real values, by variable, with NaN where they are missing.
/// It refers to the source table if the cells are already such values, and otherwise holds a copy.
/// The source must outlive it.
class EncodedTable {
 public:
  /// Throws an InputError, with the line and the variable, for a value outside a discrete domain or
  /// a string in a numeric column. It does not check the ranges of real variables.
  EncodedTable(const Table& source, Columns columns, const Schema& schema,
               UnknownValues unknown_values = UnknownValues::error);
  /// Matches the columns by name or position first.
  EncodedTable(const Table& source, const Schema& schema,
               UnknownValues unknown_values = UnknownValues::error)
      : EncodedTable(source, match_columns(source, schema.names), schema, unknown_values) {}

  /// Returns the table that holds the encoded values. It has the source's name and lines.
  [[nodiscard]] const Table& table() const { return *table_; }
  /// Returns each variable's column in `table()`.
  [[nodiscard]] const Columns& columns() const { return columns_; }

  [[nodiscard]] std::size_t rows() const { return table_->rows(); }
  [[nodiscard]] std::uint32_t variables() const {
    return static_cast<std::uint32_t>(columns_.of_variable.size());
  }
  [[nodiscard]] double at(std::size_t row, std::uint32_t variable) const {
    return table_->at(row, columns_.of_variable[variable]);
  }
  /// Returns the exact value of a cell, or nullopt if that is the double itself.
  [[nodiscard]] std::optional<std::string> spelling(std::size_t row, std::uint32_t variable) const {
    return table_->exact_text(row, columns_.of_variable[variable]);
  }

  [[nodiscard]] bool has_unknown_value(std::size_t row) const {
    return !unknown_rows_.empty() && unknown_rows_[row];
  }
  /// Tells the user how many rows have an unknown value, which is the first, and the `consequence`.
  void report_unknown_values(std::string_view consequence) const;

  /// Returns the bits that `mean_log_likelihood` spends on each value that is present, or NaN if
  /// none is.
  [[nodiscard]] double to_bits_per_dimension(double mean_log_likelihood) const;

  /// Throws the InputError for the cell of `variable` in `row`, which lies outside `domain`.
  [[noreturn]] void fail_outside_domain(std::size_t row, std::uint32_t variable,
                                        std::string_view name, std::string_view domain) const;

 private:
  [[nodiscard]] bool is_already_encoded(const Schema& schema) const;
  [[nodiscard]] Table encode(const Schema& schema, UnknownValues unknown_values);
  [[nodiscard]] Cell encode_real(std::size_t row, std::uint32_t variable,
                                 const Schema& schema) const;
  void handle_unknown_value(std::size_t row, std::uint32_t variable, const Schema& schema,
                            UnknownValues unknown_values);

  const Table* table_;
  std::shared_ptr<const Table> copy_;
  Columns columns_;
  std::vector<bool> unknown_rows_;  // It is empty if no row has an unknown value.
  std::string first_unknown_value_;
};

}  // namespace tractate
