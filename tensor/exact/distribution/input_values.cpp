#include <tractate/tensor/exact/distribution/input_values.hpp>

#include <tractate/algebra/ball.hpp>
#include <tractate/tensor/draws.hpp>

namespace tractate::tensor {
namespace {

constexpr std::size_t max_gauss_legendre_node_count = 32;

/// A normal density times e^`log_scale`.
struct LogScaledGaussian {
  double mean = 0;
  double variance = 1;
  double log_scale = 0;
};

double compute_log_density(double offset, double variance) {
  return -0.5 * (offset * offset / variance + std::log(2 * std::numbers::pi * variance));
}

LogScaledGaussian get_unit_gaussian(const UnitRange& range, std::size_t k) {
  const double deviation = range.mode->network->row(range.get_block(), 1)[range.first + k];
  return {range.mode->network->row(range.get_block(), 0)[range.first + k], deviation * deviation};
}

LogScaledGaussian multiply_scaled_gaussians(const LogScaledGaussian& a,
                                            const LogScaledGaussian& b) {
  const double total = a.variance + b.variance;
  return {a.mean + (b.mean - a.mean) * (a.variance / total), a.variance * b.variance / total,
          a.log_scale + b.log_scale + compute_log_density(a.mean - b.mean, total)};
}

/// Returns log P(Z > `z`) for a standard normal Z. Where erfc would underflow, it uses the
/// asymptotic series, whose relative error is then below 1e-12.
double compute_log_tail(double z) {
  if (z < 35) return std::log(std::erfc(z / std::numbers::sqrt2) / 2);
  const double t = 1 / (z * z);
  return compute_log_density(z, 1) - std::log(z) +
         std::log1p(-t * (1 - 3 * t * (1 - 5 * t * (1 - 7 * t))));
}

/// Returns log P(`lower` < Z < `upper`), from the tails on the side where they are smaller.
double compute_log_interval_mass(double lower, double upper) {
  if (lower < -upper) lower = -std::exchange(upper, -lower);
  const double outer_tail = compute_log_tail(lower);
  if (outer_tail == -HUGE_VAL) return outer_tail;
  return outer_tail + std::log(std::max(0.0, -std::expm1(compute_log_tail(upper) - outer_tail)));
}

/// Returns log(`n`!). Unlike std::lgamma, it is thread-safe.
double compute_log_factorial(double n) {
  int sign = 0;
  return lgamma_r(n + 1, &sign);
}

JointTensor evaluate_binomial_units(const UnitRange& range, std::span<const double> points) {
  const double trials = get_range_input(range).size - 1;
  std::vector<double> log_weights = range.load_weights(std::array{0U, 1U}).real;
  for (double& weight : log_weights) weight = std::log(weight);
  std::vector<double> logs;
  for (const double x : points) {
    const double log_coefficient = compute_log_factorial(trials) - compute_log_factorial(x) -
                                   compute_log_factorial(trials - x);
    for (std::size_t k = 0; k < range.count; ++k)
      logs.push_back(log_coefficient + (trials - x) * log_weights[k] +
                     x * log_weights[range.count + k]);
  }
  return JointTensor::from_logs(std::move(logs));
}

JointTensor evaluate_gaussian_units(const UnitRange& range, std::span<const double> points) {
  std::vector<double> logs;
  for (const double x : points) {
    for (std::size_t k = 0; k < range.count; ++k) {
      const LogScaledGaussian unit = get_unit_gaussian(range, k);
      logs.push_back(compute_log_density(x - unit.mean, unit.variance));
    }
  }
  return JointTensor::from_logs(std::move(logs));
}

JointTensor evaluate_spline_units(const UnitRange& range, std::span<const double> points) {
  const Input& input = get_range_input(range);
  // Each point has the values and the weight rows of three splines.
  JointTensor basis;
  std::vector<std::uint32_t> rows;
  for (const double x : points) {
    const double position = (x - input.start) / input.step;
    const bool is_in_range = position >= 0 && position < input.size;
    std::uint32_t spline = is_in_range ? static_cast<std::uint32_t>(position) : 0;
    for (const double doubled :
         evaluate_doubled_splines(position - spline, spline + 1 - position)) {
      const double scale = 3 / (input.step * get_spline_integral_sixths(spline, input.size));
      basis.real.push_back(is_in_range ? doubled * scale : 0);
      rows.push_back(spline++);
    }
  }
  const std::size_t width = range.count;
  return apply_bilinear(basis, range.load_weights(rows), points.size() * width,
                        [&](double* out, const double* values, const double* weights) {
                          for (std::size_t i = 0; i < rows.size(); ++i) {
                            for (std::size_t k = 0; k < width; ++k)
                              out[i / 3 * width + k] += values[i] * weights[i * width + k];
                          }
                        });
}

GaussLegendreRule compute_gauss_legendre_rule(std::size_t node_count) {
  GaussLegendreRule rule;
  Ball node;
  Ball weight;
  for (std::size_t k = 0; k < node_count; ++k) {
    arb_hypgeom_legendre_p_ui_root(acb_realref(node.raw()), acb_realref(weight.raw()), node_count,
                                   k, 64);
    rule.nodes.push_back((1 - node.approximate().to_double()) / 2);
    rule.weights.push_back(weight.approximate().to_double() / 2);
  }
  return rule;
}

}  // namespace

JointTensor evaluate_unit_range(const UnitRange& range, std::span<const double> points) {
  const Family family = get_range_input(range).family;
  if (family == Family::binomial) return evaluate_binomial_units(range, points);
  if (family == Family::gaussian) return evaluate_gaussian_units(range, points);
  if (family == Family::spline) return evaluate_spline_units(range, points);
  std::vector<std::uint32_t> states(points.size());
  std::ranges::transform(points, states.begin(),
                         [](double x) { return static_cast<std::uint32_t>(x); });
  return range.load_weights(states);
}

JointTensor integrate_gaussian_products(std::span<const UnitRange> ranges, double lower,
                                        double upper) {
  std::vector<LogScaledGaussian> products;
  for (std::size_t k = 0; k < ranges[0].count; ++k)
    products.push_back(get_unit_gaussian(ranges[0], k));
  for (const UnitRange& range : ranges.subspan(1)) {
    for (const LogScaledGaussian& prefix : std::exchange(products, {})) {
      for (std::size_t k = 0; k < range.count; ++k)
        products.push_back(multiply_scaled_gaussians(prefix, get_unit_gaussian(range, k)));
    }
  }
  std::vector<double> logs;
  for (const auto& [mean, variance, log_scale] : products) {
    const double deviation = std::sqrt(variance);
    logs.push_back(log_scale + compute_log_interval_mass((lower - mean) / deviation,
                                                         (upper - mean) / deviation));
  }
  return JointTensor::from_logs(std::move(logs));
}

std::pair<double, double> bracket_gaussian_products(std::span<const UnitRange> ranges, double lower,
                                                    double upper) {
  // The mean of a product is between the means of its factors, and its variance is below theirs.
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  double max_variance = 0;
  for (const UnitRange& range : ranges) {
    for (std::size_t k = 0; k < range.count; ++k) {
      const LogScaledGaussian unit = get_unit_gaussian(range, k);
      low = std::min(low, unit.mean);
      high = std::max(high, unit.mean);
      max_variance = std::max(max_variance, unit.variance);
    }
  }
  const double margin = gaussian_cutoff * std::sqrt(max_variance);
  return {std::max(lower, std::min(low, upper) - margin),
          std::min(upper, std::max(high, lower) + margin)};
}

const GaussLegendreRule& get_gauss_legendre_rule(std::size_t degree) {
  static const std::vector<GaussLegendreRule> rules = [] {
    std::vector<GaussLegendreRule> all_rules;
    for (std::size_t count = 1; count <= max_gauss_legendre_node_count; ++count)
      all_rules.push_back(compute_gauss_legendre_rule(count));
    return all_rules;
  }();
  return rules[std::min(degree / 2, rules.size() - 1)];
}

}  // namespace tractate::tensor
