#pragma once

#include <tractate/circuits/calculus/cells/region_measure.hpp>

namespace tractate::cells {

struct SearchResult {
  /// It is from `Number::from_bounds` if the search did not finish.
  Number sum;
  /// The number of regions whose mass was computed.
  std::size_t region_count = 0;
};

/// Returns the sum of a non-negative model, whose masses `measure` gives, times `f`, whose circuits
/// are `box_sums`.
///
/// The search keeps a partition into regions R with bounds l(R) <= f <= u(R), so the sum is between
/// Σ mass(R) l(R) and Σ mass(R) u(R). It splits the regions with the largest mass(R) (u(R) - l(R))
/// until f is constant on every region, `deadline` expires, or the regions take about 500 MB.
[[nodiscard]] SearchResult search_regions(const Formula& f, const BoxSums& box_sums,
                                          const Partition& partition, const RegionMeasure& measure,
                                          const Deadline& deadline);

}  // namespace tractate::cells
