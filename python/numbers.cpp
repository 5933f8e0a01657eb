// Exact numbers: their conversion to and from Python, and their arithmetic.

#include <nanobind/stl/tuple.h>

#include <tractate/algebra/bounds.hpp>
#include <tractate/algebra/decimal.hpp>
#include <tractate/algebra/symbolic.hpp>
#include <tractate/base/text.hpp>
#include <tractate/language/lexer.hpp>

#include "bindings.hpp"

namespace tractate::python {
namespace {

constexpr int max_digit_count = 100'000;
/// From this size, skipping the gcd in Fraction's constructor saves more than it costs.
constexpr long min_large_fraction_bits = 256;

// Large integers are converted through hexadecimal digits, which takes linear time.
nb::object to_int(const fmpz& x) {
  if (fmpz_fits_si(&x) != 0) return nb::int_(fmpz_get_si(&x));
  std::string digits(fmpz_sizeinbase(&x, 16) + 2, '\0');
  return nb::steal(PyLong_FromString(fmpz_get_str(digits.data(), 16, &x), nullptr, 16));
}

Rational from_int(nb::handle value) {
  long small_value = 0;
  if (nb::try_cast(value, small_value)) return small_value;
  const nb::object text = nb::str("{:x}").format(value);
  Rational result;
  fmpz_set_str(&result.raw()->num, nb::str(text).c_str(), 16);
  return result;
}

/// Returns the end of a range, or nullopt for None.
std::optional<Rational> to_range_end(nb::handle value) {
  if (value.is_none()) return std::nullopt;
  const Number number = to_number(value);
  if (number.rational() == nullptr)
    throw InputError("the end of a range must be rational, got " + format_short(number));
  return *number.rational();
}

nb::object make_parameter(const std::string& name, nb::handle lower, nb::handle upper) {
  if (format_identifier(name) != name)
    throw InputError("the name of a parameter must be an unreserved identifier, got " +
                     quote(name));
  const Parameter parameter{name, to_range_end(lower), to_range_end(upper)};
  if (Interval{parameter.lower, parameter.upper}.is_empty())
    throw InputError("`lower` must be below `upper`, got " + parameter.str());
  return to_python(Number::parameter(parameter));
}

/// Returns a real number of which only the bounds `lower` and `upper` are known. None is infinite.
nb::object make_interval(nb::handle lower, nb::handle upper) {
  const NumberBounds bounds{to_range_end(lower), to_range_end(upper)};
  if (!bounds.lower || bounds.lower != bounds.upper) return to_python(make_bounded_number(bounds));
  // An enclosure of radius zero stays an Interval.
  return to_python(Number::from_enclosure(
      [value = *bounds.lower](long precision) { return Ball(value, precision); }, true));
}

}  // namespace

nb::object to_python(const Number& number) {
  if (number.is_infinite()) return nb::float_(number.sign().value() * HUGE_VAL);
  // The references are never released, since the interpreter may be finalized before this file.
  static const auto import_function = [](const char* name) {
    return nb::object(nb::module_::import_("tractate._numbers").attr(name)).release();
  };
  static const nb::handle wrap_number = import_function("wrap_number");
  static const nb::handle make_fraction = import_function("Fraction");
  static const nb::handle make_reduced_fraction = import_function("make_reduced_fraction");
  if (number.rational() == nullptr) return wrap_number(nb::cast(number, nb::rv_policy::copy));
  const Rational& x = *number.rational();
  const nb::handle make =
      x.bits() < min_large_fraction_bits ? make_fraction : make_reduced_fraction;
  return make(to_int(x.raw()->num), to_int(x.raw()->den));
}

Number to_number(nb::handle value) {
  if (nb::isinstance<nb::int_>(value)) return from_int(value);
  if (nb::isinstance<Number>(value)) return nb::cast<Number>(value);
  return from_int(value.attr("numerator")) / from_int(value.attr("denominator"));
}

void bind_numbers(nb::module_& core) {
  nb::class_<Number>(core, "Number")
      .def_prop_ro("is_real", &Number::is_real)
      .def_prop_ro("is_refinable", &Number::is_refinable)
      .def("format_closed_form",
           [](const Number& x) {
             return x.has_closed_form() ? std::optional(x.str()) : std::nullopt;
           })
      .def("list_parameters",
           [](const Number& x) {
             nb::dict declarations;
             for (const Parameter& parameter : get_sorted_parameters({&x, 1}))
               declarations[parameter.name.c_str()] = decode_text(parameter.str());
             return declarations;
           })
      .def("describe", [](const Number& x, int digits) {
        if (digits < 1 || digits > max_digit_count)
          throw InputError("`digits` must be from 1 to 100,000, got " + std::to_string(digits));
        const NumberText text = run_without_gil([&] { return describe(x, digits); });
        return std::tuple(text.decimal, text.lower, text.upper);
      });
  core.def("make_parameter", make_parameter, nb::arg(), nb::arg().none(), nb::arg().none());
  core.def("make_interval", make_interval, nb::arg().none(), nb::arg().none());
  core.def("calculate", [](const std::string& operation, nb::handle left, nb::handle right) {
    const Number a = to_number(left);
    const Number b = to_number(right);
    return to_python(run_without_gil([&] {
      return simplify(operation == "+"   ? a + b
                      : operation == "-" ? a - b
                      : operation == "*" ? a * b
                      : operation == "/" ? a / b
                                         : pow(a, b));
    }));
  });
}

}  // namespace tractate::python
