#pragma once

// A monotone network as a latent-variable model, in which each unit is a distribution and each sum
// chooses one of its inputs, and the bounds on information quantities that follow from that view.

#include <tractate/circuits/calculus/approximator.hpp>
#include <tractate/tensor/exact/bounds/surprisals.hpp>
#include <tractate/tensor/exact/layered_circuit.hpp>
#include <tractate/tensor/model/network.hpp>

namespace tractate::tensor {

/// A monotone network with masks and hidden variables, locally normalized.
class LatentModel {
 public:
  /// Returns nullopt unless `product` is one monotone network without a mask on a real variable.
  /// `product` must outlive the result.
  [[nodiscard]] static std::optional<LatentModel> from_product(const Product& product);

  [[nodiscard]] const Network& network() const { return *product_->factors[0].network; }
  [[nodiscard]] const Structure& structure() const { return network().structure(); }
  [[nodiscard]] const Block& get_block(LayerId layer) const {
    return network().monotone()->blocks[layer];
  }
  [[nodiscard]] std::size_t get_unit_count(LayerId layer) const {
    return network().monotone()->units[layer];
  }
  /// Returns the name of the variable of the input `layer`.
  [[nodiscard]] std::string_view get_variable_name(LayerId layer) const {
    return network().signature().names[structure()[layer].variable];
  }
  /// Returns whether `layer` is an input layer of `family` whose variable is not summed out.
  [[nodiscard]] bool is_visible_input(LayerId layer, Family family) const {
    return structure()[layer].children.empty() && !is_hidden(layer) &&
           structure().input(layer).family == family;
  }

  /// Returns the distribution of each unit's choice, with a column for each unit. The rows are the
  /// inputs of a sum, the states of a discrete variable or the B-splines of a spline. A hidden
  /// variable has one state. `layer` must have weights, and must not be a visible Gaussian.
  [[nodiscard]] Surprisals compute_choices(LayerId layer) const;

  /// Returns the root's value, where `visit(layer, values of its children)` gives each layer's.
  /// Returns nullopt if `deadline` expires first.
  template <class Value, class Visit>
  [[nodiscard]] std::optional<Value> fold_layers(const Deadline& deadline, Visit visit) const {
    std::vector<std::uint32_t> remaining_uses(structure().size());
    for (LayerId layer = 0; layer < structure().size(); ++layer) {
      for (const LayerId child : structure()[layer].children) ++remaining_uses[child];
    }
    std::vector<Value> values(structure().size());
    for (LayerId layer = 0; layer < structure().size(); ++layer) {
      if (deadline.has_expired()) return std::nullopt;
      std::vector<Value> children;
      for (const LayerId child : structure()[layer].children)
        children.push_back(--remaining_uses[child] == 0 ? std::move(values[child]) : values[child]);
      values[layer] = visit(layer, std::span(children));
    }
    return std::move(values.back());
  }

 private:
  explicit LatentModel(const Product& product);

  [[nodiscard]] bool is_hidden(LayerId layer) const {
    return product_->factors[0].get_copy(get_variable_name(layer)) != visible_copy;
  }
  /// Returns each weight times the mass of the input that it multiplies.
  [[nodiscard]] Surprisals compute_unnormalized_choices(LayerId layer) const;

  const Product* product_;
  /// The partition function of each unit, as one row for each layer.
  std::vector<Surprisals> masses_;
};

/// Returns the differential entropy of each unit of a Gaussian input layer, or of each normalized
/// B-spline of a spline, as one row.
[[nodiscard]] Surprisals compute_basis_entropies(const LatentModel& p, LayerId layer);

/// The number of joint states up to which a region is tabulated.
inline constexpr std::size_t default_max_table_size = 256;

/// Returns a lower bound on the entropy of `p`, or minus infinity if `deadline` expires.
[[nodiscard]] double bound_latent_entropy(const LatentModel& p, const Deadline& deadline,
                                          std::size_t max_table_size = default_max_table_size);

// The next two functions return infinity unless `p` and `q` have the same layers and variables.

/// Returns a variational upper bound on the cross entropy of `p` and `q`.
[[nodiscard]] double bound_latent_cross_entropy(
    const LatentModel& p, const LatentModel& q, const Deadline& deadline,
    std::size_t max_table_size = default_max_table_size);
/// Returns an upper bound on the divergence of the joint distributions with the latent variables,
/// which is at least KL(p, q). It is infinite unless the unit counts are equal too.
[[nodiscard]] double bound_joint_divergence(const LatentModel& p, const LatentModel& q,
                                            const Deadline& deadline,
                                            std::size_t max_table_size = default_max_table_size);

/// Returns an upper bound on the mean of -log(`q`) under any distribution with `marginals`. The
/// visible variables must be discrete.
[[nodiscard]] double bound_by_mean_field(const LatentModel& q, const GroupedMarginals& marginals,
                                         const Deadline& deadline);

}  // namespace tractate::tensor
