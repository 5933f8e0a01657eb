#include <tractate/language/files.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tractate {
namespace {

void reject_table(const std::string& path, const Object& object) {
  if (std::holds_alternative<MatrixPointer>(object))
    throw InputError(
        path, 0,
        "this is a table, not a model; dpp(L) in a query or a .circuit file makes one of a kernel");
}

}  // namespace

Object load_object(InputFile& file, const FileOptions& options) {
  const FileFormat& format = *find_file_format(detect_format(file));
  Object object = format.read(file, options);
  if (options.backend &&
      !(std::holds_alternative<LayeredPointer>(object) && options.weights.empty()))
    throw InputError(
        file.name(), 0,
        "a GPU runs only trained layered circuits (.safetensors), without weights of literals");
  if (const auto* circuit = std::get_if<Circuit>(&object);
      circuit && options.variables && *options.variables != circuit->variables().size()) {
    throw InputError(file.name(), 0,
                     fmt::format("the file declares {} variables, but `variables` says {}",
                                 circuit->variables().size(), *options.variables));
  }
  if (options.weights.empty() || !std::ranges::contains(format.options, FormatOption::weights))
    return object;
  reject_table(file.name(), object);
  const Circuit circuit = as_circuit(object, Deadline(options.query.timeout));
  InputFile weights_file(options.weights);
  return apply_literal_weights(
      circuit, read_literal_weights(weights_file, circuit.variables(), options.is_cachet_dialect()),
      Deadline(options.query.timeout));
}

Object load_object(const std::string& path, const FileOptions& options) {
  InputFile file(path);
  return load_object(file, options);
}

Circuit load(InputFile& file, const FileOptions& options) {
  const Object object = load_object(file, options);
  reject_table(file.name(), object);
  return as_circuit(object, Deadline(options.query.timeout));
}

Circuit load(const std::string& path, const FileOptions& options) {
  InputFile file(path);
  return load(file, options);
}

std::unique_ptr<Model> load_model(const std::string& path, const FileOptions& options) {
  InputFile file(path);
  const Object object = load_object(file, options);
  reject_table(file.name(), object);
  return make_distribution(object, options.query, options.sampling);
}

void save(const Object& object, const std::string& path, const FileOptions& options,
          std::string extension) {
  if (extension.empty()) extension = path == "-" ? "circuit" : get_extension(path);
  for (const FileFormat& format : get_file_formats()) {
    if (format.write == nullptr || format.extensions[0] != extension) continue;
    if (!format.writes_only_layered || std::holds_alternative<LayeredPointer>(object))
      return format.write(object, path, options);
    throw InputError(path, 0,
                     fmt::format("only a layered circuit can be saved as .{}, and this model is "
                                 "not one; end the name in .{}",
                                 extension, fmt::join(list_output_extensions(), " or .")));
  }
  throw InputError(path, 0,
                   fmt::format("unsupported output extension {}; end the name in .{}",
                               quote(extension), fmt::join(list_output_extensions(), " or .")));
}

}  // namespace tractate
