#include <tractate/api/check.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tractate/api/file_options.hpp>
#include <tractate/base/text.hpp>
#include <tractate/circuits/properties/properties.hpp>
#include <tractate/language/checked_circuit.hpp>
#include <tractate/pgc/validity.hpp>

namespace tractate::api {
namespace {

/// Returns the canonical names of the `requested` properties without repetitions, or all that apply
/// if none is requested. Throws an InputError for one that does not apply.
std::vector<std::string> select_properties(const std::vector<std::string>& requested,
                                           bool is_generating, bool has_other) {
  std::vector<std::string> applicable{"smooth",   "decomposable", "deterministic", "structured",
                                      "monotone", "normalized",   "nonnegative"};
  if (is_generating) applicable = {"multilinear", "nonnegative", "normalized", "valid"};
  if (has_other && !is_generating) applicable.emplace_back("compatible");
  if (has_other) applicable.emplace_back("equivalent");

  std::vector<std::string> selected;
  for (const std::string& spelling : requested) {
    std::string name = to_lower(spelling);
    std::erase(name, '-');
    if (name == "normalised") name = "normalized";
    if (!std::ranges::contains(applicable, name)) {
      throw InputError(fmt::format("{} is no property of {}; there are {}{}", quote(spelling),
                                   is_generating ? "a generating model"
                                   : has_other   ? "circuits"
                                                 : "one circuit",
                                   fmt::join(applicable, ", "),
                                   is_generating ? "; the others are of circuit(p)"
                                   : has_other   ? ""
                                                 : "; and for two models compatible, equivalent"));
    }
    if (!std::ranges::contains(selected, name)) selected.push_back(name);
  }
  return selected.empty() ? applicable : selected;
}

/// Checks the properties of a scalar or layered circuit. Proved determinism is reused by later
/// checks.
class CircuitChecker {
 public:
  CircuitChecker(const Object& object, const Input& other, const FileOptions& file,
                 bool is_variable_count_guessed)
      : circuit_(as_any_circuit(object, Deadline(file.query.timeout))),
        timeout_(file.query.timeout),
        is_variable_count_guessed_(is_variable_count_guessed) {
    if (!other.empty()) other_ = as_any_circuit(other.load_object(file), Deadline(timeout_));
    if (!file.vtree.empty()) vtree_ = load_vtree(file.vtree, get_variables(object));
  }

  Verdict check(std::string_view name) {
    const Deadline deadline(timeout_);
    if (name == "smooth") return check_smooth(circuit_);
    if (name == "decomposable") return check_decomposable(circuit_);
    if (name == "structured")
      return vtree_ ? check_structured(circuit_, *vtree_) : check_structured(circuit_, deadline);
    if (name == "monotone") return check_monotone(circuit_, deadline);
    if (name == "normalized" && is_variable_count_guessed_)
      return Verdict::undecided("the mass of a d4 file needs `variables`");
    if (name == "normalized") return check_normalized(circuit_, deadline);
    if (name == "nonnegative") return check_nonnegative(circuit_, deadline);
    if (name == "compatible") return check_compatible(circuit_, other_.value(), deadline);
    if (name == "equivalent") return check_equivalent(circuit_, other_.value(), deadline);
    Verdict verdict = check_deterministic(circuit_, deadline);
    if (auto* scalar = std::get_if<Circuit>(&circuit_); scalar != nullptr && verdict.holds())
      *scalar = scalar->with_facts({scalar->facts().logical, true, scalar->facts().nonnegative});
    return verdict;
  }

  /// Writes the SMT-LIB problem of each semantic property among `names` to `path`.
  void export_problems(const std::vector<std::string>& names, const std::string& path) const {
    const auto unfold = [&](const tensor::AnyCircuit& circuit) {
      return tensor::to_scalar_circuit(circuit, Deadline(timeout_));
    };
    std::vector<std::string> problems;
    for (const std::string& name : names) {
      if (name == "deterministic") problems.push_back(format_determinism_problem(unfold(circuit_)));
      if (name == "nonnegative") problems.push_back(format_nonnegativity_problem(unfold(circuit_)));
      if (name == "equivalent")
        problems.push_back(format_equivalence_problem(unfold(circuit_), unfold(other_.value())));
    }
    if (problems.empty())
      throw InputError(
          "`smt2` needs one of the properties deterministic, nonnegative and equivalent");
    write_file(path, fmt::to_string(fmt::join(problems, "(reset)\n")));
  }

 private:
  tensor::AnyCircuit circuit_;
  std::optional<tensor::AnyCircuit> other_;
  std::optional<Vtree> vtree_;
  double timeout_;
  bool is_variable_count_guessed_;
};

/// Checks the properties of a generating model. Its validity is examined at most once.
struct GeneratingChecker {
  pgc::Process model;
  const Input& other;
  const FileOptions& file;
  std::optional<pgc::Validity> validity{};

  Verdict check(std::string_view name) {
    const Deadline deadline(file.query.timeout);
    if (name == "equivalent")
      return check_equivalent(as_circuit(model, deadline),
                              as_circuit(other.load_object(file), deadline), deadline);
    if (name == "normalized")
      return pgc::check_normalized(*model, validity.value_or(model->validity()));
    if (!validity) validity = model->check_validity({true, deadline});
    return name == "multilinear"   ? validity->multilinear
           : name == "nonnegative" ? validity->nonnegative
                                   : pgc::check_valid(*model, *validity);
  }
};

CheckResult collect_verdicts(auto& checker, const std::vector<std::string>& names,
                             const CheckOptions& options) {
  CheckResult result;
  for (const std::string& name : names) {
    const Verdict& verdict = result.properties.emplace_back(name, checker.check(name)).second;
    if (!verdict.holds() && result.outcome != Outcome::refuted) result.outcome = verdict.outcome;
    if (options.on_verdict) options.on_verdict(name, verdict);
  }
  return result;
}

}  // namespace

void CheckOptions::declare(OptionTable& table) {
  table.add("property", properties, "The properties to check").set_default_text("all");
  table.add("smt2", smt2, "Export the semantic checks for any SMT solver").set_value_name("OUT");
  declare_file_options(table, file);
}

CheckResult check_properties(const Input& model, const Input& other, const CheckOptions& options,
                             const Context& context) {
  return run_operation(options, context, [&] {
    FileOptions file =
        resolve_file_options(CheckOptions::operation, options.file, {model, other}, context,
                             /*uses_vtree=*/true);
    make_output_validator({model, other}, file).check_smt2(options.smt2);
    // Variables that a file does not mention change its mass and no other property.
    file.variables_may_be_guessed = true;
    const auto [object, format] = model.load_with_format(file);
    const auto* generating = std::get_if<pgc::Process>(&object);
    const std::vector<std::string> names =
        select_properties(options.properties, generating != nullptr, !other.empty());
    if (generating != nullptr) {
      if (!options.smt2.empty())
        throw InputError("`smt2` is for circuits; convert the model with circuit(p)");
      GeneratingChecker checker{*generating, other, file};
      return collect_verdicts(checker, names, options);
    }
    CircuitChecker checker(object, other, file,
                           format == "d4" && !file.variables && file.vtree.empty());
    if (!options.smt2.empty()) checker.export_problems(names, options.smt2);
    return collect_verdicts(checker, names, options);
  });
}

}  // namespace tractate::api
