#include <tractate/experiments/experiment.hpp>

#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tractate/base/deadline.hpp>
#include <tractate/base/error.hpp>
#include <tractate/experiments/atlas/atlas.hpp>
#include <tractate/experiments/bottleneck/bottleneck.hpp>
#include <tractate/experiments/constrained/constrained.hpp>
#include <tractate/experiments/density_estimation/learning.hpp>
#include <tractate/experiments/exact_inference/exact_inference.hpp>
#include <tractate/experiments/expressiveness/expressiveness.hpp>
#include <tractate/experiments/generating/generating.hpp>
#include <tractate/experiments/reasoning/reasoning.hpp>

namespace tractate::experiments {

std::string_view to_string(Scale scale) {
  constexpr std::array names{"quick", "standard", "paper"};
  return names.at(static_cast<std::size_t>(scale));
}

std::string_view to_string(ClaimStatus status) {
  constexpr std::array names{"reproduced", "differs", "skipped", "unchecked", "inconclusive"};
  return names.at(static_cast<std::size_t>(status));
}

std::span<const Experiment> list_experiments() {
  static constexpr std::array experiments{
      Experiment{"exact-inference", "Exact inference in circuits",
                 "Circuits answer queries exactly; one pass needs smoothness and decomposability; "
                 "double precision fails on deep and on signed circuits.",
                 exact_inference::run},
      Experiment{"atlas", "A compositional atlas of circuit operations",
                 "Entropies and divergences are compositions of a few operations, and tractable "
                 "when those are.",
                 atlas::run},
      Experiment{"reasoning", "Reasoning about predictors",
                 "What boosted trees do under missing values, across groups and under "
                 "perturbations is computed exactly, and checked by enumeration or sampling.",
                 reasoning::run},
      Experiment{"subtractive-separation", "Subtraction makes circuits smaller",
                 "A squared circuit can be far smaller than any structured monotone one. Sizes are "
                 "products, and a square is counted before it is expanded.",
                 expressiveness::run_subtractive_separation},
      Experiment{"sos-separations", "Sums of squares are stronger than either",
                 "Neither monotone nor squared circuits contain the others, and sums of squares "
                 "can beat both. Sizes are products; lower bounds stop at 10^18.",
                 expressiveness::run_sos_separations},
      Experiment{"sos-reductions", "Models that are sums of squares",
                 "PSD models, complex squares, Born machines and squared neural families convert "
                 "to sums of squares exactly.",
                 expressiveness::run_sos_reductions},
      Experiment{"sigmoid-bottleneck", "The sigmoid bottleneck",
                 "An output layer with more labels than features cannot give most label sets. The "
                 "DFT layer gives every sparse one, until it is rounded.",
                 bottleneck::run},
      Experiment{
          "generating-circuits", "Probabilistic generating circuits",
          "Generating circuits contain both decomposable circuits and DPPs, and a simple one "
          "learns real data about as well as either.",
          generating::run},
      Experiment{"subtractive-mixtures", "Subtractive mixtures",
                 "A squared mixture can take mass away, so it needs fewer components where the "
                 "data have holes.",
                 density_estimation::run_subtractive_mixtures, true, true},
      Experiment{"sum-of-squares", "Learning sums of squares",
                 "Monotone circuits, one real square, several, and complex ones, at equal numbers "
                 "of parameters.",
                 density_estimation::run_sum_of_squares, true, true},
      Experiment{"tensor-factorizations", "Tensor factorizations and circuits",
                 "Factorizations are circuits. The region graph matters more than the layer, and "
                 "continuous latent variables help.",
                 density_estimation::run_tensor_factorizations, true, true},
      Experiment{"compression", "Lossless compression with circuits",
                 "A circuit's conditionals drive an entropy coder, which spends hardly more bits "
                 "than the model's likelihood says.",
                 density_estimation::run_compression, true, true},
      Experiment{"semantic-layers", "Semantic probabilistic layers",
                 "A network that predicts a distribution on a constraint's models is always "
                 "consistent, and more often right than one that is only penalised.",
                 constrained::run_semantic_layers, true},
      Experiment{"generative-embeddings", "Generative graph embeddings",
                 "CP and ComplEx embeddings are circuits. Squared, they normalise and sample "
                 "exactly, and can rule out ill-typed triples.",
                 constrained::run_generative_embeddings, true},
      Experiment{"controlled-generation", "Controlled generation",
                 "An HMM that imitates a language model tells how likely each token is to lead to "
                 "a text that obeys the rules.",
                 constrained::run_controlled_generation, true},
      Experiment{"logic-shields", "Probabilistic logic shields",
                 "A circuit on noisy sensors gives each action's chance of being safe, and a "
                 "policy learns through it.",
                 constrained::run_logic_shields},
      Experiment{"consistent-models", "Logically consistent models",
                 "Semantic loss teaches a model what follows from the facts that it is told.",
                 constrained::run_consistent_models, true},
  };
  return experiments;
}

const Experiment& find_experiment(std::string_view name) {
  std::string names;
  for (const Experiment& experiment : list_experiments()) {
    if (experiment.name == name) return experiment;
    names += (names.empty() ? "" : ", ") + std::string(experiment.name);
  }
  throw InputError("there is no experiment " + quote(name) + "; there are " + names);
}

std::string describe_shortfall(const Claim& claim, Scale scale) {
  std::vector<std::string> requirements;
  if (scale < claim.required_scale)
    requirements.push_back(fmt::format("--scale {}", to_string(claim.required_scale)));
  if (!claim.missing_data.empty()) requirements.push_back("--data with " + claim.missing_data);
  return fmt::to_string(fmt::join(requirements, " and "));
}

ExperimentRun run_experiment(const Experiment& experiment, const Settings& settings) {
  const Stopwatch stopwatch;
  Findings findings = experiment.run(settings);
  for (Claim& claim : findings.claims) {
    const bool is_graded =
        claim.status == ClaimStatus::reproduced || claim.status == ClaimStatus::differs;
    if (!is_graded || describe_shortfall(claim, settings.scale).empty()) continue;
    claim.agrees = claim.status == ClaimStatus::reproduced;
    claim.status = ClaimStatus::inconclusive;
  }
  return {&experiment, std::move(findings), stopwatch.elapsed_seconds()};
}

}  // namespace tractate::experiments
