#pragma once

// Terminates the process without unwinding, and without leaving partial output files.

#include <string_view>

namespace tractate::cli {

/// Handles terminating signals, and allocation failures in GMP and FLINT. With `json`, errors are
/// also printed as JSON documents.
void install_signal_handlers(bool json);

/// Prints the error and exits with status 3, from any thread and without allocating. `message` must
/// need no JSON escapes.
[[noreturn]] void exit_with_refusal(std::string_view message);

}  // namespace tractate::cli
