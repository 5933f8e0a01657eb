#include "request.hpp"

namespace tractate::python {

api::Input to_input(nb::handle input) {
  if (input.is_none()) return {};
  if (!nb::isinstance<nb::tuple>(input)) return nb::cast<std::string>(input);
  auto name = nb::cast<std::string>(input[0]);
  const nb::object value = input[1];
  if (nb::isinstance<ModelHandle>(value))
    return api::Input::from_object(nb::cast<ModelHandle&>(value).object(), std::move(name));
  if (nb::isinstance<Table>(value))
    return api::Input::from_table(nb::cast<std::shared_ptr<Table>>(value), std::move(name));
  const auto bytes = nb::cast<nb::bytes>(value);
  return api::Input::from_text({bytes.c_str(), bytes.size()}, std::move(name));
}

void set_options(const OptionTable& table, const nb::dict& keywords) {
  for (const Option& option : table) {
    const nb::str name = decode_text(option.name);
    if (!keywords.contains(name)) continue;
    const nb::object value = keywords[name];
    if (option.type == OptionType::input) {
      *static_cast<api::Input*>(option.field()) = to_input(value);
    } else if (nb::isinstance<nb::bool_>(value)) {
      option.set(nb::cast<bool>(value));
    } else if (nb::isinstance<nb::str>(value)) {
      option.set(nb::cast<std::string>(value));
    } else {
      option.set(nb::cast<std::vector<std::string>>(value));
    }
  }
}

}  // namespace tractate::python
