#include <tractate/api/rows.hpp>

#include <fmt/format.h>

#include <tractate/api/file_options.hpp>
#include <tractate/api/image_sheet_writer.hpp>
#include <tractate/api/json_document.hpp>
#include <tractate/base/schema/columns.hpp>
#include <tractate/circuits/completion.hpp>

namespace tractate::api {
namespace {

constexpr std::size_t default_pictured_row_count = 12;
constexpr std::size_t conditionals_buffer_size = 1U << 14;

bool is_picture_path(const std::string& path) { return get_extension(path) == "png"; }

void declare_shape(OptionTable& table, std::optional<std::vector<std::size_t>>& shape) {
  table.add("shape", shape, "The image shape, if the model's file does not record it");
}

SampleSink make_appending_sink(std::vector<double>& values) {
  return [&values](std::span<const double> block, std::size_t) { values.append_range(block); };
}

ArrayType choose_array_type(const Schema& schema) {
  return schema.has_int32_values() ? ArrayType::int32 : ArrayType::float64;
}

/// Returns the distribution of `model`, with the sampler that `options` select.
std::shared_ptr<const Model> load_sampler(const Input& model, const SampleOptions& options,
                                          const Context& context) {
  reject_conflict(options.floating_point && options.exact, "float", "exact");
  FileOptions file = options.file;
  if (options.exact) file.sampling = pgc::Sampling::exact;
  if (options.floating_point) file.sampling = pgc::Sampling::floats;
  file = resolve_file_options(SampleOptions::operation, std::move(file), {model}, context);
  if (!options.exact && !options.floating_point) return model.load_model(file);
  const Object object = model.load_object(file);
  reject_ignored(has_fixed_sampler(object), SampleOptions::operation,
                 options.exact ? "exact" : "float", "for a trained circuit");
  if (std::holds_alternative<MatrixPointer>(object))
    throw InputError(
        model.name(), 0,
        "this is a table, not a model; dpp(L) in a query or a .circuit file makes one of a kernel");
  return make_distribution(object, file.query, file.sampling);
}

/// Returns whether each column of `table` lies in the half of the image that `options` hide.
std::vector<bool> find_hidden_columns(const Model& model, const Table& table,
                                      const InpaintOptions& options) {
  std::vector<bool> is_hidden(table.columns());
  if (!options.hide) return is_hidden;
  const ImageHalf half = *options.hide;
  const bool splits_rows = half == ImageHalf::top || half == ImageHalf::bottom;
  const bool hides_first_half = half == ImageHalf::top || half == ImageHalf::left;
  const Columns columns = match_columns(table, model.variables().names());
  const ImageLayout grid = get_image_grid(model, options.shape);
  for (std::size_t y = 0; y < grid.height; ++y) {
    for (std::size_t x = 0; x < grid.width; ++x) {
      const bool is_in_first_half = splits_rows ? 2 * y < grid.height : 2 * x < grid.width;
      for (std::size_t c = 0; c < grid.channels; ++c)
        is_hidden[columns.of_variable[grid.variable(y, x, c)]] =
            is_in_first_half == hides_first_half;
    }
  }
  return is_hidden;
}

/// Returns the first `row_count` rows of `table`, with the hidden columns missing.
Table take_rows(const Table& table, std::size_t row_count, const std::vector<bool>& is_hidden) {
  Table result(table.columns(), table.name(), table.numbers());
  result.set_header(table.header());
  result.set_shape(table.shape());
  if (table.is_boolean()) result.set_boolean();
  for (std::size_t row = 0; row < std::min(row_count, table.rows()); ++row) {
    result.push_line(table.line(row));
    for (std::size_t column = 0; column < table.columns(); ++column)
      result.push(is_hidden[column] ? Cell() : table.cell(row, column));
  }
  return result;
}

/// Draws a column of images for each row of `observed`: the row of `original` if a half is hidden,
/// the observed row, and three completions. Returns the number of images.
std::size_t draw_completions(const Model& model, const Table& original, const Table& observed,
                             const InpaintOptions& options, std::uint64_t seed) {
  constexpr std::size_t completion_count = 3;
  ImageSheetWriter sheet(options.output, model, get_image_grid(model, options.shape),
                         observed.rows() * (2 + completion_count));
  if (options.hide)
    sheet.add_rows(take_rows(original, observed.rows(), std::vector<bool>(original.columns())));
  sheet.add_rows(observed);
  for (std::size_t i = 0; i < completion_count; ++i)
    model.complete(observed, seed + i, sheet.make_sink());
  return sheet.finish(observed.rows());
}

/// Writes `observed` with its missing values drawn.
void write_completions(const Model& model, const Schema& schema, const Table& observed,
                       const InpaintOptions& options, std::uint64_t seed) {
  // An extra column, or a value that training did not see, may be missing or fractional.
  const bool fits_schema = observed.columns() == schema.size() && observed.has_only_states();
  TableHead head =
      TableHead::of(observed, fits_schema ? choose_array_type(schema) : ArrayType::float64);
  head.keeps_empty_cells = true;
  const TableFormat format = options.format.value_or(find_table_format(options.output));
  OutputFile file(options.output);
  TableWriter writer(file, format, std::move(head));
  complete_table(model, observed, seed, [&](const Cell& cell, bool is_label) {
    is_label ? writer.write_label(cell) : writer.write(cell);
  });
  writer.finish();
  file.commit();
}

/// Appends the conditionals of one row as lines of CSV. `prefixes` has "variable,state," for each.
void append_conditional_lines(std::string& text, std::size_t row,
                              std::span<const std::string> prefixes,
                              std::span<const double> probabilities) {
  for (std::size_t i = 0; i < prefixes.size(); ++i)
    fmt::format_to(std::back_inserter(text), "{},{}{}\n", row, prefixes[i],
                   std::isnan(probabilities[i]) ? Table::missing : probabilities[i]);
}

/// Appends the conditionals of one row as a JSON object with a list for each discrete variable.
void append_conditional_object(std::string& text, std::size_t row, const Schema& schema,
                               std::span<const double> probabilities) {
  Json::object_t lists;
  for (Variable v = 0; v < schema.size(); ++v) {
    const auto list = probabilities.first(schema.spaces[v].state_count);
    probabilities = probabilities.subspan(list.size());
    if (!list.empty()) lists.emplace_back(schema.name(v), Json::array_t(list.begin(), list.end()));
  }
  text += row == 0 ? "\n" : ",\n";
  text += dump_json(std::move(lists), {});
}

void write_conditionals(const Model& model, const Schema& schema, const Table& table,
                        const ConditionalsOptions& options) {
  const TableFormat format = options.format.value_or(find_table_format(options.output));
  OutputFile file(options.output);
  const bool is_json = format == TableFormat::json;
  if (!is_json && format != TableFormat::csv)
    throw InputError(options.output, 0, "conditionals are written as CSV; end the name in .csv");
  std::vector<std::string> prefixes;
  for (Variable v = 0; v < schema.size(); ++v) {
    for (State state = 0; state < schema.spaces[v].state_count; ++state)
      prefixes.push_back(fmt::format("{},{},", csv_field(schema.name(v)),
                                     csv_field(format_cell(schema.spaces[v].to_cell(state)))));
  }
  std::string text = is_json ? "{\"rows\": [" : "row,variable,state,probability\n";
  std::size_t row = 0;
  model.conditionals(table, [&](std::span<const double> values, std::size_t row_count) {
    for (std::size_t i = 0; i < row_count; ++i, ++row) {
      const auto probabilities = values.subspan(i * prefixes.size());
      is_json ? append_conditional_object(text, row, schema, probabilities)
              : append_conditional_lines(text, row, prefixes, probabilities);
      if (text.size() > conditionals_buffer_size) file.write(std::exchange(text, {}));
    }
  });
  file.write(is_json ? text + "\n]}\n" : text);
  file.commit();
}

}  // namespace

void SampleOptions::declare(OptionTable& table) {
  table.add("count", count, "The number of samples").set_range(0, 0x1p48);
  table.add("given", given, "The evidence to condition on").set_value_name("EVIDENCE");
  table.add("exact", exact, "Sample a DPP exactly, which is the default for up to 12 items");
  table.add("float", floating_point,
            "Sample a DPP in floating point, which is the default for more than 12 items");
  table.add("output", output, "The output table, or a .png file for images").set_value_name("FILE");
  declare_shape(table, shape);
  table.add("header", header, "Write the variables' names in the first row");
  declare_file_options(table, file);
}

RowsResult draw_samples(const Input& model, const SampleOptions& options, const Context& context) {
  return run_operation(options, context, [&] {
    reject_ignored(options.shape && !is_picture_path(options.output), SampleOptions::operation,
                   "shape", "without `output` OUT.png");
    reject_conflict(options.evidence && !options.given.empty(), "given", "evidence");
    make_output_validator({model}, options.file).protect_inputs(options.output);
    const auto distribution = load_sampler(model, options, context);
    const Evidence given = options.evidence
                               ? *options.evidence
                               : parse_evidence(options.given, distribution->variables());
    const auto sample = [&](const SampleSink& sink) {
      distribution->sample(options.count, given, context.get_seed(), sink);
    };

    RowsResult result{distribution->variables().to_schema(), options.count, options.output};
    const Schema& schema = result.schema;
    if (options.output.empty()) {
      sample(make_appending_sink(result.values));
    } else if (is_picture_path(options.output)) {
      ImageSheetWriter sheet(options.output, *distribution,
                             get_image_grid(*distribution, options.shape), options.count);
      sample(sheet.make_sink());
      sheet.finish();
    } else {
      TableHead head{options.count, schema.size(), {}, {schema.size()}, choose_array_type(schema)};
      for (Variable v = 0; options.header && v < schema.size(); ++v)
        head.header.emplace_back(schema.name(v));
      const TableFormat format = options.format.value_or(find_table_format(options.output));
      OutputFile file(options.output);
      TableWriter writer(file, format, std::move(head));
      sample([&](std::span<const double> values, std::size_t row_count) {
        for (std::size_t row = 0; row < row_count; ++row)
          writer.write_states(schema, values.subspan(row * schema.size()));
      });
      writer.finish();
      file.commit();
    }
    return result;
  });
}

void InpaintOptions::declare(OptionTable& table) {
  table.add("hide", hide, "The half of each image to mark as missing first")
      .set_choices({"top", "bottom", "left", "right"})
      .set_value_name("HALF");
  table.add("count", count, "The number of leading rows to complete")
      .set_range(1, no_id)
      .set_default_text("all; 12 for a picture");
  table.add("output", output, "The output table, or a .png file for images").set_value_name("FILE");
  declare_shape(table, shape);
  declare_header(table, file.query.header);
  declare_file_options(table, file);
}

RowsResult impute_missing_values(const Input& model, const Input& data,
                                 const InpaintOptions& options, const Context& context) {
  return run_operation(options, context, [&] {
    const bool is_picture = is_picture_path(options.output);
    reject_ignored(options.shape && !is_picture && !options.hide, InpaintOptions::operation,
                   "shape", "without `hide` or `output` OUT.png");
    const FileOptions file =
        resolve_file_options(InpaintOptions::operation, options.file, {model}, context);
    make_output_validator({model, data}, file).protect_inputs(options.output);
    const auto distribution = model.load_model(file);
    RowsResult result{distribution->variables().to_schema(), 0, options.output};
    const auto table =
        data.load_table({.header = file.query.header, .schema = &result.schema, .keep_text = true});
    const std::size_t max_row_count =
        options.count.value_or(is_picture ? default_pictured_row_count : table->rows());
    std::optional<Table> masked;
    if (max_row_count < table->rows() || options.hide)
      masked =
          take_rows(*table, max_row_count, find_hidden_columns(*distribution, *table, options));
    const Table& observed = masked ? *masked : *table;

    const std::uint64_t seed = context.get_seed();
    result.row_count = observed.rows();
    if (options.output.empty()) {
      distribution->complete(observed, seed, make_appending_sink(result.values));
    } else if (is_picture) {
      result.row_count = draw_completions(*distribution, *table, observed, options, seed);
    } else {
      write_completions(*distribution, result.schema, observed, options, seed);
    }
    return result;
  });
}

void ConditionalsOptions::declare(OptionTable& table) {
  table.add("output", output, "The output table, as CSV").set_value_name("FILE");
  declare_header(table, file.query.header);
  declare_file_options(table, file);
}

RowsResult compute_conditionals(const Input& model, const Input& data,
                                const ConditionalsOptions& options, const Context& context) {
  return run_operation(options, context, [&] {
    const FileOptions file =
        resolve_file_options(ConditionalsOptions::operation, options.file, {model}, context);
    make_output_validator({model, data}, file).protect_inputs(options.output);
    const auto distribution = model.load_model(file);
    RowsResult result{distribution->variables().to_schema(), 0, options.output};
    const auto table = data.load_table({.header = file.query.header, .schema = &result.schema});
    result.row_count = table->rows();
    if (options.output.empty()) {
      distribution->conditionals(*table, make_appending_sink(result.values));
    } else {
      write_conditionals(*distribution, result.schema, *table, options);
    }
    return result;
  });
}

}  // namespace tractate::api
