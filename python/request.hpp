#pragma once

// Converts Python's arguments to the inputs and options of an operation of api/.

#include <tractate/api/context.hpp>
#include <tractate/api/input.hpp>

#include "bindings.hpp"

namespace tractate::python {

/// Converts None, a path, or a pair of a name and a ModelHandle, a Table or the bytes of a file.
[[nodiscard]] api::Input to_input(nb::handle input);

/// Sets the options of `table` that `keywords` has. A value is an input, a bool, a str or a list of
/// str.
void set_options(const OptionTable& table, const nb::dict& keywords);

/// The options and the context of one call, as set by Python's keywords.
template <class Options>
struct Request {
  explicit Request(const nb::dict& keywords) {
    set_options(OptionTable(options), keywords);
    set_options(OptionTable(context), keywords);
  }

  /// Returns `operation(inputs..., options, context)`, which runs without the GIL.
  auto run(auto operation, const auto&... inputs) const {
    const ScopedGilRelease release;
    return operation(inputs..., options, context);
  }

  Options options;
  api::Context context;
};

}  // namespace tractate::python
