#include "support/tensor_oracle.hpp"

#include <cmath>
#include <numbers>

#include <boost/multiprecision/cpp_int.hpp>

namespace tractate::test::oracle {
namespace {

using namespace tensor;
using Fraction = boost::multiprecision::number<boost::multiprecision::cpp_rational_backend,
                                               boost::multiprecision::et_off>;

/// A dual number, for forward-mode differentiation.
template <class R>
struct Dual {
  R value = 0;
  R derivative = 0;

  Dual operator+(const Dual& b) const { return {value + b.value, derivative + b.derivative}; }
  Dual operator-(const Dual& b) const { return {value - b.value, derivative - b.derivative}; }
  Dual operator*(const Dual& b) const {
    return {value * b.value, value * b.derivative + derivative * b.value};
  }
};

template <class R>
struct Complex {
  Dual<R> re{};
  Dual<R> im{};

  Complex operator+(const Complex& b) const { return {re + b.re, im + b.im}; }
  Complex operator*(const Complex& b) const {
    return {re * b.re - im * b.im, re * b.im + im * b.re};
  }
};

/// Returns the B-spline of `degree` on the knots 0, 1, 2, ..., by the Cox-de Boor recursion.
long double cardinal_spline(int degree, long double x) {
  if (degree == 0) return x >= 0 && x < 1 ? 1 : 0;
  return (x * cardinal_spline(degree - 1, x) +
          (degree + 1 - x) * cardinal_spline(degree - 1, x - 1)) /
         degree;
}

using Quadrature = std::vector<std::pair<double, long double>>;

Quadrature make_quadrature(const Input& input) {
  Quadrature points;
  if (input.family == Family::gaussian) {
    // The trapezoid rule converges exponentially for a Gaussian that spans a few steps.
    for (int i = -45; i <= 45; ++i) points.emplace_back(i * 0.25, 0.25L);
  }
  for (std::uint32_t i = 0; i < input.size && input.family != Family::gaussian; ++i) {
    if (!input.is_real()) points.emplace_back(i, 1);
    // Gauss-Legendre on four points.
    for (int node = 0; node < 4 && input.is_real(); ++node) {
      const double side = node < 2 ? 1 : -1;
      const double x =
          std::sqrt(3.0 / 7 + side * 2 / 7 * std::sqrt(1.2)) * (node % 2 == 0 ? 1 : -1);
      points.emplace_back(input.start + (i + (x + 1) / 2) * input.step,
                          (18 - side * std::sqrt(30.0L)) / 72 * input.step);
    }
  }
  return points;
}

long double spline_density(const Input& input, std::size_t index, double x) {
  const auto spline = [&](double point) {
    return cardinal_spline(2, (point - input.start) / input.step + 2 - static_cast<double>(index));
  };
  if (x < input.start || x >= input.start + input.size * input.step || spline(x) == 0) return 0;
  long double integral = 0;
  for (const auto& [point, weight] : make_quadrature(input)) integral += weight * spline(point);
  return spline(x) / integral;
}

template <class R>
class ReferenceEvaluator {
  using Value = Complex<R>;

 public:
  ReferenceEvaluator(const Network& network, std::span<const float> direction)
      : network_(network), direction_(direction) {}

  Dual<R> score(Row row) const {
    const auto missing = std::ranges::find_if(row, [](double x) { return std::isnan(x); });
    Dual<R> total;
    if (missing != row.end()) {
      for (const auto& [x, weight] :
           make_quadrature(network_.signature().inputs[missing - row.begin()])) {
        *missing = x;
        total = total + score(row) * Dual<R>{R(static_cast<double>(weight))};
      }
      return total;
    }
    for (const Component& circuit : network_.squares()) {
      const Value c = evaluate_root(circuit, row);
      total = total + c.re * c.re + c.im * c.im;
    }
    if (network_.squares().empty()) total = {1};
    return network_.monotone() ? total * evaluate_root(*network_.monotone(), row).re : total;
  }

 private:
  [[nodiscard]] Value get_weight(const Block& block, std::size_t row, std::size_t unit) const {
    const auto get_component = [&](std::size_t column) {
      const std::size_t offset = block.offset + row * block.stride() + column;
      return Dual<R>{R(network_.weights()[offset]), R(direction_.empty() ? 0 : direction_[offset])};
    };
    return block.complex ? Value{get_component(2 * unit), get_component(2 * unit + 1)}
                         : Value{get_component(unit)};
  }

  [[nodiscard]] Value evaluate_input(const Input& input, const Block& block, std::size_t unit,
                                     double x) const {
    if (input.is_table()) return get_weight(block, static_cast<std::size_t>(x), unit);
    Value total{{1}};
    if (input.family == Family::binomial) {
      for (std::uint32_t i = 0; i + 1 < input.size; ++i) {
        total = total * get_weight(block, i < x ? 1 : 0, unit);
        if (i < x) total = total * Value{{R(input.size - 1 - i) / R(i + 1)}};
      }
    } else if constexpr (std::floating_point<R>) {
      total = {};
      for (std::size_t i = 0; i < block.rows && input.family == Family::spline; ++i)
        total = total + get_weight(block, i, unit) * Value{{spline_density(input, i, x)}};
      if (input.family == Family::spline) return total;
      const Dual<R> mean = get_weight(block, 0, unit).re;
      const Dual<R> deviation = get_weight(block, 1, unit).re;
      const R z = (x - mean.value) / deviation.value;
      const R density =
          std::exp(-z * z / 2) / deviation.value / std::sqrt(2 * std::numbers::pi_v<R>);
      total.re = {density, density * (z * mean.derivative + (z * z - 1) * deviation.derivative) /
                               deviation.value};
    }
    return total;
  }

  [[nodiscard]] Value evaluate_root(const Component& circuit, const Row& row) const {
    const Structure& structure = network_.structure();
    std::vector<std::vector<Value>> values(structure.size());
    for (LayerId id = 0; id < structure.size(); ++id) {
      const Layer& layer = structure[id];
      const Block& block = circuit.blocks[id];
      const auto child = [&](std::size_t n) -> const auto& { return values[layer.children[n]]; };
      for (std::size_t k = 0; k < circuit.units[id]; ++k) {
        Value total;
        if (layer.operation == Operation::input)
          total = evaluate_input(structure.input(id), block, k, row[layer.variable]);
        if (layer.operation == Operation::hadamard) total = child(0)[k] * child(1)[k];
        for (std::size_t i = 0; i < block.rows && !layer.children.empty(); ++i) {
          const Value input = layer.operation == Operation::sum ? child(0)[i]
                              : layer.operation == Operation::mixing
                                  ? child(i)[k]
                                  : child(0)[i / child(1).size()] * child(1)[i % child(1).size()];
          total = total + input * get_weight(block, i, k);
        }
        values[id].push_back(total);
      }
    }
    return values.back()[0];
  }

  const Network& network_;
  std::span<const float> direction_;
};

Row make_missing_row(const Row& template_row) {
  Row row(template_row.size(), std::numeric_limits<double>::quiet_NaN());
  return row;
}

}  // namespace

double log_score(const Network& network, const Row& row) {
  return static_cast<double>(
      std::log(ReferenceEvaluator<long double>(network, {}).score(row).value));
}

double log_probability(const Network& network, const Row& row) {
  return log_score(network, row) - log_score(network, make_missing_row(row));
}

std::string exact_probability(const Network& network, const Row& row) {
  const ReferenceEvaluator<Fraction> reference(network, {});
  return (reference.score(row).value / reference.score(make_missing_row(row)).value).str();
}

std::string exact_score(const Network& network, const Row& row) {
  return ReferenceEvaluator<Fraction>(network, {}).score(row).value.str();
}

double log_score_derivative(const Network& network, const Row& row,
                            std::span<const float> direction, bool exact) {
  const auto differentiate = [&](const auto& reference) {
    const auto score = reference.score(row);
    return static_cast<double>(score.derivative / score.value);
  };
  return exact ? differentiate(ReferenceEvaluator<Fraction>(network, direction))
               : differentiate(ReferenceEvaluator<long double>(network, direction));
}

}  // namespace tractate::test::oracle
