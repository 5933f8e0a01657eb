#pragma once

// Writes results to the standard output, and messages to the standard error.

#include <tractate/algebra/decimal.hpp>
#include <tractate/base/verdict.hpp>
#include <tractate/cli/flags.hpp>

namespace tractate::cli {

enum ExitStatus : std::uint8_t { done = 0, refuted = 1, bad_input = 2, undecided = 3 };

[[nodiscard]] ExitStatus to_exit_status(Outcome outcome);

/// Sends the library's messages to the standard error, and its progress bars too if that is a
/// terminal.
void report_to_terminal();

void print(std::string_view text);
/// Prints `message` to the standard error and, with `json`, as a document to the standard output.
void print_error(bool json, std::string_view message, const Witness& witness);
/// Throws an InputError if the standard output could not be written.
void flush_output();

/// Returns a phrase with the bounds in `text`, such as "between 1 and 2".
[[nodiscard]] std::string format_bounds(const NumberText& text);
/// Returns a line with the decimal, and further lines with the exact form or the enclosure. For a
/// number that is not refinable, it returns one line with its bounds.
[[nodiscard]] std::string format_number(const Number& number, int digits);
/// Returns one line with the outcome, the grade and the reason.
[[nodiscard]] std::string format_verdict(const Verdict& verdict);
/// Returns `text`, abbreviated if it is long and the standard output is a terminal.
[[nodiscard]] std::string fit_to_terminal(std::string_view text);

}  // namespace tractate::cli
