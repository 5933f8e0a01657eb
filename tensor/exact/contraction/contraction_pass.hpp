#pragma once

#include <tractate/base/interrupt.hpp>
#include <tractate/tensor/exact/contraction/input_tensor.hpp>
#include <tractate/tensor/exact/contraction/region_bases.hpp>

namespace tractate::tensor {

/// All that a pass needs to know, at any precision. It refers to the networks of the factors.
struct ContractionProblem {
  Contraction contraction;
  /// Its `univariates` have been moved into `rules`.
  RegionBases bases;
  /// For each variable, a rule for each of its copies. The visible copy is first.
  std::vector<std::vector<InputRule>> rules;

  [[nodiscard]] std::span<const InputRule> get_rules(const ContractionStep& input) const {
    return rules[contraction.structure()[input.layers[0]].variable];
  }
  [[nodiscard]] const RegionBases::Partition& get_partition(const ContractionStep& product) const {
    return bases.partitions.at({product.region, contraction.steps()[product.children[0]].region});
  }
};

/// Computes the joint tensors of one term of a product, from the inputs to the root.
template <class Arithmetic>
class ContractionPass {
 public:
  using Arrays = ComplexArrays<Arithmetic>;
  using Tensor = Arrays::Tensor;

  ContractionPass(const ContractionProblem& problem, std::span<const Mode> term,
                  Arithmetic arithmetic)
      : problem_(problem), steps_(problem.contraction.steps()), term_(term), arrays_(arithmetic) {}

  /// Returns the sum of the term against each basis function of the root. A tensor is freed after
  /// its last use.
  [[nodiscard]] Tensor run() && {
    std::vector<std::uint32_t> use_counts(steps_.size());
    for (const ContractionStep& step : steps_) {
      for (const std::uint32_t child : step.children) ++use_counts[child];
    }
    tensors_.resize(steps_.size());
    for (std::size_t index = 0; index < steps_.size(); ++index) {
      check_interrupt();
      tensors_[index] = compute(steps_[index]);
      for (const std::uint32_t child : steps_[index].children) {
        if (--use_counts[child] == 0) tensors_[child] = {};
      }
    }
    return std::move(tensors_.back());
  }

 private:
  [[nodiscard]] Tensor compute(const ContractionStep& step) const {
    switch (step.kind) {
      case ContractionStep::Kind::input:
        return InputTensor(arrays_, term_, step).compute(problem_.get_rules(step));
      case ContractionStep::Kind::sum:
        return compute_sum(step);
      case ContractionStep::Kind::mixing:
        return compute_mixture(step);
      default:
        return compute_product(step);
    }
  }

  [[nodiscard]] Tensor load_weights(const ContractionStep& step,
                                    std::span<const std::uint32_t> rows) const {
    const Mode& mode = term_[step.mode];
    return arrays_.load_weights(*mode.network, mode.component->blocks[step.layers[step.mode]], rows,
                                mode.is_conjugate);
  }

  [[nodiscard]] Tensor compute_sum(const ContractionStep& step) const {
    const std::vector<std::size_t> widths = get_mode_widths(term_, steps_[step.children[0]]);
    return arrays_.multiply_mode(tensors_[step.children[0]],
                                 load_weights(step, make_indices(widths[step.mode])), widths,
                                 step.mode);
  }

  [[nodiscard]] Tensor compute_mixture(const ContractionStep& step) const {
    const std::vector<std::size_t> widths = get_mode_widths(term_, step);
    std::vector<Axis> axes;
    for (const std::size_t width : widths)
      axes.push_back({width, axes.size() == step.mode ? width : 1});
    Tensor total;
    for (std::uint32_t n = 0; n < step.children.size(); ++n) {
      Tensor scaled = arrays_.multiply_entries(tensors_[step.children[n]],
                                               Arrays::expand(load_weights(step, {&n, 1}), axes),
                                               multiply_widths(widths));
      total = n == 0 ? std::move(scaled) : arrays_.add(std::move(total), std::move(scaled));
    }
    return total;
  }

  /// Returns child `side` of a product, indexed like the product. A Kronecker product is then a
  /// Hadamard product.
  [[nodiscard]] Tensor expand_child(const ContractionStep& step, std::size_t side) const {
    const std::vector<std::size_t> widths = get_mode_widths(term_, step);
    std::vector<Axis> axes;
    for (const std::size_t source_width : get_mode_widths(term_, steps_[step.children[side]])) {
      const std::size_t mode = axes.size();
      const bool is_major = (side == 1) == step.is_swapped[mode];
      axes.push_back({widths[mode], source_width, is_major ? widths[mode] / source_width : 1});
    }
    return Arrays::expand(tensors_[step.children[side]], axes);
  }

  [[nodiscard]] Tensor compute_product(const ContractionStep& step) const {
    if (std::ranges::contains(step.is_kronecker, true))
      return combine_rows(step, expand_child(step, 0), expand_child(step, 1));
    return combine_rows(step, tensors_[step.children[0]], tensors_[step.children[1]]);
  }

  [[nodiscard]] Tensor combine_rows(const ContractionStep& step, const Tensor& left,
                                    const Tensor& right) const {
    const auto& [terms, coefficients] = problem_.get_partition(step);
    const std::size_t row_count = problem_.bases.sizes[step.region];
    const std::size_t width = multiply_widths(get_mode_widths(term_, step));
    if (coefficients.empty())
      return arrays_.multiply_tensors(left, right, dense::RowProducts{terms, row_count, width});
    // Each term scales a copy of its left row, so the terms are taken in chunks.
    constexpr std::size_t chunk_entry_count = 1 << 18;
    const std::size_t chunk_size = std::max(row_count, chunk_entry_count / width);
    Tensor total;
    for (std::size_t first = 0; first < terms.size(); first += chunk_size) {
      const std::size_t count = std::min(chunk_size, terms.size() - first);
      std::vector<dense::RowProducts::Term> scalings;
      std::vector<dense::RowProducts::Term> products;
      for (std::uint32_t i = 0; i < count; ++i) {
        scalings.push_back({i, terms[first + i].left, i});
        products.push_back({terms[first + i].target, i, terms[first + i].right});
      }
      const Tensor scaled = arrays_.multiply_tensors(
          left, {arrays_.arithmetic.from_numbers(std::span(coefficients).subspan(first, count))},
          dense::RowProducts{scalings, count, width, true});
      Tensor sum =
          arrays_.multiply_tensors(scaled, right, dense::RowProducts{products, row_count, width});
      total = first == 0 ? std::move(sum) : arrays_.add(std::move(total), std::move(sum));
    }
    return total;
  }

  const ContractionProblem& problem_;
  std::span<const ContractionStep> steps_;
  std::span<const Mode> term_;
  Arrays arrays_;
  std::vector<Tensor> tensors_;
};

}  // namespace tractate::tensor
