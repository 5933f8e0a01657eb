// The language: expressions as text, typed calls of its functions, and matrices as operands.

#include <fmt/format.h>

#include <tractate/base/progress.hpp>
#include <tractate/dpp/kernel.hpp>
#include <tractate/pgc/generating_circuit.hpp>

#include "request.hpp"
#include "results.hpp"

namespace tractate::python {
namespace {

std::string to_variable_name(nb::handle name) {
  if (nb::isinstance<nb::str>(name)) return nb::cast<std::string>(name);
  throw InputError(fmt::format("a variable name must be a string such as \"x0\", got {}",
                               nb::repr(name).c_str()));
}

/// Converts a dict that maps each variable name to a value, or to a dict from relations to lists of
/// values.
EventText to_event(const nb::dict& conditions) {
  EventText event;
  for (const auto [name, condition] : conditions) {
    if (!nb::isinstance<nb::dict>(condition)) {
      event.assignments.emplace_back(to_variable_name(name), to_state_text(condition));
      continue;
    }
    for (const auto [relation, values] : nb::borrow<nb::dict>(condition)) {
      event.constraints.push_back({to_variable_name(name), nb::cast<std::string>(relation), {}});
      for (const nb::handle value : values)
        event.constraints.back().values.push_back(to_state_text(value));
    }
  }
  return event;
}

/// Converts a pair of a name and a ModelHandle, an event, a str, a list of str or a number.
Argument to_argument(nb::handle value) {
  if (nb::isinstance<nb::tuple>(value))
    return NamedObject(nb::cast<std::string>(value[0]), nb::cast<ModelHandle&>(value[1]).object());
  if (nb::isinstance<nb::dict>(value)) return to_event(nb::borrow<nb::dict>(value));
  if (nb::isinstance<nb::str>(value)) return nb::cast<std::string>(value);
  if (nb::isinstance<nb::list>(value)) return nb::cast<std::vector<std::string>>(value);
  return to_number(value);
}

/// Converts `result`, and logs its remarks.
nb::object report_result(const api::QueryResult& result) {
  if (result.answer.infinite) note(result.answer.infinite->text);
  if (result.answer.unproved) note(result.answer.unproved->text);
  return to_python(result);
}

nb::object evaluate_expression(const std::string& expression, const nb::dict& operands,
                               const nb::dict& keywords) {
  Request<api::RunQueryOptions> request(keywords);
  api::NamedInputs inputs;
  for (const auto [key, operand] : operands) {
    const auto name = nb::cast<std::string>(key);
    if (nb::isinstance<ModelHandle>(operand)) {
      inputs.emplace_back(name,
                          api::Input::from_object(nb::cast<ModelHandle&>(operand).object(), name));
    } else {
      request.options.numbers[name] = to_number(operand);
    }
  }
  return report_result(request.run(api::run_query, expression, inputs));
}

nb::object call_function(std::string function, const nb::list& arguments, const nb::dict& given,
                         const nb::dict& keywords) {
  FunctionCall call{std::move(function), {}, to_event(given)};
  for (const nb::handle argument : arguments) call.arguments.push_back(to_argument(argument));
  return report_result(Request<api::RunQueryOptions>(keywords).run(api::run_call, call));
}

}  // namespace

StateText to_state_text(nb::handle value) {
  if (nb::isinstance<nb::str>(value)) {
    const auto label = nb::cast<std::string>(value);
    return {label, Rational::parse(label)};
  }
  const Number number = to_number(value);
  return number.rational() ? StateText{number.str(), *number.rational()} : StateText();
}

Assignments to_assignments(const nb::dict& values) {
  Assignments assignments;
  for (const auto [name, value] : values)
    assignments.emplace_back(to_variable_name(name), to_state_text(value));
  return assignments;
}

void bind_queries(nb::module_& core) {
  core.def("evaluate_expression", evaluate_expression);
  core.def("call_function", call_function);
  core.def("parse_model", [](const std::string& text, bool assume_valid) {
    return make_handle(
        run_without_gil([&] { return parse_object(text, {.assume_valid = assume_valid}); }));
  });
  core.def("make_generating_circuit", [](const ModelHandle& polynomial) {
    return make_handle(
        run_without_gil([&] { return pgc::generating(as_circuit(polynomial.object())); }));
  });
  core.def("make_float_matrix", [](const Doubles& entries) {
    return make_handle(run_without_gil([&] {
      dense::Matrix<double> matrix(entries.shape(0), entries.shape(1));
      std::copy_n(entries.data(), entries.size(), matrix.values().begin());
      return dpp::Kernel::of(std::move(matrix));
    }));
  });
  core.def("make_exact_matrix", [](const nb::list& rows, bool is_rounded) {
    std::vector<std::vector<Number>> entries;
    for (const nb::handle row : rows) {
      entries.emplace_back();
      for (const nb::handle entry : row) entries.back().push_back(to_number(entry));
    }
    return make_handle(dpp::Kernel::of(NumberMatrix(entries), is_rounded));
  });
  core.def("make_gram_matrix", [](const ModelHandle& features) {
    const auto* matrix = std::get_if<MatrixPointer>(&features.object());
    if (matrix == nullptr)
      throw InputError("with `features`, `kernel` must be a matrix, got a model");
    return make_handle(run_without_gil([&] { return dpp::Kernel::gram(*matrix); }));
  });
}

}  // namespace tractate::python
