// Connects the bounds that use the layers of a circuit to the query calculus.

#include <tractate/tensor/exact/bounds/latent_model.hpp>
#include <tractate/tensor/exact/bounds/layered_relaxation.hpp>
#include <tractate/tensor/exact/bounds/leverage_bounds.hpp>
#include <tractate/tensor/exact/distribution/product_model.hpp>

namespace tractate::tensor {
namespace {

class LayeredApproximator final : public Approximator {
 public:
  explicit LayeredApproximator(const LayeredCircuit& circuit) : circuit_(circuit) {}

  [[nodiscard]] std::unique_ptr<Model> make_model(const Deadline& deadline) const override {
    const std::shared_ptr<const LayeredCircuit> non_owning(std::shared_ptr<void>(), &circuit_);
    return tensor::make_model(non_owning, Arithmetic::ball, deadline);
  }

  [[nodiscard]] std::unique_ptr<MapRelaxation> make_relaxation(
      const Evidence& given) const override {
    return make_layered_relaxation(circuit_, given);
  }

  [[nodiscard]] ProvedBounds bound_entropy_below(const Deadline& deadline) const override {
    if (const LatentModel* p = find_latent_model())
      return {bound_latent_entropy(*p, deadline), "conditioning on the latent variables"};
    return {bound_entropy_by_leverage(circuit_).value_or(-HUGE_VAL), "the leverage of each state"};
  }

  [[nodiscard]] double bound_cross_entropy_above(const Approximator& q,
                                                 const Deadline& deadline) const override {
    const LatentModel* second = find_latent_model() ? find_latent_model(q) : nullptr;
    return second ? bound_latent_cross_entropy(*find_latent_model(), *second, deadline) : HUGE_VAL;
  }

  [[nodiscard]] double bound_kl_above(const Approximator& q,
                                      const Deadline& deadline) const override {
    const LatentModel* second = find_latent_model() ? find_latent_model(q) : nullptr;
    return second ? bound_joint_divergence(*find_latent_model(), *second, deadline) : HUGE_VAL;
  }

  [[nodiscard]] double bound_mean_surprisal_above(
      const std::function<GroupedMarginals()>& get_marginals,
      const Deadline& deadline) const override {
    const LatentModel* p = circuit_.variables().has_real_variable() ? nullptr : find_latent_model();
    return p ? bound_by_mean_field(*p, get_marginals(), deadline) : HUGE_VAL;
  }

 private:
  /// Returns the circuit as a latent-variable model, or null if it is none.
  [[nodiscard]] const LatentModel* find_latent_model() const {
    if (!latent_model_) latent_model_ = LatentModel::from_product(circuit_.product());
    return latent_model_ ? &*latent_model_ : nullptr;
  }
  [[nodiscard]] static const LatentModel* find_latent_model(const Approximator& other) {
    const auto* layered = dynamic_cast<const LayeredApproximator*>(&other);
    return layered ? layered->find_latent_model() : nullptr;
  }

  const LayeredCircuit& circuit_;
  mutable std::optional<LatentModel> latent_model_;
};

}  // namespace

std::shared_ptr<const Approximator> LayeredCircuit::make_approximator() const {
  return std::make_shared<LayeredApproximator>(*this);
}

}  // namespace tractate::tensor
