#pragma once

// The operations whose result is a table: `sample`, `inpaint` and `conditionals`. Each streams its
// rows to the file `output`, or returns them if `output` is empty.

#include <tractate/api/context.hpp>
#include <tractate/api/input.hpp>
#include <tractate/base/io/table_writer.hpp>
#include <tractate/base/schema/schema.hpp>

namespace tractate::api {

struct SampleOptions {
  static constexpr Operation operation{.name = "sample", .uses_seed = true, .supports_gpu = true};

  std::size_t count = 1;
  /// Evidence such as "x0=1, x3=0".
  std::string given{};
  bool exact = false;
  bool floating_point = false;
  std::string output{};
  std::optional<std::vector<std::size_t>> shape{};
  bool header = false;
  FileOptions file{};
  /// Evidence on the model's variables, in place of `given`.
  std::optional<Evidence> evidence{};
  /// The format of `output`, in place of the one that its extension names.
  std::optional<TableFormat> format{};

  void declare(OptionTable& table);
};

enum class ImageHalf : std::uint8_t { top, bottom, left, right };

struct InpaintOptions {
  static constexpr Operation operation{.name = "inpaint", .uses_seed = true, .supports_gpu = true};

  std::optional<ImageHalf> hide{};
  std::optional<std::size_t> count{};
  std::string output{};
  std::optional<std::vector<std::size_t>> shape{};
  FileOptions file{};
  /// The format of `output`, in place of the one that its extension names.
  std::optional<TableFormat> format{};

  void declare(OptionTable& table);
};

struct ConditionalsOptions {
  static constexpr Operation operation{.name = "conditionals", .supports_gpu = true};

  std::string output{};
  FileOptions file{};
  /// The format of `output`, CSV or JSON, in place of the one that its extension names.
  std::optional<TableFormat> format{};

  void declare(OptionTable& table);
};

struct RowsResult {
  /// The model's variables. `StateSpace::to_cell` gives the label of a state index.
  Schema schema;
  /// The number of rows, or of images in a PNG file.
  std::size_t row_count = 0;
  std::string output{};
  /// The rows in row-major order, if `output` is empty.
  std::vector<double> values{};
};

/// Draws samples from `model`. A row of `values` has a state index or a real value for each
/// variable.
[[nodiscard]] RowsResult draw_samples(const Input& model, const SampleOptions& options = {},
                                      const Context& context = {});

/// Draws the missing values of each row of `data` given its observed values. A row of `values` is
/// as for `draw_samples`, whereas a file keeps the columns of `data`. Throws an InputError if a
/// row's observed values have probability zero.
[[nodiscard]] RowsResult impute_missing_values(const Input& model, const Input& data,
                                               const InpaintOptions& options = {},
                                               const Context& context = {});

/// Computes each discrete variable's distribution given the other values of each row of `data`. A
/// row of `values` has an entry for each state of each such variable, which is NaN if the other
/// values have probability zero.
[[nodiscard]] RowsResult compute_conditionals(const Input& model, const Input& data,
                                              const ConditionalsOptions& options = {},
                                              const Context& context = {});

}  // namespace tractate::api
