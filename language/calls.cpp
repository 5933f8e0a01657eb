// `evaluate_call`: the functions and operators of the language, applied to typed arguments.

#include <fmt/format.h>

#include <tractate/base/text.hpp>
#include <tractate/language/evaluation.hpp>
#include <tractate/language/functions.hpp>
#include <tractate/language/operators.hpp>
#include <tractate/language/row_queries.hpp>

namespace tractate {
namespace {

/// Returns the name that a number in the argument list is bound to. Numbers are bound so that the
/// workspace can substitute for their parameters.
std::string make_argument_name(std::size_t index) { return fmt::format("argument {}", index + 1); }

/// Reads the arguments of a FunctionCall whose operands and numbers are bound in the workspace.
class CallArgumentReader final : public ArgumentReader {
 public:
  CallArgumentReader(Workspace& target, const FunctionCall& call)
      : ArgumentReader(target), call_(call) {}

  [[nodiscard]] bool has_next() const override { return index_ < call_.arguments.size(); }
  [[nodiscard]] bool is_list_next() const override { return is_next<std::vector<Number>>(); }

  Value read_value() override {
    if (is_next<Number>()) return workspace.find(make_argument_name(index_++)).value();
    return workspace.find(take<NamedObject>("a model, a matrix or a number").first).value();
  }
  std::string read_name(std::string_view role) override { return take<std::string>(role); }
  std::string read_keyword() override { return read_name("a variable"); }
  std::vector<std::string> read_names(bool) override {
    if (is_next<std::string>()) return {read_keyword()};
    return take<std::vector<std::string>>("a list of variables");
  }
  std::vector<Number> read_list(std::string_view) override {
    return take<std::vector<Number>>("a list of numbers");
  }
  std::optional<Assignments> read_point() override {
    if (!is_next<EventText>()) return std::nullopt;
    EventText point = read_event();
    if (!point.constraints.empty())
      throw InputError(fmt::format("argument {} of {} is a point, but has a range or a set for {}",
                                   index_, call_.function, point.constraints[0].variable));
    return std::move(point.assignments);
  }
  EventText read_event() override {
    return has_next() ? take<EventText>("values of variables") : EventText();
  }
  EventText read_evidence() override {
    has_read_evidence_ = true;
    return call_.evidence;
  }

  /// Throws an InputError if the function has ignored an argument or the evidence.
  void expect_end() const {
    if (has_next())
      throw InputError(fmt::format("{} takes {} arguments, got {}", call_.function, index_,
                                   call_.arguments.size()));
    if (const EventText& evidence = call_.evidence; !has_read_evidence_ && !evidence.empty())
      throw InputError(fmt::format("{} takes no evidence, got a value for {}", call_.function,
                                   evidence.assignments.empty() ? evidence.constraints[0].variable
                                                                : evidence.assignments[0].first));
  }

 private:
  template <class T>
  [[nodiscard]] bool is_next() const {
    return has_next() && std::holds_alternative<T>(call_.arguments[index_]);
  }

  template <class T>
  const T& take(std::string_view expected) {
    if (!is_next<T>())
      throw InputError(
          fmt::format("argument {} of {} must be {}", index_ + 1, call_.function, expected));
    return std::get<T>(call_.arguments[index_++]);
  }

  const FunctionCall& call_;
  std::size_t index_ = 0;
  bool has_read_evidence_ = false;
};

/// Applies the binary operator `symbol`, which is one of + - * / ^ ==, to the next two arguments.
Value apply_operator(const std::string& symbol, ArgumentReader& arguments) {
  Workspace& workspace = arguments.workspace;
  Value left = arguments.read_value();
  Value right = arguments.read_value();
  if (symbol == "==") return compare_values(workspace, std::move(left), symbol, std::move(right));
  if (symbol == "^")
    return raise_to_power(workspace, std::move(left), as_number(right, "an exponent"));
  OperatorChain chain(workspace, symbol == "+" || symbol == "-"
                                     ? OperatorChain::Operation::sum
                                     : OperatorChain::Operation::product);
  chain.add(std::move(left));
  chain.add(symbol == "-"   ? negate_value(workspace, std::move(right))
            : symbol == "/" ? raise_to_power(workspace, std::move(right), -1)
                            : std::move(right));
  return chain.finish();
}

/// Evaluates `call`, for each row of `evidence_rows` if that is not null.
Answer evaluate_typed_call(const FunctionCall& call, const Table* evidence_rows,
                           const QueryOptions& options, QueryPlan* plan) {
  const bool is_operator = is_one_of(call.function, {"+", "-", "*", "/", "^", "=="});
  if (!is_operator && !get_functions().contains(call.function))
    throw InputError(
        fmt::format("there is no function {} with typed arguments", quote(call.function)));
  NamedObjects objects;
  Substitution numbers;
  for (std::size_t index = 0; index < call.arguments.size(); ++index) {
    if (const auto* object = std::get_if<NamedObject>(&call.arguments[index]))
      objects.push_back(*object);
    if (const auto* number = std::get_if<Number>(&call.arguments[index]))
      numbers.emplace(make_argument_name(index), *number);
  }
  const auto compute = [&](Workspace& workspace) {
    CallArgumentReader arguments(workspace, call);
    arguments.evidence_rows = evidence_rows;
    Value value = is_operator ? apply_operator(call.function, arguments)
                              : get_functions().at(call.function)(arguments);
    arguments.expect_end();
    return value;
  };
  return evaluate_request({compute, objects, numbers, options}, plan);
}

}  // namespace

Answer evaluate_call(const FunctionCall& call, const QueryOptions& options, QueryPlan* plan) {
  return evaluate_typed_call(call, nullptr, options, plan);
}

Answer evaluate_call_on_rows(const FunctionCall& call, const Table& data,
                             const QueryOptions& options, QueryPlan* plan) {
  require_row_query(call.function);
  return evaluate_typed_call(call, &data, options, plan);
}

}  // namespace tractate
