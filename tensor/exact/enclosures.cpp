// Evaluates networks rigorously, by running the CPU passes with kernels in ball arithmetic.

#include <tractate/tensor/exact/enclosures.hpp>

#include <tractate/tensor/cpu/evaluator.hpp>
#include <tractate/tensor/cpu/kernels/portable.hpp>
#include <tractate/tensor/exact/contraction/array_arithmetic.hpp>

namespace tractate::tensor {
namespace {

using cpu::Points;
using cpu::View;

/// Returns the exact value of point `i`, which must not be missing. A decimal in the data is parsed
/// exactly instead of being rounded to a double.
Rational get_exact_point(const Points& points, std::size_t i) {
  const Batch& source = points.source;
  const auto text =
      source.data ? source.data->spelling(source.rows[i], points.variable) : std::nullopt;
  return text ? Rational::parse(*text).value() : Rational::from_double(points.values[i]);
}

class BallKernels final : public cpu::Kernels<Ball> {
 public:
  explicit BallKernels(long bits) : bits_(bits) {}

  [[nodiscard]] Ball from_double(double value) const override {
    return make_exact_ball(value, bits_);
  }

  [[nodiscard]] bool is_accurate(const Ball& value, Scale, Headroom) const override {
    return value.is_zero() || value.accurate_bits() >= 45;
  }

  [[nodiscard]] double logarithm(const Ball& value, std::int64_t) const override {
    return value.sign() > 0  ? log(value).approximate().to_double()
           : value.is_zero() ? -HUGE_VAL
                             : insufficient_precision;
  }

  /// Arb's dot product rounds once, and is several times faster than a loop.
  void multiply(Out out, In a, In b, cpu::MultiplyOptions options) const override {
    const std::size_t term_count = b.rows;
    // Shallow copies, which are only read.
    std::vector<arb_struct> left(term_count);
    std::vector<arb_struct> right(term_count * out.columns);
    for (std::size_t k = 0; k < term_count; ++k) {
      for (std::size_t j = 0; j < out.columns; ++j)
        right[j * term_count + k] = *acb_realref(b[k][j].raw());
    }
    for (std::size_t i = 0; i < out.rows; ++i) {
      for (std::size_t k = 0; k < term_count; ++k)
        left[k] = *acb_realref((options.transposed ? a[k][i] : a[i][k]).raw());
      for (std::size_t j = 0; j < out.columns; ++j) {
        out[i][j].set_precision(bits_);
        arb_struct* total = acb_realref(out[i][j].raw());
        arb_dot(total, options.add ? total : nullptr, 0, left.data(), 1, &right[j * term_count], 1,
                static_cast<long>(term_count), bits_);
      }
      if (!options.add)
        std::fill(out[i] + out.columns, out[i] + pad_to_simd_width(out.columns), Ball());
    }
  }

  void compute_densities(Out out, Scale* scales, const Input& input, View<const float> weights,
                         const Points& points) const override {
    for (std::size_t i = 0; i < out.rows; ++i) {
      scales[i] = {};
      std::fill_n(out[i], out.stride, Ball());
      const auto x =
          std::isnan(points.values[i]) ? std::nullopt : std::optional(get_exact_point(points, i));
      for (std::size_t k = 0; k < out.columns; ++k) {
        const Ball first = from_double(weights[0][k]);
        const Ball second = from_double(weights[1][k]);
        out[i][k] = input.family == Family::gaussian
                        ? compute_gaussian_density(first, second, x)
                        : compute_binomial_mass(first, second, input.size - 1, points.values[i]);
      }
    }
  }

  [[nodiscard]] Ball compute_overlap(Gaussians gaussians) const override {
    const auto [squared_scale, power] =
        compute_overlap_factors(gaussians, two_pi(), [&](double x) { return from_double(x); });
    return pow(squared_scale, from_double(0.5)) * exp(power);
  }

  [[nodiscard]] Ball compute_product_cdf(Gaussians gaussians, double x) const override {
    const auto [shift, precision] =
        multiply_gaussians<Ball>(gaussians, [&](double y) { return from_double(y); });
    const Ball half = from_double(0.5);
    return erfc((from_double(gaussians[0][0]) + shift - from_double(x)) *
                pow(precision * half, half)) *
           half;
  }

  [[nodiscard]] std::optional<SplinePoint<Ball>> locate_in_spline(const Input& input,
                                                                  const Points& points,
                                                                  std::size_t i) const override {
    const Rational position = (get_exact_point(points, i) - Rational::from_double(input.start)) /
                              Rational::from_double(input.step);
    if (position < 0 || position >= input.size) return std::nullopt;
    const Rational interval = position.floor();
    return {{static_cast<std::uint32_t>(interval.to_double()), Ball(position - interval, bits_),
             Ball(interval + 1 - position, bits_)}};
  }

 private:
  [[nodiscard]] Ball two_pi() const { return Ball::pi(bits_) * Ball(2); }

  [[nodiscard]] Ball compute_gaussian_density(const Ball& mean, const Ball& deviation,
                                              const std::optional<Rational>& x) const {
    if (!x) return from_double(1);
    const Ball z = (Ball(*x, bits_) - mean) / deviation;
    return exp(z * z * from_double(-0.5)) / (deviation * pow(two_pi(), from_double(0.5)));
  }

  [[nodiscard]] Ball raise_to_power(Ball base, unsigned long exponent) const {
    acb_pow_ui(base.raw(), base.raw(), exponent, bits_);
    return base;
  }

  [[nodiscard]] Ball compute_binomial_mass(const Ball& failure, const Ball& success,
                                           unsigned long trials, double x) const {
    if (std::isnan(x)) return raise_to_power(failure + success, trials);
    const auto successes = static_cast<unsigned long>(x);
    Rational binomial_coefficient;
    fmpz_bin_uiui(fmpq_numref(binomial_coefficient.raw()), trials, successes);
    return Ball(binomial_coefficient, bits_) * raise_to_power(failure, trials - successes) *
           raise_to_power(success, successes);
  }

  long bits_;
};

}  // namespace

struct Encloser::State {
  State(const Network& network, long bits) : kernels(bits), scorer(network, kernels, 0) {}

  BallKernels kernels;
  cpu::Scorer<Ball> scorer;
  std::optional<Ball> mass;
};

Encloser::Encloser(const Network& network, long bits)
    : state_(std::make_unique<State>(network, bits)) {}

Encloser::~Encloser() = default;

std::vector<Ball> Encloser::enclose_scores(const Batch& batch) {
  std::vector<Ball> sums(batch.size());
  state_->scorer.for_each_term(
      batch, [&](std::size_t row, std::size_t, const auto& term) { sums[row] += term.value; });
  return sums;
}

const Ball& Encloser::mass() {
  if (!state_->mass) {
    Ball total;
    for (const auto& term : state_->scorer.compute_masses()) total += term.value;
    state_->mass = total;
  }
  return *state_->mass;
}

std::unique_ptr<Evaluator> make_ball_evaluator(const Network& network, long bits) {
  const auto kernels = std::make_shared<const BallKernels>(bits);
  return std::make_unique<cpu::CpuEvaluator<Ball>>(network, *kernels, 0, kernels);
}

}  // namespace tractate::tensor
