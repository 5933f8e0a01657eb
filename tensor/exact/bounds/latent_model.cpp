#include <tractate/tensor/exact/bounds/latent_model.hpp>

#include <tractate/tensor/exact/bounds/input_magnitudes.hpp>
#include <tractate/tensor/model/spline.hpp>

namespace tractate::tensor {

std::optional<LatentModel> LatentModel::from_product(const Product& product) {
  const Network& network = *product.factors[0].network;
  const auto is_on_real_variable = [&](const Mask& mask) {
    return network.signature().inputs[network.signature().names.find(mask.variable)].is_real();
  };
  if (product.factors.size() > 1 || !network.squares().empty() ||
      std::ranges::any_of(product.masks, is_on_real_variable))
    return std::nullopt;
  return LatentModel(product);
}

LatentModel::LatentModel(const Product& product) : product_(&product) {
  for (LayerId id = 0; id < structure().size(); ++id) {
    check_interrupt();
    const Layer& layer = structure()[id];
    if (layer.operation == Operation::hadamard) {
      masses_.push_back(masses_[layer.children[0]] + masses_[layer.children[1]]);
    } else if (layer.children.empty() && structure().input(id).family == Family::gaussian) {
      masses_.push_back(Surprisals::make_zeros(1, get_unit_count(id)));
    } else {
      const Surprisals choices = compute_unnormalized_choices(id);
      masses_.push_back(
          multiply_probabilities(Surprisals::make_zeros(1, choices.row_count()), choices));
    }
  }
}

Surprisals LatentModel::compute_unnormalized_choices(LayerId layer) const {
  const auto& [operation, children, variable, tied_to] = structure()[layer];
  const Block& block = get_block(layer);
  if (children.empty() && !structure().input(layer).is_real()) {
    const Input& input = structure().input(layer);
    const std::string_view name = get_variable_name(layer);
    const auto magnitudes = compute_input_magnitudes(network(), *network().monotone(), layer);
    const std::vector<WideFloat> mask =
        multiply_mask_values(*product_, name, product_->factors[0].get_copy(name), input.size);
    return {input.size, block.units, 2 * bound_magnitude_error(input),
            [&](std::size_t i, std::size_t j) {
              return to_surprisal(mask.empty() ? magnitudes(i, j) : magnitudes(i, j) * mask[i]);
            }};
  }
  Surprisals weights(block.rows, block.units, 0, [&](std::size_t i, std::size_t j) {
    return to_surprisal(WideFloat(network().row(block, i)[j]));
  });
  std::vector<Surprisals> inputs;
  for (const LayerId child : children) inputs.push_back(masses_[child]);
  switch (operation) {
    case Operation::sum:
      return weights + transpose(inputs[0]);
    case Operation::tucker:
      return weights + transpose(add_row_pairs(inputs[0], inputs[1], true));
    case Operation::mixing:
      return weights + stack_rows(inputs);
    default:
      return weights;
  }
}

Surprisals LatentModel::compute_choices(LayerId layer) const {
  // The column of a unit of mass zero is arbitrary, since no choice leads to it.
  if (structure()[layer].children.empty() && is_hidden(layer))
    return Surprisals::make_zeros(1, get_unit_count(layer));
  return compute_unnormalized_choices(layer) - masses_[layer];
}

Surprisals compute_basis_entropies(const LatentModel& p, LayerId layer) {
  constexpr double log_sqrt_two_pi_e = 1.4189385332046727;
  // The integrals of -f log(f) over a unit interval, for the outer piece of a B-spline and for the
  // middle one: log(2)/6 + 1/9, and 2 log(2)/3 + 17/18 - sqrt(3) log(2 + sqrt(3))/2.
  constexpr double outer_integral = 0.22663564120443533;
  constexpr double middle_integral = 0.2660235703663218;
  const Input& input = p.structure().input(layer);
  const Block& block = p.get_block(layer);
  if (input.family == Family::gaussian) {
    return {1, block.units, 4 * elementary_error, [&](std::size_t, std::size_t j) {
              return log_sqrt_two_pi_e + compute_log(WideFloat(p.network().row(block, 1)[j]));
            }};
  }
  return {
      1, block.rows, 32 * elementary_error, [&](std::size_t, std::size_t j) {
        const int sixths = get_spline_integral_sixths(static_cast<std::uint32_t>(j), input.size);
        const double integral = sixths % 4 * outer_integral + (sixths >= 4 ? middle_integral : 0);
        return compute_log(WideFloat(input.step * sixths / 6)) + integral * 6 / sixths;
      }};
}

}  // namespace tractate::tensor
