// The commands on bounds and their certificates: rank, separate, search and verify.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tractate/api/operation.hpp>
#include <tractate/cli/command.hpp>

namespace tractate::cli {
namespace {

class RankCommand final : public Command {
 public:
  RankCommand()
      : Command(api::RankOptions::operation, "Bound a rank of a matrix, with a certificate", R"(
  tractate rank m.csv
  tractate rank slack.csv --kind nonnegative --certificate proof.json
)") {
    operands.add("MATRIX", matrix_, "A table of exact numbers").set_required();
    options_.declare(options);
  }

  ExitStatus run(const Invocation& invocation) override {
    const api::RankResult result = api::compute_rank_bounds(matrix_, options_, invocation.context);
    const RankBounds& bounds = result.bounds;
    if (invocation.json) {
      invocation.print_json(result);
    } else {
      print(rewrite_option_names(
          fmt::format("matrix  {} by {}\nlower   {}: {}\nupper   {}: {}\ngrade   {}\n",
                      result.row_count, result.column_count, bounds.lower, bounds.lower_reason,
                      bounds.upper, bounds.upper_reason, to_string(bounds.grade))));
    }
    return bounds.timed_out ? undecided : done;
  }

 private:
  api::Input matrix_;
  api::RankOptions options_;
};

std::string format_bound(std::optional<long> bound) {
  return !bound                                        ? "-"
         : *bound == separations::LowerBound::infinite ? "inf"
                                                       : std::to_string(*bound);
}

std::string format_separation(const api::SeparationResult& result,
                              const api::ClassSeparation& bounds) {
  const auto& [separation, cut] = bounds;
  std::vector<std::vector<std::string>> rows{
      {"class", "lower", "upper", cut.empty() ? "width" : "upper at the cut", "grade"}};
  for (const ModelClass model_class : all_classes) {
    const auto& [lower, upper, upper_at_cut, grade, circuit] = separation.bounds[model_class];
    const std::optional<long> width = lower.width > 0 ? std::optional(lower.width) : std::nullopt;
    rows.push_back({std::string(to_string(model_class)), format_bound(lower.size),
                    format_bound(upper), format_bound(cut.empty() ? width : upper_at_cut),
                    std::string(to_string(grade))});
  }
  const std::string heading =
      result.trial_count
          ? fmt::format("The best of {} functions: {}", *result.trial_count, result.function)
          : fmt::format("{}, on {} variables", result.function, result.variable_count);
  const std::string scope =
      cut.empty() ? "Products, over all vtrees:"
                  : fit_to_terminal(fmt::format("Products, only for vtrees whose root cuts off {}:",
                                                fmt::join(cut, ", ")));
  return fmt::format("{}\n{}\n{}{}", heading, scope, api::format_columns(rows),
                     format_verdict(result.verdict));
}

std::string format_separation(const api::SeparationResult& result,
                              const separations::TreeBounds& bounds) {
  return fmt::format(
      "The spanning trees of {} vertices, on {} variables\nProducts, in any decomposable or "
      "generating circuit:\n{}"
      "On {} vertices, a product of a monotone circuit holds at most {} of the {} trees.\n{}",
      result.vertex_count.value(), result.variable_count,
      api::format_columns({{"class", "lower", "upper", "grade"},
                           {"monotone", std::to_string(bounds.monotone_lower), "-", "certificate"},
                           {"generating", "-", std::to_string(bounds.product_count),
                            std::string(to_string(bounds.products_grade))}}),
      bounds.subgraph_vertex_count, bounds.max_rectangle_area, bounds.tree_count,
      format_verdict(result.verdict));
}

std::string format_separation(const api::SeparationResult& result,
                              const api::KernelSeparation& kernels) {
  std::string text = fmt::format(
      "{}, on {} variables, has a generating circuit of {} products.\nIs it a DPP with a kernel "
      "that is\n",
      result.function, result.variable_count, kernels.product_count);
  for (std::size_t i = 0; const auto& answer : kernels.representation.classes)
    text += fmt::format("{:<10} {}", separations::kernel_class_names.at(i++),
                        format_verdict(answer.verdict));
  if (const auto* answer = kernels.find_first_kernel())
    text += fmt::format("{} is{}\n{}", kernels.representation.marginal ? "K" : "L",
                        answer->rounded ? " about" : "",
                        api::format_columns(api::format_kernel(*answer)));
  return text;
}

ExitStatus report_separation(const api::SeparationResult& result, const Invocation& invocation) {
  const auto format = [&](const auto& bounds) { return format_separation(result, bounds); };
  invocation.json ? invocation.print_json(result) : print(std::visit(format, result.bounds));
  if (result.verdict.outcome == Outcome::refuted) return refuted;
  return result.is_complete ? done : undecided;
}

class SeparateCommand final : public Command {
 public:
  SeparateCommand()
      : Command(api::SeparateOptions::operation,
                "Bound the size of a function's circuits in each class", R"(
  tractate separate bin --size 10 --certificate proof.json
  tractate separate udisj --size 16                  on the cut through a matching
  tractate separate utq --graph expander --size 14000
  tractate separate f.circuit -o smallest
  tractate separate values.csv --cut x0,x1
  tractate separate spanning-trees --size 5
  tractate separate p.circuit --dpp                  is it a DPP, and with which kernel?

Families: bin, sum, udisj, utq, ups, motzkin, spanning-trees and triples.
)") {
    operands.add("FUNCTION", function_, "A family, a circuit, or a table of 2^d values")
        .set_required();
    options_.declare(options);
    completions.append_range(api::function_families);
  }

  ExitStatus run(const Invocation& invocation) override {
    return report_separation(api::separate_classes(function_, options_, invocation.context),
                             invocation);
  }

 private:
  api::Input function_;
  api::SeparateOptions options_;
};

class SearchCommand final : public Command {
 public:
  SearchCommand()
      : Command(api::SearchOptions::operation,
                "Look for a function with a large gap between two classes", R"(
  tractate search --small monotone --large squared --size 5
  tractate search --small sos --large monotone --trials 20000 --timeout 600 -o best.circuit
)") {
    options_.declare(options);
  }

  ExitStatus run(const Invocation& invocation) override {
    return report_separation(api::search_separation(options_, invocation.context), invocation);
  }

 private:
  api::SearchOptions options_;
};

class VerifyCommand final : public Command {
 public:
  VerifyCommand()
      : Command(api::VerifyOptions::operation, "Check a certificate, and say what it proves", R"(
  tractate verify proof.json
  tractate verify proof.json f.circuit               and that it is about this file
)") {
    operands.add("CERTIFICATE", certificate_, "From rank, separate, search or argmax")
        .set_required();
    operands.add("FILE", subject_, "The matrix, function or weights that it must be about");
    options_.declare(options);
  }

  ExitStatus run(const Invocation& invocation) override {
    const api::VerifyResult result =
        api::check_certificate(certificate_, subject_, options_, invocation.context);
    if (invocation.json) {
      invocation.print_json(result);
    } else {
      print(format_verdict(result.verdict));
      print_list("Verified", result.statements);
      print_list("Trusted", result.lemmas);
    }
    return to_exit_status(result.verdict.outcome);
  }

 private:
  static void print_list(std::string_view title, const std::vector<std::string>& lines) {
    if (!lines.empty()) print(fmt::format("{}:\n- {}\n", title, fmt::join(lines, "\n- ")));
  }

  api::Input certificate_;
  api::Input subject_;
  api::VerifyOptions options_;
};

}  // namespace

void add_bound_commands(Commands& commands) {
  commands.push_back(std::make_unique<RankCommand>());
  commands.push_back(std::make_unique<SeparateCommand>());
  commands.push_back(std::make_unique<SearchCommand>());
  commands.push_back(std::make_unique<VerifyCommand>());
}

}  // namespace tractate::cli
