// The commands that ask about a model: info and check.

#include <fmt/format.h>

#include <tractate/cli/command.hpp>

namespace tractate::cli {
namespace {

class InfoCommand final : public Command {
 public:
  InfoCommand()
      : Command(api::InfoOptions::operation, "Describe a circuit: its format, variables and size",
                R"(
  tractate info model.psdd
  zcat model.jpc.gz | tractate info - --json
)") {
    operands.add("FILE", model_, "A circuit in any format that is read").set_required();
    options_.declare(options);
  }

  ExitStatus run(const Invocation& invocation) override {
    const api::InfoResult result = api::inspect_model(model_, options_, invocation.context);
    invocation.json ? invocation.print_json(result)
                    : print(fmt::format("format     {}, {}\n{}", result.format,
                                        result.description.kind, result.description.text));
    return done;
  }

 private:
  api::Input model_;
  api::InfoOptions options_;
};

class CheckCommand final : public Command {
 public:
  CheckCommand()
      : Command(api::CheckOptions::operation, "Prove or refute properties of a circuit, or of two",
                R"(
  tractate check model.psdd                          a survey, which exits 0
  tractate check f.sdd --vtree f.vtree --property structured
  tractate check a.psdd b.psdd --property equivalent
  tractate check p.circuit --property nonnegative --smt2 problem.smt2

Properties: smooth, decomposable, deterministic, structured, monotone, normalized,
nonnegative; with OTHER, also compatible and equivalent. Of a generating circuit or a DPP:
multilinear, nonnegative, normalized and valid; with OTHER, also equivalent.
With --property, which may be repeated, the verdicts decide the exit status.
)") {
    operands.add("FILE", model_, "A circuit").set_required();
    operands.add("OTHER", other_, "A circuit to compare it with");
    options_.declare(options);
  }

  ExitStatus run(const Invocation& invocation) override {
    if (!invocation.json) {
      options_.on_verdict = [](const std::string& property, const Verdict& verdict) {
        print(fmt::format("{:<14} {}", property, format_verdict(verdict)));
        flush_output();
      };
    }
    const api::CheckResult result =
        api::check_properties(model_, other_, options_, invocation.context);
    if (invocation.json) invocation.print_json(result);
    return options_.properties.empty() ? done : to_exit_status(result.outcome);
  }

 private:
  api::Input model_;
  api::Input other_;
  api::CheckOptions options_;
};

}  // namespace

void add_model_commands(Commands& commands) {
  commands.push_back(std::make_unique<InfoCommand>());
  commands.push_back(std::make_unique<CheckCommand>());
}

}  // namespace tractate::cli
