// Checks the properties of a layered circuit that depend on its weights.

#include <tractate/tensor/exact/properties/layered_properties.hpp>

#include <fmt/format.h>

#include <tractate/algebra/decimal.hpp>
#include <tractate/circuits/builder.hpp>
#include <tractate/circuits/evaluation.hpp>
#include <tractate/circuits/properties/counterexamples.hpp>
#include <tractate/circuits/properties/properties.hpp>
#include <tractate/tensor/exact/bounds/layered_marginals.hpp>
#include <tractate/tensor/exact/properties/unit_overlaps.hpp>

namespace tractate::tensor {
namespace {

using SharedLayers = std::shared_ptr<const LayeredCircuit>;
using OptionalVerdict = std::optional<Verdict>;

constexpr std::size_t candidate_state_count = 6;
/// Lower bounds on the speed of a pass in doubles and in exact arithmetic, which predict a timeout.
constexpr double double_multiplications_per_second = 1e9;
constexpr double exact_operations_per_second = 1e9;
/// The precisions at which two values are compared. Equal values never separate, so the search for
/// a difference stops before Arb.
constexpr std::array comparison_precisions{Integrals::double_precision,
                                           Integrals::double_double_precision};

const Variables& get_circuit_variables(const AnyCircuit& circuit) {
  const auto* scalar = std::get_if<Circuit>(&circuit);
  return scalar != nullptr ? scalar->variables() : std::get<SharedLayers>(circuit)->variables();
}

/// Returns whether `circuit` is scalar, or one enclosure of it is expected to meet `deadline`.
bool is_enclosure_affordable(const AnyCircuit& circuit, const Deadline& deadline) {
  const auto* layered = std::get_if<SharedLayers>(&circuit);
  try {
    return layered == nullptr ||
           (*layered)->schedule_mass()->estimate_cost().multiplication_count <=
               double_multiplications_per_second * deadline.timeout_seconds();
  } catch (const Refusal&) {
    return false;
  }
}

/// Returns an undecided verdict if `circuit` cannot be unfolded, and otherwise nullopt.
OptionalVerdict try_unfolding(const AnyCircuit& circuit, const Deadline& deadline) {
  try {
    static_cast<void>(to_scalar_circuit(circuit, deadline));
    return std::nullopt;
  } catch (const Refusal& refusal) {
    return Verdict::undecided(fmt::format("the layers do not decide it, and {}", refusal.what()));
  }
}

/// Returns the verdict of `check_layers`, if `circuit` is layered and there is one, and otherwise
/// that of `check_nodes` on the scalar circuit.
template <class CheckLayers>
Verdict check_layers_or_nodes(const AnyCircuit& circuit, const Deadline& deadline,
                              CheckLayers check_layers,
                              Verdict (*check_nodes)(const Circuit&, const Deadline&)) {
  if (const auto* layered = std::get_if<SharedLayers>(&circuit)) {
    if (OptionalVerdict verdict = check_layers(*layered)) return *verdict;
  }
  if (OptionalVerdict verdict = try_unfolding(circuit, deadline)) return *verdict;
  return check_nodes(to_scalar_circuit(circuit, deadline), deadline);
}

/// Returns the first verdict of `replay` on a few candidate states of `circuit`.
OptionalVerdict try_candidate_states(
    const LayeredCircuit& circuit, const Deadline& deadline,
    const std::function<OptionalVerdict(const ProductState&)>& replay) {
  Rng rng(0);
  for (std::size_t i = 0; i < candidate_state_count && (i == 0 || !deadline.has_expired()); ++i) {
    const std::optional<ProductState> state = draw_candidate_state(circuit.product(), rng);
    if (!state) break;
    if (OptionalVerdict verdict = replay(*state)) return verdict;
  }
  return std::nullopt;
}

/// Returns the witness of `overlap`, whose `values` locate the unit, and the name of that unit.
std::pair<Witness, std::string> describe_overlap(const Product& product,
                                                 const UnitOverlap& overlap) {
  Witness witness{.nodes = {{overlap.layer, "layer"}},
                  .values = {{"unit", std::to_string(overlap.unit)}}};
  std::string name = fmt::format("unit {} of layer {}", overlap.unit, overlap.layer);
  const auto append_owner = [&](const char* role, std::size_t index, std::size_t count) {
    if (count == 1) return;
    witness.values.emplace_back(role, std::to_string(index));
    name += fmt::format(" of {} {}", role, index);
  };
  append_owner("circuit", overlap.component,
               product.factors[overlap.factor].network->components().size());
  append_owner("factor", overlap.factor, product.factors.size());
  return {std::move(witness), std::move(name)};
}

bool has_signed_weight(const Factor& factor) {
  bool is_signed = false;
  factor.network->for_each_block([&](const Component&, LayerId, const Block& block) {
    for (std::size_t row = 0; block.constraint == Constraint::none && row < block.rows; ++row) {
      const float* weights = factor.network->row(block, row);
      for (std::size_t k = 0; !is_signed && k < block.columns(); ++k)
        is_signed = block.complex && k % 2 == 1 ? weights[k] != 0 : weights[k] < 0;
    }
  });
  return is_signed;
}

OptionalVerdict decide_monotone(const LayeredCircuit& circuit, const Deadline& deadline) {
  const Product& product = circuit.product();
  if (std::ranges::none_of(product.factors, has_signed_weight)) {
    if (product.scale.sign() >= 0) return Verdict::proved("no weight or leaf value is negative");
    if (product.scale.sign() != -1) return std::nullopt;
    const std::string scale = format_short(product.scale);
    return Verdict::refuted("it is scaled by " + scale, {.values = {{"weight", scale}}});
  }
  return try_candidate_states(circuit, deadline, [&](const ProductState& state) -> OptionalVerdict {
    const std::optional<UnitOverlap> overlap = find_unit_overlap(product, state, true);
    if (!overlap) return std::nullopt;
    const std::string weight =
        format_short(ComplexRational{Rational::from_double(overlap->weight.real()),
                                     Rational::from_double(overlap->weight.imag())});
    auto [witness, name] = describe_overlap(product, *overlap);
    witness.values.insert(witness.values.end(),
                          {{"input", std::to_string(overlap->rows[0])}, {"weight", weight}});
    return Verdict::refuted(fmt::format("{} has the weight {}", name, weight), witness);
  });
}

OptionalVerdict refute_determinism(const LayeredCircuit& circuit, const Deadline& deadline) {
  return try_candidate_states(circuit, deadline, [&](const ProductState& state) -> OptionalVerdict {
    const std::optional<UnitOverlap> overlap = find_unit_overlap(circuit.product(), state, false);
    if (!overlap) return std::nullopt;
    auto [witness, name] = describe_overlap(circuit.product(), *overlap);
    const auto [first, second] = overlap->rows;
    witness.values.insert(witness.values.end(), {{"first_input", std::to_string(first)},
                                                 {"second_input", std::to_string(second)}});
    witness.state = state.to_evidence(circuit.variables()).to_named_values(circuit.variables());
    return Verdict::refuted(fmt::format("{} has two nonzero inputs, {} and {}, at {}", name, first,
                                        second, describe_state(witness)),
                            witness);
  });
}

OptionalVerdict decide_normalized(const SharedLayers& circuit, const Deadline& deadline) {
  if (circuit->is_normalized()) return Verdict::proved("it is divided by its mass");
  if (!is_enclosure_affordable(circuit, deadline)) return std::nullopt;
  Number mass = compute_marginal(circuit);
  const auto excludes_one = [&](long precision) {
    return !(mass.enclose(precision) - Ball(1)).contains_zero();
  };
  if (!mass.has_closed_form() && std::ranges::none_of(comparison_precisions, excludes_one)) {
    if (circuit->schedule_mass()->estimate_cost().exact_operation_count >
        exact_operations_per_second * deadline.remaining_seconds())
      return std::nullopt;
    mass = compute_marginal(circuit, {}, Arithmetic::exact);
  }
  if (mass.is_one()) return Verdict::proved("the mass is exactly 1");
  CircuitBuilder builder;
  return tractate::check_normalized(builder.build(builder.add_constant(mass)), deadline);
}

/// Returns the value of `circuit` at `state`, which must observe all of its variables.
Number evaluate_at_state(const AnyCircuit& circuit, const ProductState& state) {
  const Variables& variables = get_circuit_variables(circuit);
  const Evidence evidence = state.to_evidence(variables);
  if (const auto* scalar = std::get_if<Circuit>(&circuit)) return evaluate_at(*scalar, evidence);
  return compute_marginal(std::get<SharedLayers>(circuit), to_named_state(evidence, variables));
}

OptionalVerdict decide_nonnegative(const SharedLayers& circuit, const Deadline& deadline) {
  const Product& product = circuit->product();
  if (product.scale.sign() >= 0 && std::ranges::none_of(product.factors, has_signed_weight))
    return Verdict::proved("it is monotone");
  if (circuit->is_nonnegative())
    return Verdict::proved("it is built from squares, c * conj(c), and monotone parts");
  if (!is_enclosure_affordable(circuit, deadline)) return std::nullopt;
  return try_candidate_states(
      *circuit, deadline, [&](const ProductState& state) -> OptionalVerdict {
        const Number value = evaluate_at_state(circuit, state);
        const auto is_violation = [&](long precision) {
          const Ball ball = value.enclose(precision);
          return ball.sign() == -1 || !ball.imaginary().contains_zero();
        };
        if (std::ranges::none_of(comparison_precisions, is_violation)) return std::nullopt;
        const Witness witness{
            .state = state.to_evidence(circuit->variables()).to_named_values(circuit->variables()),
            .values = {{"value", format_short(value)}}};
        return Verdict::refuted(
            fmt::format("it is {} at {}", witness.values[0].second, describe_state(witness)),
            witness);
      });
}

/// Returns whether `circuit` has no parameters, and only variables that `variables` has too.
bool is_function_of(const AnyCircuit& circuit, const Variables& variables) {
  const auto* scalar = std::get_if<Circuit>(&circuit);
  const Variables& mentioned = get_circuit_variables(circuit);
  return (scalar == nullptr || !scalar->has_parameters()) &&
         std::ranges::all_of(std::views::iota(0U, mentioned.size()), [&](Variable v) {
           const Variable match = variables.find(mentioned.name(v));
           return match != no_id && variables.domain(match) == mentioned.domain(v);
         });
}

/// Compares `p` and `q` at candidate states of `source`, which is one of them.
OptionalVerdict refute_equivalence(const AnyCircuit& p, const AnyCircuit& q,
                                   const LayeredCircuit& source, const Deadline& deadline) {
  const Variables& variables = source.variables();
  for (const AnyCircuit* circuit : {&p, &q}) {
    if (!is_function_of(*circuit, variables) || !is_enclosure_affordable(*circuit, deadline))
      return std::nullopt;
  }
  return try_candidate_states(source, deadline, [&](const ProductState& state) -> OptionalVerdict {
    const Number first = evaluate_at_state(p, state);
    const Number second = evaluate_at_state(q, state);
    const Number difference = first - second;
    const auto excludes_zero = [&](long bits) { return !difference.enclose(bits).contains_zero(); };
    if (std::ranges::none_of(comparison_precisions, excludes_zero)) return std::nullopt;
    const Witness witness{.state = state.to_evidence(variables).to_named_values(variables),
                          .values = {{"first", format_short(first)},
                                     {"second", format_short(second)},
                                     {"difference", format_short(difference)}}};
    return Verdict::refuted(
        fmt::format("they are {} and {}, which differ by {}, at {}", witness.values[0].second,
                    witness.values[1].second, witness.values[2].second, describe_state(witness)),
        witness);
  });
}

}  // namespace

const Circuit& to_scalar_circuit(const AnyCircuit& circuit, const Deadline& deadline) {
  const auto* scalar = std::get_if<Circuit>(&circuit);
  return scalar != nullptr ? *scalar : std::get<SharedLayers>(circuit)->unfold(deadline);
}

Verdict check_monotone(const AnyCircuit& circuit, const Deadline& deadline) {
  return check_layers_or_nodes(
      circuit, deadline,
      [&](const SharedLayers& layers) { return decide_monotone(*layers, deadline); },
      [](const Circuit& scalar, const Deadline&) { return tractate::check_monotone(scalar); });
}

Verdict check_deterministic(const AnyCircuit& circuit, const Deadline& deadline) {
  return check_layers_or_nodes(
      circuit, deadline,
      [&](const SharedLayers& layers) { return refute_determinism(*layers, deadline); },
      tractate::check_deterministic);
}

Verdict check_normalized(const AnyCircuit& circuit, const Deadline& deadline) {
  return check_layers_or_nodes(
      circuit, deadline,
      [&](const SharedLayers& layers) { return decide_normalized(layers, deadline); },
      tractate::check_normalized);
}

Verdict check_nonnegative(const AnyCircuit& circuit, const Deadline& deadline) {
  return check_layers_or_nodes(
      circuit, deadline,
      [&](const SharedLayers& layers) { return decide_nonnegative(layers, deadline); },
      tractate::check_nonnegative);
}

Verdict check_equivalent(const AnyCircuit& p, const AnyCircuit& q, const Deadline& deadline) {
  const auto* first = std::get_if<SharedLayers>(&p);
  const auto* second = std::get_if<SharedLayers>(&q);
  if (first != nullptr && second != nullptr && (*first)->is_identical(**second))
    return Verdict::proved("they have the same layers and weights");
  for (const SharedLayers* source : {first, second}) {
    if (source == nullptr) continue;
    if (OptionalVerdict verdict = refute_equivalence(p, q, **source, deadline)) return *verdict;
  }
  for (const AnyCircuit* circuit : {&p, &q}) {
    if (OptionalVerdict verdict = try_unfolding(*circuit, deadline)) return *verdict;
  }
  return tractate::check_equivalent(to_scalar_circuit(p, deadline), to_scalar_circuit(q, deadline),
                                    deadline);
}

}  // namespace tractate::tensor
