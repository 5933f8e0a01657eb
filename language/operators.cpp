#include <tractate/language/operators.hpp>

#include <fmt/format.h>

#include <tractate/algebra/bounds.hpp>
#include <tractate/algebra/decimal.hpp>
#include <tractate/circuits/properties/parameters.hpp>
#include <tractate/circuits/properties/properties.hpp>
#include <tractate/dpp/kernel.hpp>
#include <tractate/language/checked_circuit.hpp>
#include <tractate/pgc/operations.hpp>

namespace tractate {
namespace {

constexpr long max_circuit_exponent = 1'000'000;

MatrixPointer scale_matrix(const MatrixPointer& matrix, const Number& factor) {
  return dpp::Kernel::make_derived(factor * matrix->exact(), {&matrix, 1});
}

bool is_model_value(const Value& value) {
  return std::holds_alternative<Term>(value) || std::holds_alternative<pgc::Process>(value);
}

Verdict compare_numbers(const Number& left, std::string_view relation, const Number& right) {
  const Number difference = left.is_infinite() && left == right ? 0 : left - right;
  const bool is_inequality = relation.starts_with('<') || relation.starts_with('>');
  if (is_inequality && !difference.is_real())
    throw InputError(fmt::format("complex numbers have no order, so {} {} {} is undefined",
                                 format_short(left), relation, format_short(right)));
  std::optional<int> sign = difference.sign();
  if (!difference.is_real() && difference.differs_from_zero() == true) sign = 1;
  if (!difference.is_refinable() && difference.is_real()) {
    // One-sided or touching bounds decide a relation that holds, or fails, at every sign between.
    const auto [lower, upper] = compute_bounds(difference);
    const int min_sign = lower ? lower->sign() : -1;
    const int max_sign = upper ? upper->sign() : 1;
    if (min_sign * max_sign >= 0 && satisfies(min_sign, relation) == satisfies(max_sign, relation))
      sign = min_sign;
  }
  const Witness witness{.values = {{"left", format_short(left)}, {"right", format_short(right)}}};
  const std::string reason =
      fmt::format("the sides are {} and {}", format_short(left), format_short(right));
  if (!sign) return Verdict::undecided(reason + ", and cannot be told apart");
  return satisfies(*sign, relation) ? Verdict::proved(reason, witness)
                                    : Verdict::refuted(reason, witness);
}

}  // namespace

void OperatorChain::add(Value operand) {
  if (const Number* number = std::get_if<Number>(&operand)) {
    is_sum_ ? constant_ += * number : constant_ *= *number;
    if (constant_.rational() && constant_.rational()->bits() > Rational::max_bits)
      throw Refusal(fmt::format("a number of {} bits is past the limit of 2^28 bits",
                                constant_.rational()->bits()));
    return;
  }
  if (auto* g = std::get_if<pgc::Process>(&operand))
    return generating_models_.push_back(std::move(*g));
  if (auto* matrix = std::get_if<MatrixPointer>(&operand))
    return matrices_.push_back(std::move(*matrix));
  Term term = workspace_.to_term(std::move(operand));
  if (!is_lazy_ && term.formula && !term.formula->is_polynomial()) switch_to_lazy();
  pending_terms_.push_back(std::move(term));
  // A single term times a number needs no node.
  if (is_lazy_ || (!is_sum_ && pending_terms_.size() == 1 && inputs_.empty())) return;
  for (Term& pending : pending_terms_) add_input(std::move(pending));
  pending_terms_.clear();
}

void OperatorChain::add_input(Term term) {
  const NodeId node = workspace_.materialize(term);
  result_.merge_scope(term);
  inputs_.push_back({node, is_sum_ ? workspace_.builder.intern(term.factor) : one_constant});
  if (!is_sum_ && !term.factor.is_one()) constant_ *= term.factor;
}

NodeId OperatorChain::combine_inputs() {
  if (is_sum_) return workspace_.builder.add_sum(inputs_);
  std::vector<NodeId> factors;
  factors.reserve(inputs_.size());
  for (const WeightedInput input : inputs_) factors.push_back(input.node);
  return workspace_.builder.add_product(factors);
}

void OperatorChain::switch_to_lazy() {
  is_lazy_ = true;
  if (inputs_.empty()) return;
  result_.node = combine_inputs();
  inputs_.clear();
  pending_terms_.push_back(std::exchange(result_, {}));
}

Value OperatorChain::finish_formula() {
  std::vector<Formula> operands;
  for (Term& term : pending_terms_) {
    if (!is_sum_ && !term.is_normalized) constant_ *= std::exchange(term.factor, 1);
    operands.push_back(workspace_.to_formula(term));
    result_.merge_scope(term);
  }
  if (is_sum_ && !constant_.is_zero()) operands.emplace_back(constant_);
  result_.factor = is_sum_ ? 1 : constant_;
  result_.formula = Formula(is_sum_ ? Formula::Kind::sum : Formula::Kind::product, operands);
  return std::move(result_);
}

Value OperatorChain::finish_matrices() {
  if (!pending_terms_.empty() || !inputs_.empty() || !generating_models_.empty() ||
      (is_sum_ ? !constant_.is_zero() : matrices_.size() > 1))
    throw InputError(
        "a matrix can be added to another, or multiplied by a number; identity(n) is the unit "
        "matrix");
  if (!is_sum_) return scale_matrix(matrices_[0], constant_);
  NumberMatrix total = matrices_[0]->exact();
  for (const MatrixPointer& matrix : std::span(matrices_).subspan(1)) {
    if (matrix->row_count() != total.row_count() || matrix->column_count() != total.column_count())
      throw InputError(fmt::format("the matrices differ in shape: {}x{} and {}x{}",
                                   total.row_count(), total.column_count(), matrix->row_count(),
                                   matrix->column_count()));
    total = std::move(total) + matrix->exact();
  }
  return dpp::Kernel::make_derived(std::move(total), matrices_);
}

Value OperatorChain::finish_generating() {
  if (!is_sum_) {
    const pgc::Process product =
        generating_models_.size() == 1 ? generating_models_[0] : pgc::product(generating_models_);
    return constant_.is_one() ? product : pgc::mixture({{constant_, product}});
  }
  std::vector<std::pair<Number, pgc::Process>> components;
  for (const pgc::Process& g : generating_models_) components.emplace_back(1, g);
  if (!constant_.is_zero()) components.emplace_back(constant_, workspace_.to_generating(Number(1)));
  return pgc::mixture(components);
}

Value OperatorChain::finish() {
  if (!matrices_.empty()) return finish_matrices();
  if (!generating_models_.empty() && pending_terms_.empty() && inputs_.empty())
    return finish_generating();
  // Combined with a circuit, a generating model is the function that gives its coefficients.
  for (const pgc::Process& g : std::exchange(generating_models_, {})) add(workspace_.to_term(g));
  if (!is_sum_ && pending_terms_.size() == 1) {
    pending_terms_[0].factor *= constant_;
    pending_terms_[0].is_normalized &= constant_.is_one();
    return std::move(pending_terms_[0]);
  }
  if (std::ranges::any_of(pending_terms_,
                          [](const Term& term) { return term.formula.has_value(); }))
    return finish_formula();
  for (Term& term : pending_terms_) add_input(std::move(term));
  if (inputs_.empty()) return std::move(constant_);
  if (!is_sum_) {
    result_.factor = std::move(constant_);
  } else if (CircuitBuilder& builder = workspace_.builder; !constant_.is_zero()) {
    inputs_.push_back({builder.add_product({}), builder.intern(constant_)});
  }
  result_.node = combine_inputs();
  return std::move(result_);
}

Value negate_value(Workspace& workspace, Value value) {
  if (const auto* g = std::get_if<pgc::Process>(&value)) return pgc::mixture({{-1, *g}});
  if (const auto* matrix = std::get_if<MatrixPointer>(&value)) return scale_matrix(*matrix, -1);
  if (!is_model_value(value)) return -as_number(value, "the operand of a minus sign");
  Term term = workspace.to_term(std::move(value));
  term.factor = -term.factor;
  term.is_normalized = false;
  return term;
}

Value raise_to_power(Workspace& workspace, Value base, const Number& exponent) {
  if (const Number* number = std::get_if<Number>(&base)) {
    if (exponent.sign() == -1) workspace.conditions().assume_nonzero(*number);
    if (exponent.rational() == nullptr || !exponent.rational()->is_integer())
      workspace.conditions().assume_nonnegative(*number);
    return pow(*number, exponent);
  }
  const Term term = workspace.to_term(std::move(base));
  const Rational alpha = as_rational(exponent, "the exponent of a circuit");
  if (abs(alpha) > max_circuit_exponent)
    throw Refusal(fmt::format("the exponent of a circuit is past the limit of {}: got {}",
                              max_circuit_exponent, format_short(exponent)));
  if (term.formula || !alpha.is_integer() || alpha.sign() <= 0)
    return term.with_formula(
        workspace.planner.record_assumptions(pow(workspace.to_formula(term), alpha)));
  return Term{.node = workspace.builder.add_power(term.node, alpha.to_long().value()),
              .factor = pow(term.factor, alpha),
              .scope = term.scope};
}

Verdict compare_values(Workspace& workspace, Value left, const std::string& relation, Value right) {
  QueryPlanner& planner = workspace.planner;
  if (relation.starts_with('=') && (is_model_value(left) || is_model_value(right))) {
    const Object p = workspace.to_object(workspace.to_term(std::move(left)));
    const Object q = workspace.to_object(workspace.to_term(std::move(right)));
    return tensor::check_equivalent(as_any_circuit(p), as_any_circuit(q), planner.deadline());
  }
  const std::string role = "each side of " + relation;
  const Number first = simplify(as_number(left, role));
  const Number second = simplify(as_number(right, role));
  if ((first.is_symbolic() || second.is_symbolic()) && !first.is_infinite() &&
      !second.is_infinite())
    return compare_for_all(first, relation, second, planner.plan, planner.deadline());
  Verdict verdict = compare_numbers(first, relation, second);
  workspace.has_unresolved_tie = verdict.outcome == Outcome::undecided &&
                                 !(first.has_closed_form() && second.has_closed_form());
  return verdict;
}

}  // namespace tractate
