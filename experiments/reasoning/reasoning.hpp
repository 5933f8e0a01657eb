#pragma once

#include <tractate/experiments/experiment.hpp>

namespace tractate::experiments::reasoning {

/// Answers questions about missing values, fairness and robustness for boosted trees and a layered
/// circuit. Returns their comparison with enumeration and with sampling.
[[nodiscard]] Findings run(const Settings& settings);

}  // namespace tractate::experiments::reasoning
