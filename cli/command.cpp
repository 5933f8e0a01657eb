#include <tractate/cli/command.hpp>

#include <tractate/language/lexer.hpp>

namespace tractate::cli {

void Invocation::declare(OptionTable& table) {
  table.set_group("Common options");
  table.add("json", json, "Print one JSON document");
  context.declare(table);
}

Commands make_commands() {
  Commands commands;
  add_model_commands(commands);
  add_query_command(commands);
  add_table_commands(commands);
  add_conversion_commands(commands);
  add_bound_commands(commands);
  add_layer_commands(commands);
  add_tool_commands(commands);
  return commands;
}

api::NamedInputs parse_named_inputs(const std::vector<std::string>& arguments) {
  api::NamedInputs inputs;
  bool has_p = false;
  for (const std::string& argument : arguments) {
    const std::size_t equals = argument.find('=');
    const std::string name = argument.substr(0, equals);
    const bool is_named = equals != std::string::npos && format_identifier(name) == name &&
                          !api::Input(argument).exists();
    if (!is_named && has_p)
      throw InputError("only one file can be p; name the others, as in q=" + argument);
    inputs.emplace_back(is_named ? name : "p", is_named ? argument.substr(equals + 1) : argument);
    has_p |= inputs.back().first == "p";
  }
  return inputs;
}

}  // namespace tractate::cli
