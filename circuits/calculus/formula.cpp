#include <tractate/circuits/calculus/formula.hpp>

#include <fmt/format.h>

#include <tractate/algebra/decimal.hpp>
#include <tractate/base/text.hpp>

namespace tractate {

Formula::Formula(Node node) {
  constexpr std::size_t max_node_count = 100'000;
  constexpr std::size_t max_depth = 500;
  node.is_real = node.compact   ? node.compact->is_real()
                 : node.circuit ? !node.circuit->has_complex_constants()
                                : node.number.is_real();
  node.has_compact_circuit = node.compact != nullptr;
  for (const Formula& operand : node.operands) {
    node.size += operand.node_->size;
    node.depth = std::max(node.depth, operand.node_->depth + 1);
    node.is_polynomial = node.is_polynomial && operand.is_polynomial();
    node.is_real = node.is_real && operand.is_real();
    node.has_compact_circuit = node.has_compact_circuit || operand.has_compact_circuit();
  }
  if (node.size > max_node_count || node.depth > max_depth)
    throw Refusal(
        fmt::format("an expression with node_count={} and depth={} exceeds the limit of 100,000 "
                    "nodes or depth 500",
                    node.size, node.depth));
  node_ = std::make_shared<const Node>(std::move(node));
}

Formula::Formula(Circuit circuit, std::string name)
    : Formula(Node{.kind = Kind::circuit, .circuit = std::move(circuit), .name = std::move(name)}) {
}

Formula::Formula(CompactPointer circuit, std::string name)
    : Formula(Node{.kind = Kind::circuit, .compact = std::move(circuit), .name = std::move(name)}) {
}

Formula::Formula(Number constant)
    : Formula(Node{.kind = Kind::constant, .number = std::move(constant)}) {
  if (number().is_infinite()) throw InputError("a weight must be finite, got " + number().str());
}

Formula::Formula(Kind kind, std::vector<Formula> operands)
    : Formula(Node{kind, std::move(operands)}) {}

Formula pow(const Formula& base, const Rational& exponent) {
  constexpr long max_exponent = 1'000'000;
  if (abs(exponent) > max_exponent)
    throw Refusal(fmt::format("a circuit's exponent={} exceeds the limit of 1,000,000 in magnitude",
                              abbreviate(exponent.str(), 40)));
  if (exponent.is_one()) return base;
  return Formula(Formula::Node{.kind = Formula::Kind::power,
                               .operands = {base},
                               .number = exponent,
                               .is_polynomial = exponent.is_integer() && exponent.sign() > 0});
}

Formula log(const Formula& x) {
  return Formula(
      Formula::Node{.kind = Formula::Kind::log, .operands = {x}, .is_polynomial = false});
}
Formula exp(const Formula& x) {
  return Formula(
      Formula::Node{.kind = Formula::Kind::exp, .operands = {x}, .is_polynomial = false});
}
Formula support(const Formula& x) {
  return Formula(
      Formula::Node{.kind = Formula::Kind::support, .operands = {x}, .is_polynomial = false});
}

Formula sigmoid(const Formula& x) {
  if (!x.is_real()) throw InputError("sigmoid needs a real argument, but got " + x.str());
  return Formula(
      Formula::Node{.kind = Formula::Kind::sigmoid, .operands = {x}, .is_polynomial = false});
}
Formula step(const Formula& x, bool includes_zero) {
  if (!x.is_real()) throw InputError("a threshold needs a real function, but got " + x.str());
  return Formula(Formula::Node{.kind = Formula::Kind::step,
                               .operands = {x},
                               .number = includes_zero ? 1 : 0,
                               .is_polynomial = false});
}

Number sigmoid(const Number& x) { return 1 / (1 + exp(-x)); }

Number apply_activation(const Formula& operation, const Number& x) {
  if (operation.kind() == Formula::Kind::sigmoid) return sigmoid(x);
  const std::optional<int> sign = x.sign();
  if (!sign)
    throw Refusal(fmt::format("{} depends on the sign of {}, which is undecided", operation.str(),
                              format_short(x)));
  return *sign == 0 ? operation.number() : Number(*sign > 0 ? 1 : 0);
}

void Formula::declare_variables(Variables& result) const {
  for (const Formula& operand : operands()) operand.declare_variables(result);
  if (kind() != Kind::circuit) return;
  const Variables& source = circuit_variables();
  if (result.size() == 0) {
    result = source;
    return;
  }
  for (Variable v = 0; v < source.size(); ++v) result.declare(source.name(v), source.domain(v));
}

Variables Formula::variables() const {
  Variables result;
  declare_variables(result);
  return result;
}

Formula Formula::transform_circuits(const std::function<Formula(const Formula&)>& transform) const {
  if (kind() == Kind::circuit) return transform(*this);
  Node node{.kind = kind(), .number = number(), .is_polynomial = is_polynomial()};
  for (const Formula& operand : operands())
    node.operands.push_back(operand.transform_circuits(transform));
  return Formula(std::move(node));
}

std::string Formula::str() const {
  constexpr std::size_t max_length = 120;
  const auto format_operand = [&](const Formula& operand) {
    const bool needs_parentheses =
        operand.kind() == Kind::sum ||
        (operand.kind() == Kind::constant && operand.str().contains(' ')) ||
        (kind() == Kind::power && operand.kind() == Kind::product);
    return needs_parentheses ? "(" + operand.str() + ")" : operand.str();
  };
  std::string text;
  switch (kind()) {
    case Kind::circuit:
      return node_->name.empty() ? "a circuit" : node_->name;
    case Kind::constant:
      return number().has_closed_form() ? abbreviate(format_short(number()), 24) : "c";
    case Kind::sum:
    case Kind::product:
      for (const Formula& operand : operands())
        text += (text.empty() ? "" : kind() == Kind::sum ? " + " : " * ") + format_operand(operand);
      return abbreviate(text, max_length);
    case Kind::power:
      text = number().str();
      return fmt::format("{}^{}", format_operand(operands()[0]),
                         number().rational()->is_integer() ? text : "(" + text + ")");
    case Kind::step:
      return fmt::format("[{} {} 0]", operands()[0].str(), number().is_zero() ? ">" : ">=");
    default:
      return fmt::format("{}({})",
                         kind() == Kind::log       ? "log"
                         : kind() == Kind::sigmoid ? "sigmoid"
                         : kind() == Kind::exp     ? "exp"
                                                   : "support",
                         operands()[0].str());
  }
}

}  // namespace tractate
