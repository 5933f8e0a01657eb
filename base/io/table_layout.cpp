#include <tractate/base/io/table_layout.hpp>

#include <map>
#include <ranges>
#include <set>

#include <fmt/format.h>

#include <tractate/base/error.hpp>
#include <tractate/base/io/table_header.hpp>
#include <tractate/base/schema/columns.hpp>
#include <tractate/base/text.hpp>

namespace tractate {
namespace {

bool has_no_strings(const auto& fields, FieldSplitter& splitter) {
  return std::ranges::none_of(fields, [&](std::string_view field) {
    return splitter.parse(field).kind == Cell::Kind::string;
  });
}

bool starts_with_hash_string(std::string_view record) {
  return record.size() > 1 && record[0] == '#' && is_alphanumeric(record[1]);
}

/// Returns whether a line such as "#ff0000,3" is a row. It is a comment only where the first column
/// otherwise holds numbers, and more of them.
bool has_hash_cells(std::span<const Record> records) {
  std::size_t number_count = 0;
  std::size_t hash_count = 0;
  bool is_past_preamble = false;
  for (const Record& record : records) {
    const std::string_view text = trim(record.text);
    const std::string_view field = text.substr(0, text.find_first_of(",;|\t "));
    const bool is_quoted = field.size() > 1 && field.starts_with('"') && field.ends_with('"');
    const Cell::Kind kind = parse_cell(is_quoted ? field.substr(1, field.size() - 2) : field).kind;
    if (text.starts_with('#')) {
      hash_count += is_past_preamble && starts_with_hash_string(text) ? 1 : 0;
      continue;
    }
    if (kind == Cell::Kind::string && number_count + hash_count > 0) return true;
    number_count += kind == Cell::Kind::number || kind == Cell::Kind::boolean ? 1 : 0;
    is_past_preamble = true;
  }
  return number_count == 0 || hash_count > number_count;
}

class LayoutFinder {
 public:
  LayoutFinder(const std::string& file_name, std::span<const Record> records,
               const TableOptions& options)
      : file_name_(file_name), records_(records), options_(options) {}

  TableLayout find() && {
    layout_.allows_hash_cells = has_hash_cells(records_);
    choose_separator();
    detect_single_decimal_column();
    FieldSplitter splitter(layout_.separator);
    for (const Record& record : records_) {
      const auto& fields = splitter.split(record.text);
      rows_.emplace_back(fields.begin(), fields.end());
    }
    find_header(skip_titles());
    skip_units();
    return std::move(layout_);
  }

 private:
  [[nodiscard]] bool is_comment(std::size_t index) const {
    return layout_.is_comment(records_[index].text);
  }
  [[nodiscard]] bool is_full(std::size_t index) const {
    return !is_comment(index) && rows_[index].size() == layout_.column_count;
  }
  [[nodiscard]] bool is_empty(std::size_t index) const {
    return std::ranges::all_of(rows_[index], &std::string::empty);
  }
  [[nodiscard]] bool is_numeric(std::size_t index) const {
    FieldSplitter splitter(layout_.separator);
    return !is_comment(index) && !is_empty(index) && has_no_strings(rows_[index], splitter);
  }
  [[noreturn]] void fail(std::size_t index, std::string_view cause) const {
    throw InputError(file_name_, records_[index].line_number, cause);
  }

  /// Chooses the separator that splits the most records into equally many fields. Later records and
  /// records of numbers weigh more. A comma comes late, since beside another separator it marks
  /// decimals.
  void choose_separator() {
    // "0,\t1" has commas for separators, although "0," would read as a decimal.
    const bool has_padded_commas = std::ranges::any_of(
        records_, [](const Record& record) { return record.text.contains(",\t"); });
    std::size_t best_score = 0;
    for (const char separator : {';', '\t', '|', ',', blank_separator}) {
      if (separator == '\t' && has_padded_commas) continue;
      const auto [column_count, score] = score_separator(separator);
      if (score <= best_score) continue;
      best_score = score;
      layout_.separator = separator;
      layout_.column_count = column_count;
    }
  }

  /// One name above lines such as "18,7" may head a column with decimal commas, or be a title.
  void detect_single_decimal_column() {
    const auto is_decimal = [](const Record& record) {
      std::string buffer;
      const std::string_view text = trim(record.text);
      return !text.starts_with(',') && !text.ends_with(',') &&
             parse_cell(text == "\"\"" ? "" : text, &buffer).kind != Cell::Kind::string;
    };
    if (layout_.separator != ',' || layout_.column_count != 2 || options_.header == false ||
        is_comment(0) || records_[0].text.contains(',') ||
        !std::ranges::all_of(records_.subspan(1), is_decimal) ||
        (options_.schema != nullptr && options_.schema->size() != 1))
      return;
    if (!options_.header && options_.schema == nullptr)
      fail(0, fmt::format("cannot tell whether {} is the header of one column with decimal commas, "
                          "or a title above two columns; pass `header=True` or `header=False`",
                          quote(records_[0].text)));
    layout_.separator = ';';
    layout_.column_count = 1;
  }

  /// Returns the most common number of fields and its weight, which is 0 if it is too rare.
  [[nodiscard]] std::pair<std::size_t, std::size_t> score_separator(char separator) const {
    FieldSplitter splitter(separator);
    std::map<std::size_t, std::size_t> score_by_count;
    std::size_t weight = 0;
    std::size_t total_weight = 0;
    std::size_t first_count = 0;
    for (std::size_t index = 0; index < records_.size(); ++index) {
      if (is_comment(index)) continue;
      const auto& fields = splitter.split(records_[index].text);
      total_weight += ++weight;
      if (weight == 1) first_count = fields.size();
      const bool is_numeric_row = has_no_strings(fields, splitter);
      // Blanks between strings are part of the text, unless they are quoted or the first line
      // agrees.
      const bool is_free_text = separator == blank_separator && !is_numeric_row &&
                                fields.size() != first_count && !records_[index].text.contains('"');
      if (fields.size() > 1 && !is_free_text)
        score_by_count[fields.size()] += is_numeric_row ? 2 * weight : weight;
    }
    std::pair<std::size_t, std::size_t> best{1, 0};
    for (const auto& [count, score] : score_by_count) {
      if (score >= best.second && 3 * score >= total_weight) best = {count, score};
    }
    return best;
  }

  [[nodiscard]] RowRole classify(std::size_t index) const {
    std::vector<Fields> rows_below;
    for (std::size_t below = index + 1; below < rows_.size(); ++below) {
      if (is_full(below) && !is_empty(below)) rows_below.push_back(rows_[below]);
    }
    return classify_first_row(rows_[index], rows_below, get_positional_schema());
  }

  /// Returns the schema if its variables could be the columns in order, and otherwise null.
  [[nodiscard]] const Schema* get_positional_schema() const {
    return options_.schema && options_.schema->size() == layout_.column_count ? options_.schema
                                                                              : nullptr;
  }

  /// Returns whether a record names every variable of the schema, and is not a row of their states.
  [[nodiscard]] bool names_all_variables(std::size_t index) const {
    if (!matcher_ || options_.header == false || is_comment(index)) return false;
    const Schema* schema = get_positional_schema();
    std::set<std::uint32_t> variables;
    bool holds_states = schema != nullptr && is_full(index);
    for (std::size_t column = 0; const std::string& field : rows_[index]) {
      variables.insert(matcher_->find_variable(field));
      holds_states = holds_states && schema->spaces[column++].find_state(parse_cell(field));
    }
    variables.erase(no_id);
    return variables.size() == options_.schema->size() && !holds_states;
  }

  /// Returns whether a line such as "Survey, March" only happens to have as many cells as the
  /// header.
  [[nodiscard]] bool is_title_with_comma(std::size_t index) const {
    return options_.header != false && index + 2 < rows_.size() && is_full(index + 1) &&
           records_[index].text.contains(", ") && !records_[index + 1].text.contains(", ") &&
           !records_[index].text.contains('"') && layout_.separator == ',' &&
           classify(index + 1) == RowRole::header;
  }

  /// Returns the index of the header or, without one, of the first row. A title is a line that has
  /// another number of cells than the table, or only a first cell.
  std::size_t skip_titles() {
    const auto indices = std::views::iota(0UZ, rows_.size());
    for (const std::size_t index : indices) {
      if (is_full(index) && names_all_variables(index)) return index;
      if (is_numeric(index) || (is_full(index) && !is_empty(index) && options_.schema != nullptr &&
                                classify(index) == RowRole::data))
        break;
    }
    for (const std::size_t index : indices) {
      if (is_comment(index) || is_empty(index)) continue;
      if (is_numeric(index)) {
        layout_.column_count = rows_[index].size();
        return index;
      }
      if (!is_full(index) || is_title_with_comma(index)) continue;
      const bool is_padded =
          layout_.column_count > 1 &&
          std::ranges::all_of(rows_[index] | std::views::drop(1), &std::string::empty);
      if (!is_padded || options_.header == false || classify(index) == RowRole::data) return index;
    }
    throw InputError(file_name_, 0, "the table has no rows");
  }

  void find_header(std::size_t index) {
    layout_.first_row = index;
    const bool has_line_above = index > 0 && !is_comment(index - 1);
    // R gives each row a name in quotes, and that column none.
    if (has_line_above && rows_[index - 1].size() + 1 == layout_.column_count &&
        records_[index - 1].text.starts_with('"') && records_[index].text.starts_with('"') &&
        options_.header != false && classify(index) != RowRole::header) {
      layout_.header = rows_[index - 1];
      layout_.header.emplace(layout_.header.begin());
      return;
    }
    const RowRole role = options_.header ? (*options_.header ? RowRole::header : RowRole::data)
                         : names_all_variables(index) ? RowRole::header
                                                      : classify(index);
    if (role == RowRole::ambiguous) {
      fail(index, fmt::format("cannot tell whether {} is a header or a row of data; pass "
                              "`header=True` or `header=False`",
                              quote(records_[index].text)));
    }
    if (role == RowRole::header) {
      layout_.header = rows_[layout_.first_row++];
      return;
    }
    while (layout_.first_row > 0 && is_full(layout_.first_row - 1) &&
           is_empty(layout_.first_row - 1))
      --layout_.first_row;
    if (layout_.first_row > 0 && !options_.header) read_line_above(layout_.first_row - 1);
  }

  /// Reads the line above the first row of a table that has shown no header. NumPy writes the
  /// header there as a comment.
  void read_line_above(std::size_t index) {
    if (is_comment(index)) {
      FieldSplitter splitter(layout_.separator);
      const auto& fields = splitter.split(trim(records_[index].text).substr(1));
      const auto is_number = [](auto field) { return parse_as<double>(field).has_value(); };
      if (fields.size() == layout_.column_count && std::ranges::none_of(fields, is_number))
        layout_.header.assign(fields.begin(), fields.end());
    } else if (std::ranges::count(rows_[index], "") + 1 < std::ssize(rows_[index])) {
      fail(index, fmt::format("the header has {} names, but the first row has {} cells; if this "
                              "line is a title, put # before it",
                              rows_[index].size(), layout_.column_count));
    }
  }

  /// Returns whether `column` has a number and no string, from `first_row` on.
  [[nodiscard]] bool holds_only_numbers(std::size_t column, std::size_t first_row) const {
    FieldSplitter splitter(layout_.separator);
    std::set<Cell::Kind> kinds;
    for (std::size_t index = first_row; index < rows_.size(); ++index) {
      if (is_full(index)) kinds.insert(splitter.parse(rows_[index][column]).kind);
    }
    kinds.erase(Cell::Kind::missing);
    return !kinds.empty() && !kinds.contains(Cell::Kind::string);
  }

  /// Returns whether a line is strings above columns of numbers, and cannot be a row of labels.
  [[nodiscard]] bool is_line_of_units(std::size_t index) const {
    if (index + 1 >= rows_.size() || !is_full(index) || classify(index) != RowRole::header)
      return false;
    bool has_unit = false;
    for (std::size_t column = 0; column < layout_.column_count; ++column) {
      const Cell cell = parse_cell(rows_[index][column]);
      if (cell.kind != Cell::Kind::string) continue;
      const std::uint32_t variable =
          matcher_ ? matcher_->find_variable(layout_.header[column]) : no_id;
      if (is_one_of(to_lower(cell.text), {"yes", "no"}) ||
          (variable != no_id && options_.schema->spaces[variable].find_state(cell)))
        return false;
      has_unit |= holds_only_numbers(column, index + 1);
    }
    return has_unit;
  }

  void skip_units() {
    if (layout_.header.empty() || !is_line_of_units(layout_.first_row)) return;
    note(fmt::format("{}:{}: this line of words under the header is skipped as units", file_name_,
                     records_[layout_.first_row++].line_number));
  }

  const std::string& file_name_;
  std::span<const Record> records_;
  const TableOptions& options_;
  std::optional<HeadingMatcher> matcher_ =
      options_.schema ? std::make_optional<HeadingMatcher>(options_.schema->names) : std::nullopt;
  std::vector<Fields> rows_;
  TableLayout layout_;
};

}  // namespace

bool TableLayout::is_comment(std::string_view record) const {
  record = trim(record);
  if (!record.starts_with('#')) return false;
  if (allows_hash_cells && starts_with_hash_string(record)) return false;
  constexpr std::array spreadsheet_errors{"#N/A",  "#DIV/0!", "#REF!", "#VALUE!",
                                          "#NUM!", "#NAME?",  "#NULL!"};
  return std::ranges::none_of(spreadsheet_errors,
                              [&](const char* error) { return record.starts_with(error); });
}

TableLayout find_table_layout(const std::string& file_name, std::span<const Record> records,
                              const TableOptions& options) {
  return LayoutFinder(file_name, records, options).find();
}

}  // namespace tractate
