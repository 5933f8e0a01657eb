#pragma once

// Converts the library's results to the dataclasses of tractate._reports. Their fields have the
// names of the keys in the command line's JSON.

#include <tractate/api/api.hpp>
#include <tractate/experiments/reproduce.hpp>

#include "bindings.hpp"

namespace tractate::python {

/// Returns None for an empty witness.
[[nodiscard]] nb::object to_python(const Witness& witness);
[[nodiscard]] nb::object to_python(const Verdict& verdict);
/// Returns the value of the query, within an Explanation if `result` has a plan.
[[nodiscard]] nb::object to_python(const api::QueryResult& result);
/// Returns a list with the number of each row.
[[nodiscard]] nb::object to_python(const RowValues& values);
/// Returns the Epoch that `state` ends with. Its history must not be empty.
[[nodiscard]] nb::object to_python(const learning::TrainingState& state);
[[nodiscard]] nb::object to_python(const OptionValue& value);
[[nodiscard]] nb::object to_python(const Option& option);
[[nodiscard]] nb::object to_python(const experiments::Experiment& experiment);

[[nodiscard]] nb::object to_python(const api::ArgmaxResult& result);
[[nodiscard]] nb::object to_python(const api::CheckResult& result);
[[nodiscard]] nb::object to_python(const api::DataListResult& result);
[[nodiscard]] nb::object to_python(const api::DftResult& result);
[[nodiscard]] nb::object to_python(const api::EvalResult& result);
[[nodiscard]] nb::object to_python(const api::InfoResult& result);
[[nodiscard]] nb::object to_python(const api::RankResult& result);
[[nodiscard]] nb::object to_python(const api::ReproduceResult& result);
[[nodiscard]] nb::object to_python(const api::SeparationResult& result);
[[nodiscard]] nb::object to_python(const api::TrainResult& result);
[[nodiscard]] nb::object to_python(const api::VerifyResult& result);

}  // namespace tractate::python
