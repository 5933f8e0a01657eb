#include <tractate/language/evaluation.hpp>

#include <tractate/language/parameter_cases.hpp>

namespace tractate {
namespace {

constexpr std::size_t max_closed_form_length = 1000;

/// Returns `number` simplified. A closed form that is too long to read is replaced by enclosures.
/// Throws a Refusal if it has only bounds, but is not a real number.
Number simplify_for_output(const Number& number) {
  if (!number.is_refinable() && (!number.is_real() || number.is_symbolic()))
    throw Refusal("a result with `bounds` or `estimate` must be real and have no parameters");
  Number simplified = simplify(number);
  if (simplified.complex_rational() || simplified.is_symbolic() || !simplified.has_closed_form() ||
      simplified.str().size() <= max_closed_form_length)
    return simplified;
  return Number::from_enclosure(
      [simplified](long precision) { return simplified.enclose(precision); }, simplified.is_real());
}

Answer make_answer(Workspace& workspace, Value value) {
  if (const auto* g = std::get_if<pgc::Process>(&value)) return {*g};
  if (std::holds_alternative<MatrixPointer>(value))
    throw InputError("the result is a matrix; dpp(L) makes a model of it");
  if (auto* verdict = std::get_if<Verdict>(&value)) return {std::move(*verdict)};
  if (const Number* number = std::get_if<Number>(&value))
    return {simplify_for_output(*number), workspace.is_density};
  if (const auto* map = std::get_if<std::shared_ptr<const NamedMap>>(&value))
    return {**map, workspace.is_density};
  if (auto* named = std::get_if<NamedNumbers>(&value)) {
    for (auto& [name, number] : named->entries) number = simplify_for_output(number);
    return {std::move(*named), workspace.is_density};
  }
  if (auto* table = std::get_if<RowNumbers>(&value)) {
    for (std::optional<Number>& row : table->rows) row = row.transform(simplify_for_output);
    return {std::move(*table), workspace.is_density};
  }
  if (const auto* perturbation = std::get_if<std::shared_ptr<const Perturbation>>(&value))
    return {**perturbation};
  Object model = workspace.to_object(workspace.to_term(std::move(value)));
  if (auto* layered = std::get_if<LayeredPointer>(&model)) return {std::move(*layered)};
  return {std::get<Circuit>(std::move(model))};
}

/// Accounts for the parameter values at which the assumptions in `conditions` fail.
void cover_parameter_ranges(Answer& answer, const QueryRequest& request,
                            const Conditions& conditions) {
  const CaseEvaluator evaluate = [&](const Substitution& values, double timeout) {
    QueryRequest special_case = request;
    special_case.options.timeout = timeout;
    special_case.fixed_parameters.insert(values.begin(), values.end());
    return evaluate_request(special_case, nullptr);
  };
  const Deadline deadline(request.options.timeout);
  if (auto* verdict = std::get_if<Verdict>(&answer.value)) {
    *verdict = extend_verdict(std::move(*verdict), conditions, evaluate, deadline);
  } else if (const auto* number = std::get_if<Number>(&answer.value)) {
    require_valid_formula(*number, conditions, evaluate, deadline);
  } else {
    require_proved_assumptions(conditions, deadline);
  }
}

/// Evaluates `request` again in exact arithmetic. Enclosures never prove that two numbers are
/// equal, but their closed forms may.
void retry_exactly(Answer& answer, QueryRequest request) {
  if (request.options.arithmetic != Arithmetic::automatic) return;
  request.options.arithmetic = Arithmetic::exact;
  try {
    answer = evaluate_request(request, nullptr);
  } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): the verdict stays undecided.
  }
}

/// Grades a verdict that depends on a Monte Carlo estimate. Throws a Refusal for a model or a
/// state, in which the confidence interval would pass for an enclosure.
void qualify_estimate(Answer& answer) {
  if (auto* verdict = std::get_if<Verdict>(&answer.value)) {
    if (verdict->outcome != Outcome::undecided) verdict->grade = Grade::tested;
  } else if (!std::holds_alternative<Number>(answer.value) &&
             !std::holds_alternative<NamedNumbers>(answer.value) &&
             !std::holds_alternative<RowNumbers>(answer.value)) {
    throw Refusal("with `estimate`, the result must be a number or a comparison");
  }
}

}  // namespace

std::optional<Object> Answer::find_model() const {
  if (const auto* circuit = std::get_if<Circuit>(&value)) return *circuit;
  if (const auto* g = std::get_if<pgc::Process>(&value)) return *g;
  if (const auto* layered = std::get_if<LayeredPointer>(&value)) return *layered;
  return std::nullopt;
}

void reject_dropped_terms(const QueryPlan& plan) {
  if (!plan.restricted) return;
  throw Refusal(
      plan.restricted->text +
          ", although it is infinite or undefined. To exclude such states, multiply by the "
          "support of the divisor or of the logarithm's argument, as in support(q) * p / q. The "
          "named queries, such as kl(p, q), return infinity",
      plan.restricted->witness);
}

Answer evaluate_request(const QueryRequest& request, QueryPlan* plan) {
  Workspace workspace(request.options);
  for (const auto& [name, object] : request.objects) workspace.bind(name, object);
  for (const auto& [name, number] : request.numbers) workspace.bind(name, number);
  for (const auto& [name, value] : request.fixed_parameters) workspace.fix_parameter(name, value);
  const QueryPlan& executed = workspace.planner.plan;
  try {
    const Deadline deadline(request.options.timeout);
    Answer answer = make_answer(workspace, request.compute(workspace));
    reject_dropped_terms(executed);
    answer.infinite = executed.infinite;
    answer.unproved = executed.unproved;
    answer.enumerated = executed.enumerated;
    answer.approximation = executed.approximation;
    answer.sample_count = executed.sample_count;
    // Exact arithmetic does not narrow the bounds of an intractable value.
    if (workspace.has_unresolved_tie && executed.approximation.empty() && !deadline.has_expired())
      retry_exactly(answer, request);
    cover_parameter_ranges(answer, request, executed.conditions);
    if (answer.sample_count > 0) qualify_estimate(answer);
    if (auto* g = std::get_if<pgc::Process>(&answer.value))
      *g = std::get<pgc::Process>(apply_validity_options(*g, request.options));
    if (auto* verdict = std::get_if<Verdict>(&answer.value);
        verdict != nullptr && executed.depends_on_rounding)
      *verdict = Verdict::undecided(
          "a kernel is valid only up to rounding; pass `assume_valid`, or add a small multiple of "
          "identity(n) to it");
    if (plan) *plan = executed;
    return answer;
  } catch (const Refusal&) {
    if (plan) *plan = executed;
    throw;
  }
}

}  // namespace tractate
