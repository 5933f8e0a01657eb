#pragma once

#include <tractate/api/json.hpp>
#include <tractate/cli/output.hpp>

namespace tractate::cli {

/// The options that every command takes.
struct Invocation {
  api::Context context{};
  bool json = false;

  void declare(OptionTable& table);

  [[nodiscard]] api::JsonStyle get_json_style() const {
    return {.digits = context.get_digits(), .indent = 2, .rewrite_message = rewrite_option_names};
  }

  /// Prints the JSON document of `result`.
  void print_json(const auto& result) const { print(format_json(result, get_json_style()) + "\n"); }

  /// With --json, prints the document of `result` unless its file is the standard output.
  ExitStatus report_output_file(const auto& result) const {
    if (json && result.output != "-") print_json(result);
    return done;
  }
};

/// One subcommand. A subclass has its operands and an options struct as members, declares them in
/// its constructor, and calls api/ in `run`.
class Command {
 public:
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  virtual ~Command() = default;

  /// Runs the operation on the parsed operands and options, and prints its result.
  virtual ExitStatus run(const Invocation& invocation) = 0;
  /// Returns whether an explicit timeout limits all of `run`.
  [[nodiscard]] virtual bool is_timed() const { return true; }

  /// Returns whether the option of an Invocation called `name` can affect this command.
  [[nodiscard]] bool uses_common_option(std::string_view name) const {
    return name == "json" ? supports_json : operation.uses_option(name);
  }

  api::Operation operation;
  std::string_view summary;
  /// The end of the help text, printed as it is.
  std::string_view examples;
  /// The positional arguments, whose names are in upper case.
  OptionTable operands;
  OptionTable options;
  /// What a shell offers for the first operand, besides files and that operand's choices.
  std::vector<std::string_view> completions;
  /// Whether MPI ranks share its work.
  bool is_distributed = false;
  bool supports_json = true;

 protected:
  Command(const api::Operation& api_operation, std::string_view summary_text,
          std::string_view examples_text)
      : operation(api_operation), summary(summary_text), examples(examples_text) {}
};

using Commands = std::vector<std::unique_ptr<Command>>;

/// Returns all commands, in the order of the help text.
[[nodiscard]] Commands make_commands();

// Each of these appends the commands of one source file.
void add_model_commands(Commands& commands);
void add_query_command(Commands& commands);
void add_table_commands(Commands& commands);
void add_conversion_commands(Commands& commands);
void add_bound_commands(Commands& commands);
void add_layer_commands(Commands& commands);
void add_tool_commands(Commands& commands);

/// Returns the operands of a query from arguments of the form NAME=FILE, or FILE for the name p.
[[nodiscard]] api::NamedInputs parse_named_inputs(const std::vector<std::string>& arguments);

}  // namespace tractate::cli
