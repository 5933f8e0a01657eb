#include <tractate/cli/output.hpp>

#include <unistd.h>

#include <cstdio>

#include <fmt/format.h>

#include <tractate/api/json.hpp>
#include <tractate/base/text.hpp>

namespace tractate::cli {
namespace {

constexpr std::string_view clear_line = "\r\x1b[K";
constexpr std::size_t max_number_width = 72;

void print_message(std::string_view text) {
  static_cast<void>(std::fwrite(text.data(), 1, text.size(), stderr));
}

}  // namespace

ExitStatus to_exit_status(Outcome outcome) {
  return outcome == Outcome::holds ? done : outcome == Outcome::refuted ? refuted : undecided;
}

void report_to_terminal() {
  const bool is_terminal = isatty(STDERR_FILENO) != 0;
  Reporter reporter;
  reporter.note = [is_terminal, previous = std::string()](std::string_view message) mutable {
    if (std::exchange(previous, std::string(message)) == message) return;
    print_message(
        fmt::format("{}note: {}\n", is_terminal ? clear_line : "", rewrite_option_names(message)));
  };
  reporter.info = reporter.note;
  if (is_terminal) {
    reporter.progress = [](std::string_view task, double fraction) {
      constexpr int bar_width = 24;
      print_message(fmt::format("{}[{:<{}}] {:3.0f}% {:.46}", clear_line,
                                std::string(static_cast<std::size_t>(bar_width * fraction), '#'),
                                bar_width, 100 * fraction, task));
    };
    reporter.finished = [] { print_message(clear_line); };
  }
  set_reporter(std::move(reporter));
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size()) flush_output();
}

void print_error(bool json, std::string_view message, const Witness& witness) {
  const std::string text = rewrite_option_names(message);
  print_message(fmt::format("error: {}\n", text));
  if (json && std::ferror(stdout) == 0)
    print(api::format_error_json(text, witness, {.indent = 2}) + "\n");
}

void flush_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    throw InputError("cannot write to the standard output");
}

std::string format_bounds(const NumberText& text) {
  const std::string lower = text.lower.value_or("-inf");
  const std::string upper = text.upper.value_or("inf");
  if (upper == "inf") return fmt::format("at least {}, with no finite upper bound", lower);
  if (lower == "-inf") return fmt::format("at most {}, with no finite lower bound", upper);
  return fmt::format("between {} and {}", lower, upper);
}

std::string format_number(const Number& number, int digits) {
  if (!number.is_refinable()) return format_bounds(describe(number, digits)) + "\n";
  const auto [decimal, exact, lower, upper] = describe(number, digits);
  const bool is_short_integer = number.rational() != nullptr && number.rational()->is_integer() &&
                                exact && exact->size() <= max_number_width;
  if (!decimal || is_short_integer || number.is_infinite())
    return fit_to_terminal(exact.value_or("")) + "\n";
  std::string text = *decimal + "\n";
  if (exact) text += "  exact: " + fit_to_terminal(*exact) + "\n";
  if (lower && upper) text += fmt::format("  within [{}, {}]\n", *lower, *upper);
  return text;
}

std::string format_verdict(const Verdict& verdict) {
  std::string text = fmt::format("{:<9} {:<6}  {}", to_string(verdict.outcome),
                                 verdict.grade == Grade::none ? "" : to_string(verdict.grade),
                                 rewrite_option_names(verdict.reason));
  if (!verdict.witness.vtree.empty()) text += ": " + abbreviate(verdict.witness.vtree);
  return text + "\n";
}

std::string fit_to_terminal(std::string_view text) {
  if (isatty(STDOUT_FILENO) == 0) return std::string(text);
  const std::size_t slash = text.find('/');
  if (slash == std::string_view::npos || text.size() <= max_number_width ||
      text.find_first_not_of("-0123456789/") != std::string_view::npos) {
    return abbreviate(text, max_number_width);
  }
  return abbreviate(text.substr(0, slash), 32) + " / " + abbreviate(text.substr(slash + 1), 32);
}

}  // namespace tractate::cli
