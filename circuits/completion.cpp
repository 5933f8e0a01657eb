#include <tractate/circuits/completion.hpp>

#include <ranges>

#include <tractate/base/schema/columns.hpp>

namespace tractate {
namespace {

/// Writes the drawn values of one variable in the notation of its column.
class ColumnNotation {
 public:
  ColumnNotation(const Table& data, std::size_t column, std::uint32_t variable, StateSpace space)
      : variable_(variable), space_(std::move(space)) {
    if (space_.is_real()) return;
    const TextColumn* texts = data.find_texts(column);
    for (std::uint32_t id = 0; texts != nullptr && id < texts->entry_count(); ++id) {
      const Cell cell = texts->entry(id);
      uses_booleans_ |= cell.kind == Cell::Kind::boolean && space_.state_count == 2;
      if (const auto state = space_.find_state(cell, !texts->has_strings()))
        cell_by_state_.emplace(*state, cell);
    }
    if (!space_.labels || !space_.labels->accepts_indices() || data.has_strings(column)) return;
    const auto is_number = [&](std::size_t row) {
      return data.cell(row, column).kind == Cell::Kind::number;
    };
    const bool is_numeric_array = data.header().empty() && data.line(0) == 0 && texts == nullptr;
    uses_indices_ =
        is_numeric_array || std::ranges::any_of(std::views::iota(0UZ, data.rows()), is_number);
  }

  void write(std::span<const double> row, const CellSink& sink) const {
    const double value = row[variable_];
    if (space_.is_real()) return sink(Cell::from_number(value), false);
    if (const auto entry = cell_by_state_.find(static_cast<State>(value));
        entry != cell_by_state_.end())
      return sink(entry->second, false);
    if (uses_booleans_ && !space_.labels) return sink({Cell::Kind::boolean, value}, false);
    sink(uses_indices_ ? Cell::from_number(value) : space_.to_cell(value), true);
  }

 private:
  std::uint32_t variable_;
  StateSpace space_;
  std::map<State, Cell> cell_by_state_;
  bool uses_indices_ = false;
  bool uses_booleans_ = false;
};

}  // namespace

void complete_table(const Model& model, const Table& data, std::uint64_t seed,
                    const CellSink& sink) {
  const Schema schema = model.variables().to_schema();
  const Columns columns = match_columns(data, schema.names);
  std::vector<std::optional<ColumnNotation>> notations(data.columns());
  for (std::uint32_t v = 0; v < schema.size(); ++v)
    notations[columns.of_variable[v]].emplace(data, columns.of_variable[v], v, schema.spaces[v]);
  std::size_t row = 0;
  model.complete(data, seed, [&](std::span<const double> values, std::size_t row_count) {
    for (std::size_t i = 0; i < row_count; ++i, ++row) {
      for (std::size_t column = 0; column < data.columns(); ++column) {
        const Cell cell = data.cell(row, column);
        if (const auto& notation = notations[column];
            notation && cell.kind == Cell::Kind::missing) {
          notation->write(values.subspan(i * schema.size()), sink);
        } else {
          sink(cell, false);
        }
      }
    }
  });
}

}  // namespace tractate
