#include <tractate/tensor/exact/bounds/layered_marginals.hpp>

#include <cmath>

#include <fmt/format.h>

#include <tractate/circuits/builder.hpp>

namespace tractate::tensor {
namespace {

/// Returns whether exact arithmetic takes at most about a tenth of a second.
bool is_exact_sum_cheap(const Integrals& integrals) {
  return integrals.estimate_cost().exact_operation_count <= 3e8;
}

/// The most precise enclosure of a marginal so far. It does not keep the schedule, since a table
/// has a marginal for each row.
class RefinedMarginal {
 public:
  RefinedMarginal(std::shared_ptr<const LayeredCircuit> circuit, NamedState evidence, Ball initial)
      : circuit_(std::move(circuit)), evidence_(std::move(evidence)), ball_(std::move(initial)) {}

  Ball enclose(long precision) {
    const std::scoped_lock lock(mutex_);
    if (precision > precision_) {
      precision = std::max(precision, Integrals::double_double_precision);
      ball_ = schedule_marginal(*circuit_, evidence_)->enclose(precision).front();
      precision_ = precision;
    }
    return ball_;
  }

 private:
  std::shared_ptr<const LayeredCircuit> circuit_;
  NamedState evidence_;
  std::mutex mutex_;
  long precision_ = Integrals::double_precision;
  Ball ball_;
};

}  // namespace

std::shared_ptr<const Integrals> schedule_marginal(const LayeredCircuit& circuit,
                                                   const NamedState& evidence) {
  if (evidence.empty()) return circuit.schedule_mass();
  CircuitBuilder builder;
  const NodeId one = builder.add_product({});
  return circuit.schedule_integrals(builder, {&one, 1}, evidence);
}

Number compute_marginal(const std::shared_ptr<const LayeredCircuit>& circuit,
                        const NamedState& evidence, Arithmetic arithmetic) {
  const std::shared_ptr<const Integrals> integrals = schedule_marginal(*circuit, evidence);
  if (arithmetic == Arithmetic::exact
          ? std::isfinite(integrals->estimate_cost().exact_operation_count)
          : arithmetic == Arithmetic::automatic && is_exact_sum_cheap(*integrals))
    return integrals->compute_exactly().front();
  Ball initial = integrals->enclose(Integrals::double_precision).front();
  if (initial.is_zero()) return 0;
  const auto marginal = std::make_shared<RefinedMarginal>(circuit, evidence, std::move(initial));
  return Number::from_enclosure([marginal](long precision) { return marginal->enclose(precision); },
                                circuit->is_real(), Integrals::double_precision);
}

Ball enclose_marginal(const LayeredCircuit& circuit, const NamedState& evidence,
                      long accurate_bits) {
  const std::shared_ptr<const Integrals> integrals = schedule_marginal(circuit, evidence);
  for (long precision = Integrals::double_precision; precision <= Number::max_precision;
       precision *= 2) {
    if (precision <= accurate_bits + 8) continue;
    if (precision > Integrals::double_double_precision && is_exact_sum_cheap(*integrals))
      return integrals->compute_exactly().front().enclose(precision);
    Ball ball = integrals->enclose(precision).front();
    if (ball.is_zero() || ball.accurate_bits() >= accurate_bits) return ball;
  }
  throw Refusal(fmt::format("a marginal cannot be distinguished from zero at {} bits",
                            Number::max_precision));
}

NamedState to_named_state(const Evidence& evidence, const Variables& variables) {
  NamedState state;
  for (Variable v = 0; v < variables.size(); ++v) {
    if (evidence.is_observed(v)) state.emplace_back(variables.name(v), evidence.value(v));
  }
  return state;
}

}  // namespace tractate::tensor
