#include <tractate/circuits/calculus/cells/grid.hpp>

#include <algorithm>

#include <tractate/base/interrupt.hpp>

namespace tractate::cells {
namespace {

/// Adds the boxes of a CellFunction into an array with one integer for each cell.
class BoxAccumulator {
 public:
  explicit BoxAccumulator(const Partition& partition)
      : extent_(partition.get_extent()), strides_(extent_.size() + 1, 1) {
    for (std::size_t i = extent_.size(); i-- > 0;) strides_[i] = strides_[i + 1] * extent_[i].last;
    totals_.resize(strides_[0]);
  }

  std::vector<Number> evaluate(const CellFunction& function) && {
    for (const auto& [sides, weight] : function.boxes) {
      check_interrupt();
      ranges_by_axis_.clear();
      for (const std::uint32_t index : sides) {
        const auto& [axis, ranges] = function.sides[index];
        while (ranges_by_axis_.size() <= axis)
          ranges_by_axis_.emplace_back(&extent_[ranges_by_axis_.size()], 1);
        ranges_by_axis_[axis] = ranges;
      }
      sides.empty() ? add_to_run(0, totals_.size(), weight) : add_box(0, 0, weight);
    }
    std::vector<Number> values;
    for (Rational& total : totals_) values.emplace_back(std::move(total) / function.denominator);
    return values;
  }

 private:
  void add_to_run(std::size_t first, std::size_t last, const Rational& weight) {
    for (Rational& total : std::span(totals_).subspan(first, last - first))
      fmpz_add(&total.raw()->num, &total.raw()->num, &weight.raw()->num);
  }

  void add_box(std::size_t axis, std::size_t offset, const Rational& weight) {
    const std::size_t stride = strides_[axis + 1];
    for (const auto [first, last] : ranges_by_axis_[axis]) {
      if (axis + 1 == ranges_by_axis_.size()) {
        add_to_run(offset + first * stride, offset + last * stride, weight);
        continue;
      }
      for (std::size_t cell = first; cell < last; ++cell)
        add_box(axis + 1, offset + cell * stride, weight);
    }
  }

  Region extent_;
  /// Entry i is the number of cells in the axes from i onwards.
  std::vector<std::size_t> strides_;
  std::vector<Rational> totals_;
  /// The sides of the current box, up to the last axis that it restricts.
  std::vector<std::span<const CellRange>> ranges_by_axis_;
};

std::vector<Number> gather(std::span<const Number> numbers,
                           std::span<const std::uint32_t> indices) {
  return {std::from_range, indices | std::views::transform([&](std::uint32_t index) -> auto& {
                             return numbers[index];
                           })};
}

}  // namespace

Grid::Grid(Partition partition, std::vector<Number> masses, bool prefers_balls)
    : partition_(std::move(partition)),
      masses_(std::move(masses)),
      prefers_balls_(prefers_balls),
      initial_precision_(prefers_balls ? Integrals::double_double_precision
                                       : Integrals::double_precision),
      evaluator_(masses_.size() <= max_closed_form_term_count) {
  for (const Number& mass : masses_) initial_masses_.push_back(mass.enclose(initial_precision_));
}

void Grid::add_circuits(const BoxSums& box_sums) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [identity, box_sum] : box_sums) {
    if (!values_by_circuit_.contains(identity))
      values_by_circuit_.emplace(
          identity, BoxAccumulator(partition_).evaluate(partition_.restrict(*box_sum)));
  }
}

std::vector<Number> Grid::evaluate(const Formula& f, const CellIndices& indices) {
  const std::scoped_lock lock(mutex_);
  return evaluator_.evaluate(f, indices.size(), [&](const Formula& circuit) {
    return gather(values_by_circuit_.at(circuit.identity()), indices);
  });
}

Grid::CellIndices Grid::select_cells(const Formula& indicator, const Evidence& evidence) {
  CellIndices indices{0};
  for (const Axis& axis : partition_.axes) {
    const bool is_observed = evidence.is_observed(axis.variable);
    const std::uint32_t first = is_observed ? evidence.state(axis.variable) : 0;
    const std::uint32_t last = is_observed ? first + 1 : axis.cell_count();
    for (const std::uint32_t prefix : std::exchange(indices, {})) {
      for (std::uint32_t cell = first; cell < last; ++cell)
        indices.push_back(prefix * axis.cell_count() + cell);
    }
  }
  const std::vector<Number> values = evaluate(indicator, indices);
  CellIndices selected;
  for (const auto& [index, value] : std::views::zip(indices, values)) {
    if (!value.is_zero() && !masses_[index].is_zero()) selected.push_back(index);
  }
  return selected;
}

Number Grid::sum_values(const Formula& f, std::span<const Number> values,
                        const std::shared_ptr<const CellIndices>& indices) {
  if (auto exact = prefers_balls_ ? std::nullopt : sum_exactly(gather(masses_, *indices), values))
    return std::move(*exact);
  Ball initial(0, Number::min_computed_precision);
  for (const auto& [index, value] : std::views::zip(*indices, values))
    add_product(initial, initial_masses_[index], value.enclose(Number::min_computed_precision));
  // The terms are recomputed on demand, since a table has too many sums to store theirs.
  auto enclose = [grid = shared_from_this(), f, indices, initial](long precision) {
    return precision <= grid->initial_precision_
               ? initial
               : enclose_sum(gather(grid->masses_, *indices), grid->evaluate(f, *indices),
                             precision);
  };
  return Number::from_enclosure(std::move(enclose), true, initial_precision_);
}

std::vector<Number> Grid::sum(const Formula& indicator, std::span<const Formula> functions,
                              const Evidence& evidence) {
  const auto indices = std::make_shared<const CellIndices>(select_cells(indicator, evidence));
  if (indices->empty()) return {0};
  const Formula one = Number(1);
  std::vector<Number> sums{sum_values(one, evaluate(one, *indices), indices)};
  for (const Formula& f : functions) {
    const std::vector<Number> values = evaluate(f, *indices);
    // A multiple of the mass cancels exactly, so that a constant has the variance 0.
    const bool is_constant = std::ranges::count(values, values[0]) == std::ssize(values);
    sums.push_back(is_constant ? values[0] * sums[0] : sum_values(f, values, indices));
  }
  return sums;
}

}  // namespace tractate::cells
