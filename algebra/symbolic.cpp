#include <tractate/algebra/symbolic.hpp>

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include <tractate/algebra/expression.hpp>

namespace tractate {
namespace {

using Op = Expression::Op;
using Terms = std::vector<RationalFunction::Term>;

/// Returns the greatest common divisor of two integers.
Rational gcd(const Rational& a, const Rational& b) {
  Rational common;
  fmpz_gcd(&common.raw()->num, &a.raw()->num, &b.raw()->num);
  return common;
}

/// A coprime base: pairwise coprime integers above 1 whose products include every added numerator
/// and denominator. Small primes are split off for readability; the rest needs only gcds.
class CoprimeBase {
 public:
  void add(const Rational& fraction) {
    for (const Rational& integer : {fraction.numerator(), fraction.denominator()}) {
      for (const long prime : {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31}) {
        if ((integer / prime).is_integer()) refine(prime);
      }
      refine(integer);
    }
  }

  /// Returns the bases and nonzero exponents whose product is `fraction`, which was added before.
  [[nodiscard]] std::vector<std::pair<Rational, long>> factorize(const Rational& fraction) const {
    std::vector<std::pair<Rational, long>> factorization;
    for (const Rational& base : bases_) {
      Rational cofactor;
      const auto count_multiplicity = [&](const fmpz* n) {
        return fmpz_remove(&cofactor.raw()->num, n, &base.raw()->num);
      };
      if (const long power =
              count_multiplicity(&fraction.raw()->num) - count_multiplicity(&fraction.raw()->den);
          power != 0)
        factorization.emplace_back(base, power);
    }
    return factorization;
  }

 private:
  void refine(const Rational& number) {
    for (std::vector pending{number}; !pending.empty();) {
      Rational next = std::move(pending.back());
      pending.pop_back();
      if (next.is_one()) continue;
      const auto other =
          std::ranges::find_if(bases_, [&](const Rational& b) { return !gcd(b, next).is_one(); });
      if (other == bases_.end()) {
        bases_.insert(std::ranges::lower_bound(bases_, next), next);
      } else if (const Rational common = gcd(*other, next); common == *other) {
        fmpz_remove(&next.raw()->num, &next.raw()->num, &common.raw()->num);
        pending.push_back(next);
      } else {
        pending.insert(pending.end(), {*other / common, next / common, common});
        bases_.erase(other);
      }
    }
  }

  std::vector<Rational> bases_;
};

/// Computes a normal form. Each subexpression that is not a sum, product or integer power is an
/// atom, and is represented by a synthetic parameter of a RationalFunction.
class Normalizer {
 public:
  Number run(const Number& x) {
    const Number normalized = normalize_atoms(x);
    // A linear combination of logarithms, such as an entropy, needs no multivariate polynomial.
    if (std::map<Rational, Rational> logs; collect_logs(normalized, 1, logs)) {
      if (logs.size() > max_atom_count) throw ClosedFormTooLong();
      Number sum;
      for (const auto& [base, weight] : logs)
        append(sum, base.is_one() ? Number(weight) : weight * log(Number(base)));
      return sum;
    }
    const RationalFunction quotient = convert(normalized);
    // The factor that depends only on the user's parameters is kept as one reduced quotient.
    const Terms denominator = quotient.denominator();
    const std::vector<Group> denominator_groups = group_by_atoms(denominator);
    const RationalFunction divisor =
        denominator_groups.size() == 1 ? denominator_groups[0].coefficient : RationalFunction(1);
    return sum_groups(group_by_atoms(quotient.numerator()), divisor) /
           sum_groups(denominator_groups, divisor);
  }

 private:
  static constexpr char atom_prefix = '~';
  static constexpr std::size_t max_atom_count = 200;

  /// A product of atoms, with its coefficient in the user's parameters.
  struct Group {
    Number atoms;
    RationalFunction coefficient;
  };

  /// Simplifies the operands of atoms, and splits logarithms of products into sums.
  Number normalize_atoms(const Number& x) {
    const Expression* node = x.expression();
    if (node == nullptr || node->op < Op::add) return x;
    if (is_polynomial(*node))
      return apply_operation(*node, normalize_atoms(node->a), normalize_atoms(node->b));
    const Number operand = simplify(node->a);
    if (node->op == Op::log)
      return split_log(operand.is_symbolic() ? operand : normal_form(operand));
    if (node->op == Op::power && operand.rational() && node->b.rational())
      base_.add(*operand.rational());
    return apply_operation(*node, operand, simplify(node->b));
  }

  Number split_log(const Number& x) {
    if (x.rational()) base_.add(*x.rational());
    const Expression* node = x.expression();
    if (node != nullptr && node->op == Op::multiply && node->a.sign() == 1)
      return split_log(node->a) + split_log(node->b);
    if (node != nullptr && node->op == Op::power && node->a.sign() == 1 &&
        node->b.rational() != nullptr)
      return node->b * split_log(node->a);
    return log(x);
  }

  /// Adds `weight * x` to `logs`, which maps each base to the coefficient of its logarithm and 1 to
  /// the constant term. Returns false if `x` is not a linear combination of such logarithms.
  bool collect_logs(const Number& x, const Rational& weight,
                    std::map<Rational, Rational>& logs) const {
    if (x.rational()) {
      logs[1] += weight * *x.rational();
      return true;
    }
    const Expression* node = x.expression();
    if (node == nullptr) return false;
    if (node->op == Op::add)
      return collect_logs(node->a, weight, logs) && collect_logs(node->b, weight, logs);
    if (node->op == Op::multiply && node->a.rational())
      return collect_logs(node->b, weight * *node->a.rational(), logs);
    if (node->op != Op::log || !node->a.rational()) return false;
    for (const auto& [base, power] : base_.factorize(*node->a.rational()))
      logs[base] += weight * power;
    return true;
  }

  static bool is_polynomial(const Expression& node) {
    return node.op == Op::add || node.op == Op::multiply ||
           (node.op == Op::power && node.b.rational() != nullptr &&
            node.b.rational()->is_integer());
  }

  RationalFunction convert(const Number& x) {
    if (x.rational()) return RationalFunction(*x.rational());
    const Expression& node = *x.expression();
    if (node.op == Op::ratio) return node.ratio.value();
    if (node.op == Op::add) return convert(node.a) + convert(node.b);
    if (node.op == Op::multiply) return convert(node.a) * convert(node.b);
    if (node.op == Op::complex)
      return convert(node.a) + convert(node.b) * intern_atom(Number::imaginary_unit());
    if (is_polynomial(node)) return pow(convert(node.a), node.b.rational()->to_long().value());
    const bool root = node.op == Op::power && node.b.rational() != nullptr;
    if (!node.a.rational() || (node.op != Op::log && !root)) return intern_atom(x);
    RationalFunction result(root ? 1 : 0);
    for (const auto& [base, power] : base_.factorize(*node.a.rational())) {
      const Rational exponent = root ? *node.b.rational() * power : 0;
      result = root ? result * RationalFunction(*pow(Number(base), exponent.floor()).rational()) *
                          intern_atom(pow(Number(base), exponent - exponent.floor()))
                    : result + RationalFunction(power) * intern_atom(log(Number(base)));
    }
    return result;
  }

  /// Compares two atoms, whose operands may be different forms of the same number.
  static bool are_equal_atoms(const Number& x, const Number& y) {
    if (x == y) return true;
    const Expression& first = *x.expression();
    const Expression& second = *y.expression();
    return first.op == second.op && first.op >= Op::add && first.b == second.b &&
           first.a.rational() == nullptr && !x.is_symbolic() && !y.is_symbolic() &&
           (first.a - second.a).sign() == 0;
  }

  RationalFunction intern_atom(const Number& x) {
    if (x.rational()) return RationalFunction(*x.rational());
    const auto index = std::ranges::find_if(
                           atoms_, [&](const Number& known) { return are_equal_atoms(known, x); }) -
                       atoms_.begin();
    if (index == std::ssize(atoms_)) atoms_.push_back(x);
    if (atoms_.size() > max_atom_count) throw ClosedFormTooLong();
    return RationalFunction(Parameter{fmt::format("{}{:03}", atom_prefix, index)});
  }

  /// Groups `terms` by their atoms. A product of atoms, such as a squared root, may become
  /// rational.
  [[nodiscard]] std::vector<Group> group_by_atoms(const Terms& terms) const {
    if (terms.size() > max_closed_form_size) throw ClosedFormTooLong();
    std::vector<Group> groups;
    for (const auto& [coefficient, powers] : terms) {
      RationalFunction term_coefficient(coefficient);
      Number atoms = 1;
      for (const auto& [parameter, power] : powers) {
        if (parameter->name[0] == atom_prefix) {
          atoms *= pow(atoms_[std::stoul(parameter->name.substr(1))], power);
        } else {
          term_coefficient = term_coefficient * pow(RationalFunction(*parameter), power);
        }
      }
      const auto [factor, cofactor] = split_factor(atoms);
      auto group = std::ranges::find(groups, cofactor, &Group::atoms);
      if (group == groups.end())
        group = groups.insert(cofactor.is_one() ? groups.begin() : group,
                              {cofactor, RationalFunction()});
      group->coefficient = group->coefficient + term_coefficient * RationalFunction(factor);
    }
    return groups;
  }

  /// Adds `term` to `sum`, in front if `sum` starts with a minus sign.
  static void append(Number& sum, const Number& term) {
    sum = split_factor(sum).first.sign() < 0 ? term + sum : sum + term;
  }

  static Number sum_groups(const std::vector<Group>& groups, const RationalFunction& divisor) {
    Number sum;
    for (const auto& [atoms, coefficient] : groups)
      append(sum, Number(coefficient * pow(divisor, -1)) * atoms);
    return sum;
  }

  CoprimeBase base_;
  std::vector<Number> atoms_;
};

/// Rewrites -log(2/3) as log(3/2), and -(a - b) as b - a.
Number distribute_negation(const Number& x) {
  const auto [factor, cofactor] = split_factor(x);
  if (factor.sign() >= 0) return x;
  if (const Expression* sum = match(cofactor, Op::add))
    return distribute_negation(factor * sum->a) + distribute_negation(factor * sum->b);
  const Expression* logarithm = match(cofactor, Op::log);
  const bool should_invert =
      logarithm != nullptr && logarithm->a.rational() != nullptr && *logarithm->a.rational() < 1;
  return should_invert ? -factor * log(1 / logarithm->a) : x;
}

Number evaluate(const Terms& terms, const Substitution& values) {
  Number sum;
  for (const auto& [coefficient, powers] : terms) {
    Number product = coefficient;
    for (const auto& [parameter, power] : powers) {
      const auto position = values.find(parameter->name);
      product *=
          pow(position == values.end() ? Number::parameter(*parameter) : position->second, power);
    }
    sum += product;
  }
  return sum;
}

void collect_parameters(const Number& x, std::map<std::string, Parameter>& parameters_by_name) {
  if (!x.is_symbolic()) return;
  const Expression& node = *x.expression();
  for (const Parameter& parameter :
       node.ratio ? node.ratio->parameters() : std::vector<Parameter>()) {
    if (Parameter& known = parameters_by_name[parameter.name]; !known.has_range())
      known = parameter;
  }
  collect_parameters(node.a, parameters_by_name);
  collect_parameters(node.b, parameters_by_name);
}

}  // namespace

Number normal_form(const Number& x) {
  if (x.rational() || x.expression()->op < Op::add || !x.has_closed_form()) return x;
  try {
    return Normalizer().run(x);
  } catch (const Refusal&) {
    return x;
  }
}

Number simplify(const Number& x) {
  if (x.rational() || !x.has_closed_form()) return x;
  Number normal = normal_form(x);
  if (normal.rational() != nullptr || match(normal, Op::ratio) != nullptr) return normal;
  const Number original = distribute_negation(x);
  return normal.str().size() < original.str().size() ? distribute_negation(normal) : original;
}

std::vector<Parameter> get_sorted_parameters(std::span<const Number> numbers) {
  std::map<std::string, Parameter> parameters_by_name;
  for (const Number& number : numbers) collect_parameters(number, parameters_by_name);
  std::vector<Parameter> sorted;
  for (auto& [name, parameter] : parameters_by_name) sorted.push_back(std::move(parameter));
  return sorted;
}

Number substitute(const Number& x, const Substitution& values) {
  if (!x.is_symbolic()) return x;
  const Expression& node = *x.expression();
  if (node.ratio)
    return evaluate(node.ratio->numerator(), values) / evaluate(node.ratio->denominator(), values);
  return apply_operation(node, substitute(node.a, values), substitute(node.b, values));
}

Number derivative(const Number& x, std::string_view parameter) {
  if (!x.is_symbolic()) return 0;
  const Expression& node = *x.expression();
  if (node.ratio) return Number(node.ratio->derivative(parameter));
  const Number& a = node.a;
  const Number& b = node.b;
  const Number da = derivative(a, parameter);
  const Number db = derivative(b, parameter);
  switch (node.op) {
    case Op::add:
      return da + db;
    case Op::multiply:
      return da * b + a * db;
    case Op::power:
      return b * da * pow(a, b - 1) + (db.is_zero() ? 0 : db * log(a) * x);
    case Op::log:
      return da / a;
    case Op::exp:
      return da * x;
    case Op::erfc:
      return -2 * da * exp(-a * a) / sqrt(Number::pi());
    default:
      return real_part(da);
  }
}

}  // namespace tractate
