#pragma once

#include <tractate/circuits/calculus/cells/partition.hpp>
#include <tractate/circuits/calculus/query_planner.hpp>

namespace tractate::cells {

/// Computes the masses that a model gives to regions of a partition, many in each pass.
class RegionMeasure {
 public:
  /// `model` must be real and have no parameters. `planner` and `partition` must outlive the
  /// object.
  RegionMeasure(QueryPlanner& planner, const Formula& model, const Partition& partition);

  /// Returns the mass of each region, exactly if that is affordable.
  [[nodiscard]] std::vector<Number> compute_masses(std::span<const Region> regions) const;
  /// Returns an enclosure of the mass of each region, from one pass in floating point. There should
  /// be at most a few thousand.
  [[nodiscard]] std::vector<Ball> enclose_masses(std::span<const Region> regions) const;

 private:
  /// Returns an estimate of the work that a pass repeats if the range on axis `index` changes.
  [[nodiscard]] double estimate_axis_cost(std::size_t index) const;
  [[nodiscard]] std::vector<Number> compute_masses_in_order(std::span<const Region> regions) const;
  /// Adds the indicator of each region to `builder`, and returns their nodes.
  [[nodiscard]] std::vector<NodeId> add_indicators(CircuitBuilder& builder,
                                                   std::span<const Region> regions) const;
  /// Returns a circuit with one variable for each axis, whose states are the ranges in `regions`,
  /// and a table with a row for each region. The circuit's value at a row is that region's mass.
  [[nodiscard]] std::pair<Circuit, Table> coarsen(std::span<const Region> regions) const;

  QueryPlanner& planner_;
  const Partition& partition_;
  Variables variables_;
  /// A compact circuit, or a smooth and decomposable one.
  Formula model_;
};

}  // namespace tractate::cells
