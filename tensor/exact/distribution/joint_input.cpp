#include <tractate/tensor/exact/distribution/joint_input.hpp>

#include <ranges>

#include <fmt/format.h>

#include <tractate/algebra/dense/kernels.hpp>
#include <tractate/tensor/draws.hpp>
#include <tractate/tensor/exact/distribution/input_values.hpp>
#include <tractate/tensor/exact/distribution/mask_values.hpp>

namespace tractate::tensor {

JointInput::JointInput(std::vector<UnitRange> ranges, const Mask* mask)
    : ranges_(std::move(ranges)) {
  const Input& input = get_input();
  for (const UnitRange& range : ranges_) {
    if (!input.is_real() || get_range_input(range).family == input.family) continue;
    const Structure& structure = range.mode->network->structure();
    throw Refusal(fmt::format(
        "a product cannot be sampled or conditioned on rows if {} has both Gaussians and splines",
        quote(structure.signature().names[structure[range.layer].variable])));
  }
  Support support;
  std::vector<WideFloat> mask_values;
  const std::size_t count = mask != nullptr   ? mask->values.size()
                            : input.is_real() ? 1
                                              : input.size;
  for (std::size_t i = 0; i < count; ++i) {
    if (mask != nullptr && mask->values[i].is_zero()) continue;
    if (input.is_real()) {
      const auto [lower, upper] = mask != nullptr ? mask->intervals[i] : Interval();
      support.segments.append_range(split_at_knots(
          {lower ? lower->to_double() : -HUGE_VAL, upper ? upper->to_double() : HUGE_VAL}));
    } else {
      support.segments.push_back({static_cast<double>(i), static_cast<double>(i)});
    }
    mask_values.resize(support.segments.size(),
                       mask == nullptr ? WideFloat(1) : to_wide_float(mask->values[i]));
  }
  for (const Segment& segment : support.segments) support.lower_endpoints.push_back(segment.lower);
  support.mask_values = JointTensor::from_wide_floats(mask_values);
  support_ = std::make_shared<const Support>(std::move(support));
}

const Input& JointInput::get_input() const { return get_range_input(ranges_[0]); }

std::vector<JointInput::Segment> JointInput::split_at_knots(Segment segment) const {
  std::vector<double> knots;
  for (const UnitRange& range : ranges_) {
    const Input& input = get_range_input(range);
    if (input.family != Family::spline) continue;
    segment = {std::max(segment.lower, input.start),
               std::min(segment.upper, input.start + input.size * input.step)};
    for (std::uint32_t j = 1; j < input.size; ++j) knots.push_back(input.start + j * input.step);
  }
  knots.push_back(segment.upper);
  std::ranges::sort(knots);
  std::vector<Segment> segments;
  for (const double knot : knots) {
    if (knot > segment.lower && knot <= segment.upper)
      segments.push_back({std::exchange(segment.lower, knot), knot});
  }
  return segments;
}

JointInput JointInput::select_units(std::size_t index) const {
  std::vector<UnitRange> selected = ranges_;
  for (UnitRange& range : selected | std::views::reverse) {
    range.first += index % range.count;
    index /= std::exchange(range.count, 1);
  }
  return {std::move(selected), support_};
}

JointTensor JointInput::multiply_leading_modes(std::span<const double> points,
                                               JointTensor weights) const {
  std::size_t width = 1;
  for (const UnitRange& range : std::span(ranges_).first(ranges_.size() - 1)) {
    const auto add_row_products = [&](double* out, const double* prefixes, const double* values) {
      for (std::size_t point = 0; point < points.size(); ++point, values += range.count) {
        for (std::size_t i = 0; i < width; ++i, ++prefixes) {
          for (std::size_t k = 0; k < range.count; ++k) *out++ += *prefixes * values[k];
        }
      }
    };
    weights = apply_bilinear(weights, evaluate_unit_range(range, points),
                             weights.size() * range.count, add_row_products);
    width *= range.count;
  }
  return weights;
}

JointTensor JointInput::sum_points(std::span<const double> points, JointTensor weights) const {
  const std::size_t width = ranges_.back().count;
  std::size_t height = 1;
  for (const UnitRange& range : std::span(ranges_).first(ranges_.size() - 1)) height *= range.count;
  return apply_bilinear(multiply_leading_modes(points, std::move(weights)),
                        evaluate_unit_range(ranges_.back(), points), height * width,
                        [&](double* out, const double* leading, const double* last) {
                          dense::add_transposed_product(dense::View<double>{out, height, width},
                                                        {leading, points.size(), height},
                                                        {last, points.size(), width});
                        });
}

JointTensor JointInput::evaluate(double x) const { return sum_points({&x, 1}, {{1}}); }

JointTensor JointInput::integrate_segment(Segment segment) const {
  if (get_input().family == Family::gaussian)
    return integrate_gaussian_products(ranges_, segment.lower, segment.upper);
  auto [points, weights] = get_gauss_legendre_rule(2 * ranges_.size());
  const double length = segment.upper - segment.lower;
  for (double& point : points) point = segment.lower + point * length;
  for (double& weight : weights) weight *= length;
  return sum_points(points, {std::move(weights)});
}

JointTensor JointInput::integrate() const {
  const auto& [segments, lower_endpoints, mask_values] = *support_;
  if (!get_input().is_real() || segments.empty()) return sum_points(lower_endpoints, mask_values);
  JointTensor total;
  for (std::size_t i = 0; i < segments.size(); ++i) {
    const JointTensor integral = integrate_segment(segments[i]);
    add_tensor(total, apply_bilinear(integral, mask_values, integral.size(),
                                     [&](double* out, const double* entries, const double* values) {
                                       dense::add_scaled(out, values[i], entries, integral.size());
                                     }));
  }
  return total;
}

JointTensor JointInput::compute_segment_masses(const JointTensor& adjoint) const {
  const auto& [segments, points, mask_values] = *support_;
  if (get_input().is_real()) {
    std::vector<WideFloat> masses;
    for (std::size_t i = 0; i < segments.size(); ++i)
      masses.push_back(sum_products(adjoint, integrate_segment(segments[i])) *
                       mask_values.get_real_part(i));
    return JointTensor::from_wide_floats(masses);
  }
  const std::size_t width = ranges_.back().count;
  const std::size_t height = adjoint.size() / width;
  const JointTensor coefficients = apply_bilinear(
      multiply_leading_modes(points, mask_values), adjoint, points.size() * width,
      [&](double* out, const double* leading, const double* entries) {
        dense::add_product(dense::View<double>{out, points.size(), width},
                           {leading, points.size(), height}, {entries, height, width});
      });
  return apply_bilinear(coefficients, evaluate_unit_range(ranges_.back(), points), points.size(),
                        [&](double* out, const double* a, const double* b) {
                          for (std::size_t i = 0; i < points.size(); ++i) {
                            for (std::size_t k = 0; k < width; ++k) out[i] += *a++ * *b++;
                          }
                        });
}

void JointInput::add_state_masses(const JointTensor& adjoint, std::span<WideFloat> masses) const {
  const JointTensor values = compute_segment_masses(adjoint);
  for (std::size_t i = 0; i < values.size(); ++i)
    masses[static_cast<std::size_t>(support_->segments[i].lower)] += values.get_real_part(i);
}

double JointInput::draw(const JointTensor& adjoint, Rng& rng) const {
  const JointTensor masses = compute_segment_masses(adjoint);
  const std::size_t index = draw_categorical(
      static_cast<std::uint32_t>(masses.size()), [&](std::size_t i) { return masses.real[i]; },
      rng);
  if (index == masses.size()) return failed_draw;
  const Segment segment = support_->segments[index];
  if (!get_input().is_real()) return segment.lower;
  const WideFloat total = masses.get_real_part(index) / support_->mask_values.get_real_part(index);
  const auto cdf = [&](double x) {
    return (sum_products(adjoint, integrate_segment({segment.lower, x})) / total).to_double();
  };
  const auto [low, high] = get_input().family == Family::gaussian
                               ? bracket_gaussian_products(ranges_, segment.lower, segment.upper)
                               : std::pair(segment.lower, segment.upper);
  return std::min(draw_by_inversion(cdf, low, high, rng), std::nextafter(segment.upper, low));
}

}  // namespace tractate::tensor
