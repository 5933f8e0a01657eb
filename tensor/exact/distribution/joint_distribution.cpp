#include <tractate/tensor/exact/distribution/joint_distribution.hpp>

#include <numeric>

#include <fmt/format.h>

#include <tractate/tensor/exact/bounds/layered_marginals.hpp>
#include <tractate/tensor/executor.hpp>

namespace tractate::tensor {
namespace {

constexpr double max_joint_entry_count = 1 << 28;
constexpr double marginal_tolerance = 1e-6;
constexpr long reference_accurate_bits = 24;

void check_joint_entry_count(const Contraction& contraction) {
  double entry_count = 0;
  for (const std::vector<Mode>& term : contraction.terms()) {
    const bool is_complex =
        std::ranges::any_of(term, [](const Mode& mode) { return mode.component->is_complex(); });
    for (const ContractionStep& step : contraction.steps()) {
      double step_entry_count = is_complex ? 2 : 1;
      for (const std::size_t width : get_mode_widths(term, step))
        step_entry_count *= static_cast<double>(width);
      entry_count += step_entry_count;
    }
  }
  if (entry_count > max_joint_entry_count)
    throw Refusal(fmt::format(
        "the samples and conditionals of this product need joint tensors of entry_count={:.0f}, "
        "which exceeds the limit of 2^28",
        entry_count));
}

}  // namespace

JointDistribution::JointDistribution(const LayeredCircuit& circuit, const Contraction& contraction,
                                     const Evidence& evidence)
    : variables_(circuit.variables()), evidence_(evidence) {
  check_joint_entry_count(contraction);
  const Ball reference =
      enclose_marginal(circuit, to_named_state(evidence, variables_), reference_accurate_bits);
  is_impossible_ = reference.is_zero();
  WideFloat marginal;
  for (const std::vector<Mode>& term : contraction.terms()) {
    term_marginals_.push_back(
        passes_.emplace_back(circuit, contraction, term, evidence).get_marginal());
    marginal += term_marginals_.back();
  }
  const WideFloat expected = reference.approximate();
  if (abs(marginal - expected) > expected * WideFloat(marginal_tolerance))
    throw Refusal(fmt::format(
        "the product cannot be sampled or conditioned on rows in double precision: cancellation or "
        "underflow changes the marginal of the evidence by a relative error above {}",
        marginal_tolerance));
}

std::vector<double> JointDistribution::compute_conditionals() const {
  std::vector<std::vector<WideFloat>> masses;
  for (Variable v = 0; v < variables_.size(); ++v) masses.emplace_back(variables_.state_count(v));
  for (const JointPass& pass : passes_) pass.add_state_masses(masses);
  std::vector<double> probabilities;
  for (const std::vector<WideFloat>& state_masses : masses) {
    const WideFloat total = std::accumulate(state_masses.begin(), state_masses.end(), WideFloat());
    for (const WideFloat& mass : state_masses)
      probabilities.push_back(total > WideFloat() ? std::clamp((mass / total).to_double(), 0.0, 1.0)
                                                  : std::numeric_limits<double>::quiet_NaN());
  }
  return probabilities;
}

std::vector<double> JointDistribution::draw_samples(std::uint64_t seed, std::size_t first,
                                                    std::size_t count) const {
  std::vector<double> row(variables_.size());
  for (Variable v = 0; v < variables_.size(); ++v) {
    if (evidence_.is_observed(v)) row[v] = evidence_.value(v).to_double();
  }
  std::vector<double> values(count * row.size());
  std::vector<std::vector<JointPass::Sample>> samples_by_term(passes_.size());
  for (std::size_t i = 0; i < count; ++i) {
    JointPass::Sample sample{std::span(values).subspan(i * row.size(), row.size()),
                             Rng(seed, first + i)};
    std::ranges::copy(row, sample.values.begin());
    const std::size_t term = draw_term(term_marginals_, sample.rng);
    samples_by_term[term].push_back(sample);
  }
  for (std::size_t term = 0; term < passes_.size(); ++term)
    passes_[term].draw(samples_by_term[term]);
  return values;
}

}  // namespace tractate::tensor
