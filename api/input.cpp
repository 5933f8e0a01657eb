#include <tractate/api/input.hpp>

#include <cassert>
#include <filesystem>

#include <fmt/format.h>

#include <tractate/base/text.hpp>

namespace tractate::api {

Input::Input(std::string name, Value value) : name_(std::move(name)), value_(std::move(value)) {
  assert(!name_.empty());
}

Input Input::from_table(std::shared_ptr<const Table> table, std::string name) {
  return {std::move(name), std::move(table)};
}

Input Input::from_object(Object object, std::string name) {
  return {std::move(name), std::move(object)};
}

Input Input::from_text(std::string text, std::string name) {
  return {std::move(name), std::make_shared<const std::string>(std::move(text))};
}

Input Input::from_model(std::shared_ptr<const Model> model, std::string name) {
  return {std::move(name), std::move(model)};
}

bool Input::exists() const {
  std::error_code ignored;
  return is_in_memory() || name_ == "-" || std::filesystem::exists(name_, ignored);
}

InputFile Input::open_file() const {
  if (!is_in_memory()) return InputFile(name_);
  if (const auto* text = std::get_if<std::shared_ptr<const std::string>>(&value_))
    return {name_, **text};
  throw InputError(name_, 0,
                   std::holds_alternative<std::shared_ptr<const Table>>(value_)
                       ? "expected a model or the text of a file, not a table"
                       : "expected a table or a file, not this model");
}

std::shared_ptr<const Table> Input::load_table(const TableOptions& options) const {
  if (const auto* table = std::get_if<std::shared_ptr<const Table>>(&value_)) return *table;
  if (is_object()) throw InputError("expected a table, not a model");
  InputFile file = open_file();
  return std::make_shared<const Table>(read_table(file, options));
}

StoredArray Input::load_array(const std::string& tensor, std::optional<bool> header) const {
  if (is_in_memory() && !tensor.empty())
    throw InputError(name_, 0,
                     "cannot select the tensor " + quote(tensor) +
                         " of an array in memory; only a .safetensors file has named tensors");
  return is_in_memory() ? StoredArray{*load_table({.header = header})}
                        : read_array(name_, tensor, {.header = header});
}

Object Input::load_object(const FileOptions& options) const {
  if (const auto* object = std::get_if<Object>(&value_)) {
    if (!options.backend) return apply_validity_options(*object, options.query);
    if (const auto* layered = std::get_if<LayeredPointer>(object))
      return std::make_shared<const tensor::LayeredCircuit>((*layered)->product(), options.backend);
    throw InputError(fmt::format("expected a trained layered circuit, got an object of the kind {}",
                                 quote(get_kind_name(*object))));
  }
  InputFile file = open_file();
  return tractate::load_object(file, options);
}

std::pair<Object, std::string> Input::load_with_format(const FileOptions& options) const {
  if (is_object()) return {load_object(options), "memory"};
  InputFile file = open_file();
  std::string format = detect_format(file);
  return {tractate::load_object(file, options), std::move(format)};
}

std::shared_ptr<const Model> Input::load_model(const FileOptions& options) const {
  if (const auto* model = std::get_if<std::shared_ptr<const Model>>(&value_)) {
    if (options.backend) throw InputError("`device` has no effect on a model that is prepared");
    return *model;
  }
  if (!is_in_memory()) return tractate::load_model(name_, options);
  return make_distribution(load_object(options), options.query, options.sampling);
}

}  // namespace tractate::api
