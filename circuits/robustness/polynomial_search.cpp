// One upward and one downward pass in ball arithmetic enclose the gradient on a box. A variable in
// which the function is monotone is fixed at the better endpoint, which solves a linear model at
// once. Otherwise the mean value theorem bounds the function, and the box is bisected.

#include <tractate/circuits/robustness/polynomial_search.hpp>

#include <algorithm>

#include <tractate/circuits/passes.hpp>

namespace tractate::robustness {
namespace {

constexpr long ball_precision = 192;
/// The search stops if it has to bisect the range of one variable more often than this.
constexpr int max_bisection_count = 100;

/// The values within `radii` of `midpoint`.
struct CenteredBox {
  std::vector<Rational> midpoint;
  std::vector<Rational> radii;
};

bool is_polynomial_on(const Circuit& circuit, NodeId leaf, const Range& range) {
  if (circuit.kind(leaf) != NodeKind::piece || !range.lower || !range.upper) return false;
  const Piece& piece = circuit.piece(leaf);
  return !piece.gaussian && piece.interval.contains(*range.lower) &&
         piece.interval.contains(*range.upper);
}

std::vector<Ball> enclose_coefficients(const Polynomial& polynomial) {
  std::vector<Ball> coefficients;
  for (const Rational& c : polynomial.coefficients()) coefficients.emplace_back(c, ball_precision);
  return coefficients;
}

Ball evaluate_horner(std::span<const Ball> coefficients, const Ball& x) {
  Ball value;
  for (const Ball& coefficient : coefficients | std::views::reverse) (value *= x) += coefficient;
  return value;
}

/// Encloses `sign` times a circuit whose leaves are polynomials, and its gradient.
class PolynomialEncloser {
 public:
  PolynomialEncloser(const Circuit& circuit, int sign)
      : circuit_(circuit),
        sign_(sign),
        weights_(
            convert_constants(circuit, [](const Number& x) { return x.enclose(ball_precision); })),
        leaves_(circuit.node_count()) {
    for (const NodeId node : circuit.nodes()) {
      if (!circuit.is_leaf(node)) continue;
      const Polynomial& polynomial = circuit.piece(node).polynomial;
      leaves_[node] = {enclose_coefficients(polynomial),
                       enclose_coefficients(polynomial.derivative())};
    }
  }

  [[nodiscard]] Ball enclose_at_midpoint(const CenteredBox& box) const {
    std::vector<Ball> inputs;
    for (const Rational& x : box.midpoint) inputs.emplace_back(x, ball_precision);
    return sign_ * enclose_nodes(inputs).back();
  }

  [[nodiscard]] std::vector<Ball> enclose_gradient(const CenteredBox& box) const {
    std::vector<Ball> inputs;
    for (const auto& [x, radius] : std::views::zip(box.midpoint, box.radii))
      inputs.push_back(hull(Ball(x - radius, ball_precision), Ball(x + radius, ball_precision)));
    const std::vector<Ball> derivatives =
        run_downward_pass(circuit_, SumProduct<Ball>(), weights_, enclose_nodes(inputs));
    std::vector<Ball> gradient(inputs.size());
    for (const NodeId node : circuit_.nodes()) {
      if (!circuit_.is_leaf(node)) continue;
      const Variable v = circuit_.variable(node);
      add_product(gradient[v], derivatives[node],
                  evaluate_horner(leaves_[node].derivative, inputs[v]));
    }
    for (Ball& partial : gradient) partial *= sign_;
    return gradient;
  }

  /// Shrinks `box` to a face that contains a minimizer. Returns, for each variable, its radius
  /// times a bound on the magnitude of its partial derivative.
  std::vector<Rational> fix_monotone_variables(CenteredBox& box) const {
    std::vector<Rational> variations(box.radii.size());
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      const std::vector<Ball> gradient = enclose_gradient(box);
      for (Variable v = 0; v < gradient.size(); ++v) {
        if (box.radii[v].is_zero()) continue;
        if (const std::optional<int> direction = gradient[v].sign()) {
          box.midpoint[v] -= std::exchange(box.radii[v], 0) * *direction;
          has_changed = true;
        }
        variations[v] = box.radii[v] * std::max(-gradient[v].lower(), gradient[v].upper());
      }
    }
    return variations;
  }

 private:
  struct LeafCoefficients {
    std::vector<Ball> value;
    std::vector<Ball> derivative;
  };

  [[nodiscard]] std::vector<Ball> enclose_nodes(std::span<const Ball> inputs) const {
    return run_upward_pass(circuit_, SumProduct<Ball>(), weights_, [&](NodeId leaf) {
      return evaluate_horner(leaves_[leaf].value, inputs[circuit_.variable(leaf)]);
    });
  }

  const Circuit& circuit_;
  Ball sign_;
  std::vector<Ball> weights_;
  std::vector<LeafCoefficients> leaves_;
};

}  // namespace

Outcome search_polynomial(const Circuit& circuit, std::span<const Range> region, int sign,
                          const Rational& margin, const PointVerifier& verify,
                          const Deadline& deadline) {
  CenteredBox root{{}, std::vector<Rational>(region.size())};
  for (const Range& range : region) root.midpoint.push_back(range.clamp(0));
  for (const NodeId node : circuit.nodes()) {
    if (!circuit.is_leaf(node)) continue;
    const Variable v = circuit.variable(node);
    if (!is_polynomial_on(circuit, node, region[v])) return Outcome::undecided;
    root.radii[v] = (region[v].upper.value() - region[v].lower.value()) / 2;
    root.midpoint[v] = region[v].lower.value() + root.radii[v];
  }
  const PolynomialEncloser encloser(circuit, sign);
  for (std::vector pending{root}; !pending.empty();) {
    if (deadline.has_expired()) return Outcome::undecided;
    CenteredBox box = std::move(pending.back());
    pending.pop_back();
    const std::vector<Rational> variations = encloser.fix_monotone_variables(box);
    const Rational value = encloser.enclose_at_midpoint(box).lower() + margin;
    if (value > std::ranges::fold_left(variations, Rational(), std::plus())) continue;
    if (value.sign() <= 0 && verify(box.midpoint)) return Outcome::refuted;
    const auto widest = std::ranges::max_element(variations);
    if (widest == variations.end() || widest->is_zero()) return Outcome::undecided;
    const auto v = static_cast<Variable>(widest - variations.begin());
    if (ldexp(box.radii[v], max_bisection_count) < root.radii[v]) return Outcome::undecided;
    box.radii[v] /= 2;
    std::array halves{box, box};
    halves[0].midpoint[v] -= box.radii[v];
    halves[1].midpoint[v] += box.radii[v];
    const Ball difference =
        encloser.enclose_at_midpoint(halves[0]) - encloser.enclose_at_midpoint(halves[1]);
    if (difference.sign() == -1) std::swap(halves[0], halves[1]);
    pending.append_range(halves);
  }
  return Outcome::holds;
}

}  // namespace tractate::robustness
