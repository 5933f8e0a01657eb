// The closed forms for the moments of Gaussian, spline and binomial units.

#include <tractate/tensor/exact/contraction/array_arithmetic.hpp>
#include <tractate/tensor/exact/contraction/input_rule.hpp>
#include <tractate/tensor/model/spline.hpp>

namespace tractate::tensor {
namespace {

/// Returns the three normalized B-splines of `input` that are nonzero at `node`.
std::array<Polynomial, 3> list_splines(const Input& input, const InputRule::RealNode& node) {
  const std::uint32_t first = find_first_spline(input, node);
  const Rational step = Rational::from_double(input.step);
  const Rational left = Rational::from_double(input.start) + step * first;
  const Polynomial position{-left / step, 1 / step};
  std::array splines = evaluate_doubled_splines(position, Polynomial{1} - position);
  for (std::uint32_t i = 0; i < 3; ++i)
    splines[i] =
        splines[i] * Polynomial{3 / (step * get_spline_integral_sixths(first + i, input.size))};
  return splines;
}

/// Returns x^degree times a B-spline of each spline mode, for each choice of those.
std::vector<Polynomial> list_polynomials(std::span<const InputUnits> modes,
                                         const InputRule::RealNode& node) {
  std::vector<Rational> monomial(node.degree + 1);
  monomial.back() = 1;
  std::vector products{Polynomial(monomial)};
  for (const InputUnits& mode : modes) {
    if (mode.input->family != Family::spline) continue;
    const std::array splines = list_splines(*mode.input, node);
    for (const Polynomial& prefix : std::exchange(products, {})) {
      for (const Polynomial& spline : splines) products.push_back(prefix * spline);
    }
  }
  return products;
}

Ball compute_square_root(Ball x) {
  arb_sqrtpos(acb_realref(x.raw()), acb_realref(x.raw()), x.precision());
  return x;
}

/// The function exp(`log_scale`) sqrt(`squared_scale`) N(x; `mean`, `variance`).
struct ScaledGaussian {
  Ball mean;
  Ball variance;
  Ball log_scale{};
  Ball squared_scale{1};
};

/// Computes the moments of one node for every tuple of units, by a depth-first traversal of the
/// modes that multiplies one Gaussian in at each level.
class MomentEncloser {
 public:
  MomentEncloser(std::span<const InputUnits> modes, const InputRule::RealNode& node, long precision)
      : modes_(modes), node_(node), precision_(precision), two_pi_(Ball::pi(precision) * Ball(2)) {
    for (const Polynomial& polynomial : list_polynomials(modes, node)) {
      std::vector<Ball>& coefficients = polynomials_.emplace_back();
      for (const Rational& c :
           node.point ? std::vector{polynomial(*node.point)} : polynomial.coefficients())
        coefficients.emplace_back(c, precision);
    }
  }

  std::vector<Ball> enclose() && {
    std::optional<ScaledGaussian> product;
    if (node_.gaussian)
      product = {{node_.gaussian->mean, precision_}, {node_.gaussian->variance, precision_}};
    visit(0, product, 0);
    return std::move(moments_);
  }

 private:
  void visit(std::size_t mode, const std::optional<ScaledGaussian>& product,
             std::size_t polynomial) {
    if (mode == modes_.size()) return moments_.push_back(integrate(product.value(), polynomial));
    const auto [network, input, block] = modes_[mode];
    if (input->family == Family::spline) {
      for (std::size_t i = 0; i < 3; ++i) visit(mode + 1, product, 3 * polynomial + i);
      return;
    }
    for (std::size_t k = 0; k < block->units; ++k) {
      const double deviation = network->row(*block, 1)[k];
      const ScaledGaussian unit{make_exact_ball(network->row(*block, 0)[k], precision_),
                                make_exact_ball(deviation * deviation, precision_)};
      visit(mode + 1, product ? multiply_gaussian(*product, unit) : unit, polynomial);
    }
  }

  /// Returns `a` times the unscaled `b`.
  [[nodiscard]] ScaledGaussian multiply_gaussian(const ScaledGaussian& a,
                                                 const ScaledGaussian& b) const {
    const Ball inverse_total = Ball(1) / (a.variance + b.variance);
    const Ball distance = b.mean - a.mean;
    const Ball weight = a.variance * inverse_total;
    return {a.mean + distance * weight, b.variance * weight,
            a.log_scale - distance * distance * inverse_total / Ball(2),
            a.squared_scale * inverse_total / two_pi_};
  }

  [[nodiscard]] Ball compute_density(const ScaledGaussian& g, const Rational& x) const {
    const Ball distance = Ball(x, precision_) - g.mean;
    return exp(distance * distance / (g.variance * Ball(-2))) /
           compute_square_root(two_pi_ * g.variance);
  }

  /// Subtracts the tails on the cell's side of the mean, which are small.
  [[nodiscard]] Ball compute_cell_mass(const ScaledGaussian& g) const {
    const auto& [lower, upper] = node_.cell;
    if (!lower && !upper) return Ball(1);
    const bool is_above = !upper || (lower && (Ball(*lower, precision_) - g.mean).sign() == 1);
    const Ball scale = compute_square_root(g.variance * Ball(2)) * Ball(is_above ? 1 : -1);
    const auto compute_tail = [&](const std::optional<Rational>& x) {
      return x ? erfc((Ball(*x, precision_) - g.mean) / scale) / Ball(2) : Ball();
    };
    return is_above ? compute_tail(lower) - compute_tail(upper)
                    : compute_tail(upper) - compute_tail(lower);
  }

  /// Uses the recurrence m(k) = μ m(k-1) + σ² ((k-1) m(k-2) - [x^(k-1) N(x)]) for the integrals
  /// m(k) of x^k N(x), where the brackets are the difference between the ends of the cell.
  [[nodiscard]] Ball integrate(const ScaledGaussian& g, std::size_t polynomial) const {
    const std::vector<Ball>& coefficients = polynomials_[polynomial];
    Ball moment = node_.point ? compute_density(g, *node_.point) : compute_cell_mass(g);
    Ball total = coefficients[0] * moment;
    if (coefficients.size() > 1) {
      const auto& [lower, upper] = node_.cell;
      Ball lower_term = lower ? compute_density(g, *lower) : Ball();
      Ball upper_term = upper ? compute_density(g, *upper) : Ball();
      Ball previous;
      for (long k = 1; k < std::ssize(coefficients); ++k) {
        const Ball correction = Ball(k - 1) * previous - upper_term + lower_term;
        previous = std::exchange(moment, g.mean * moment + g.variance * correction);
        add_product(total, coefficients[k], moment);
        lower_term *= Ball(lower.value_or(0), precision_);
        upper_term *= Ball(upper.value_or(0), precision_);
      }
    }
    return total * exp(g.log_scale) * compute_square_root(g.squared_scale);
  }

  std::span<const InputUnits> modes_;
  const InputRule::RealNode& node_;
  long precision_;
  Ball two_pi_;
  /// The coefficients of each of `list_polynomials`, or its value at the node's point.
  std::vector<std::vector<Ball>> polynomials_;
  std::vector<Ball> moments_;
};

Ball raise_to_natural_power(Ball base, unsigned long exponent) {
  acb_pow_ui(base.raw(), base.raw(), exponent, base.precision());
  return base;
}

}  // namespace

std::uint32_t find_first_spline(const Input& input, const InputRule::RealNode& node) {
  const Rational x = node.point ? *node.point : node.cell.interior_point();
  const Rational position =
      (x - Rational::from_double(input.start)) / Rational::from_double(input.step);
  // A node outside the support has only zero coefficients.
  return static_cast<std::uint32_t>(
      std::clamp(position.floor(), Rational(0), Rational(input.size - 1)).to_long().value());
}

std::optional<std::vector<Number>> find_rational_moments(std::span<const InputUnits> modes,
                                                         const InputRule::RealNode& node) {
  const auto is_gaussian = [](const InputUnits& mode) {
    return mode.input->family == Family::gaussian;
  };
  if (node.gaussian || std::ranges::any_of(modes, is_gaussian)) return std::nullopt;
  std::vector<Number> moments;
  for (Polynomial& polynomial : list_polynomials(modes, node)) {
    const Piece piece{std::move(polynomial)};
    moments.push_back(node.point ? piece(*node.point) : piece.integral(node.cell).value());
  }
  return moments;
}

std::vector<Ball> enclose_moments(std::span<const InputUnits> modes,
                                  const InputRule::RealNode& node, long precision) {
  return MomentEncloser(modes, node, precision).enclose();
}

std::vector<Ball> enclose_binomial_values(const InputUnits& units,
                                          std::span<const std::uint32_t> states, long precision) {
  const auto [network, input, block] = units;
  const std::uint32_t trial_count = input->size - 1;
  std::vector<Ball> values;
  for (const std::uint32_t state : states) {
    Rational count;
    fmpz_bin_uiui(fmpq_numref(count.raw()), trial_count, state);
    values.insert(values.end(), block->units, Ball(count, precision));
  }
  // The powers of the successes grow with the state, and those of the failures against it.
  for (const bool is_success : {false, true}) {
    for (std::size_t k = 0; k < block->units; ++k) {
      const Ball base = make_exact_ball(network->row(*block, is_success ? 1 : 0)[k], precision);
      Ball power(1);
      for (std::size_t i = 0, previous = 0; i < states.size(); ++i) {
        const std::size_t row = is_success ? i : states.size() - 1 - i;
        const std::size_t exponent = is_success ? states[row] : trial_count - states[row];
        const std::size_t gap = exponent - std::exchange(previous, exponent);
        gap == 1 ? power *= base : power *= raise_to_natural_power(base, gap);
        values[row * block->units + k] *= power;
      }
    }
  }
  return values;
}

std::vector<Ball> enclose_binomial_totals(const InputUnits& units, long precision) {
  const auto [network, input, block] = units;
  std::vector<Ball> totals;
  for (std::size_t k = 0; k < block->units; ++k) {
    const Ball base = make_exact_ball(network->row(*block, 0)[k], precision) +
                      make_exact_ball(network->row(*block, 1)[k], precision);
    totals.push_back(raise_to_natural_power(base, input->size - 1));
  }
  return totals;
}

}  // namespace tractate::tensor
