#include <tractate/language/file_formats.hpp>

#include <filesystem>

#include <fmt/format.h>

#include <tractate/base/io/safetensors.hpp>
#include <tractate/base/text.hpp>
#include <tractate/circuits/formats/json_model_type.hpp>
#include <tractate/constraints/compile.hpp>
#include <tractate/dpp/kernel.hpp>
#include <tractate/dpp/learning/determinantal.hpp>
#include <tractate/language/language.hpp>
#include <tractate/language/vtree_files.hpp>
#include <tractate/tensor/exact/product_file.hpp>

namespace tractate {
namespace {

/// Returns whether `line` starts with one of `keywords` and an integer.
bool is_counted_header(const FirstLine& line, std::initializer_list<std::string_view> keywords) {
  return is_one_of(line.first_token, keywords) && parse_as<long>(line.second_token);
}

bool matches_cnf(const FirstLine& line) {
  return line.first_token == "p" &&
         is_one_of(line.second_token, {"cnf", "wcnf", "pcnf", "wpcnf", "pwcnf"});
}

bool matches_json(const FirstLine& line) {
  return line.text.starts_with('{') || line.text == "[" || line.text.starts_with("[{");
}

bool matches_uai(const FirstLine& line) {
  return is_one_of(line.first_token, {"bayes", "markov"}) && !line.text.contains('=');
}

bool matches_bif(const FirstLine& line) {
  return line.text.starts_with("//") || line.text.starts_with("/*") ||
         (line.first_token == "network" && !line.text.contains('='));
}

bool matches_clt(const FirstLine& line) {
  return parse_as<long>(line.text) && line.following_lines.read_line();
}

bool matches_spn(const FirstLine& line) {
  return line.text.starts_with('(') &&
         line.text.find_first_not_of("()0123456789 \t") == std::string::npos;
}

bool matches_spflow(const FirstLine& line) {
  return line.text.find('|') < line.text.find('=') && line.text.find('(') < line.text.find('|');
}

bool matches_table(const FirstLine& line) {
  return line.text.find_first_not_of("0123456789.e+-/,; \t") == std::string::npos &&
         (line.text.find_first_of(",;") != std::string::npos ||
          (parse_as<double>(line.first_token) && parse_as<double>(line.second_token)));
}

/// Returns the format that the start of `file` indicates, or null.
const FileFormat* detect_by_content(InputFile& file) {
  const std::string_view prefix = file.peek(1U << 16);
  if (prefix.starts_with("\x93NUMPY")) return find_file_format("table");
  if (starts_with_ubjson(file)) return find_file_format("json");
  InputFile lines(file.name(), std::string(prefix));
  while (const auto line = lines.read_line()) {
    const std::string text = to_lower(trim(*line));
    std::string_view unread = text;
    const std::string_view first_token = take_token(unread);
    // "c" starts a comment in several formats, unless it is a name that a .circuit file defines.
    if (first_token.empty() || first_token.starts_with('#') ||
        (first_token == "c" && !trim(unread).starts_with('=')))
      continue;
    const FirstLine first_line{text, first_token, take_token(unread), lines};
    for (const FileFormat& format : get_file_formats()) {
      if (format.matches != nullptr && format.matches(first_line)) return &format;
    }
    break;
  }
  return nullptr;
}

/// Returns `options.variables`, or else the variable count of the vtree `options.vtree`.
VariableCount find_variable_count(const FileOptions& options) {
  if (options.variables || options.vtree.empty()) return options.variables;
  return read_vtree(options.vtree).vtree.variable_bound();
}

Object load_sdd(InputFile& file, const FileOptions& options) {
  VariableCount count = find_variable_count(options);
  // An SDD is on the variables of its vtree, which is saved with the same stem.
  const std::string vtree_path = remove_extension(file.name()) + ".vtree";
  std::error_code ignored;
  if (!count && std::filesystem::is_regular_file(vtree_path, ignored))
    count = read_vtree(vtree_path).vtree.variable_bound();
  Circuit circuit = read_sdd(file, count);
  if (!count) {
    note(fmt::format(
        "{} has no vtree, so it is taken to have {} variables, up to the highest that it "
        "mentions; `vtree` or `variables` gives another number",
        file.name(), circuit.variables().size()));
  }
  return circuit;
}

/// Reads either dialect of NNF. `options.dialect` overrides the detected one.
template <bool IsDetectedAsD4>
Object load_nnf(InputFile& file, const FileOptions& options) {
  if (options.dialect == "c2d" || (!IsDetectedAsD4 && options.dialect != "d4"))
    return read_c2d(file, options.variables);
  const VariableCount count = find_variable_count(options);
  if (!count && !options.variables_may_be_guessed) {
    throw InputError(file.name(), 0,
                     "a d4 file does not say how many variables there are, and counts depend on "
                     "it; give `variables` N, the variable count");
  }
  return read_d4(file, count);
}

Object load_uai(InputFile& file, const FileOptions& options) {
  if (options.dialect == "competition") return read_uai(file, UaiOrder::standard);
  if (options.dialect == "pyagrum") return read_uai(file, UaiOrder::pyagrum);
  if (options.dialect == "pgmpy") return read_uai(file, UaiOrder::pgmpy);
  return read_uai(file);
}

Object load_compiled_formula(InputFile& file, const FileOptions& options) {
  const constraints::Formula formula = load_formula(file, options);
  const Deadline deadline(options.query.timeout);
  return constraints::apply_weights(constraints::compile(formula, {{deadline}}).to_circuit(),
                                    formula, deadline);
}

Number parse_closed_form(std::string_view text) {
  if (auto fraction = Rational::parse(text)) return std::move(*fraction);
  const Answer answer = query(text);
  if (const auto* number = std::get_if<Number>(&answer.value)) return *number;
  throw InputError(fmt::format("expected a number, got {}", quote(text)));
}

Object load_safetensors(InputFile& file, const FileOptions& options) {
  if (dpp::is_determinantal(file)) return dpp::read_determinantal(file).model.make_process();
  return tensor::read_layered_circuit(file, parse_closed_form, options.backend);
}

/// Reads the language, which is also the fallback for a file whose format is not recognised.
Object load_definitions(InputFile& file, const FileOptions& options) {
  try {
    return read_object(file, options.query, options.declared_parameters);
  } catch (const InputError& error) {
    if (is_one_of(get_extension(file.name()), {"", "circuit"})) throw;
    throw InputError(
        fmt::format("{}; it was read as a .circuit file, since it is no PSDD, SDD, JPC, SPN, "
                    "CLT, NNF, CNF, BIF, UAI, JSON, SPFlow text or table of numbers",
                    error.what()));
  }
}

/// Adapts a reader that takes no options.
template <Circuit (*Read)(InputFile&)>
Object load_with(InputFile& file, const FileOptions&) {
  return Read(file);
}

/// Returns the model as a scalar circuit for a format that numbers its variables. Throws a Refusal
/// if numbering would give the name of one variable to another.
Circuit as_numbered_circuit(const Object& object, std::string_view extension,
                            const FileOptions& options) {
  Circuit circuit = as_circuit(object, Deadline(options.query.timeout));
  const Variables& variables = circuit.variables();
  if (!variables.has_fixed_order()) return circuit;
  for (Variable v = 0; v < variables.size(); ++v) {
    if (variables.find(format_default_name(v)) == no_id) return circuit;
  }
  for (Variable v = 0; v < variables.size(); ++v) {
    if (variables.name(v) != format_default_name(v))
      throw Refusal(fmt::format(
          "a .{} file keeps no names, so {} would be read back as {}; write a .circuit file",
          extension, variables.name(v), format_default_name(v)));
  }
  return circuit;
}

void save_definitions(const Object& object, OutputFile& file, const FileOptions& options) {
  if (const auto* g = std::get_if<pgc::Process>(&object)) return write_process(*g, file);
  write_circuit(as_circuit(object, Deadline(options.query.timeout)), file);
}

void save_psdd(const Object& object, OutputFile& file, const FileOptions& options) {
  const Circuit circuit = as_numbered_circuit(object, "psdd", options);
  write_psdd_with_vtree(expand(circuit, Deadline(options.query.timeout)), file, options.vtree,
                        options.query.timeout);
}

void save_jpc(const Object& object, OutputFile& file, const FileOptions& options) {
  const Circuit circuit = as_numbered_circuit(object, "jpc", options);
  write_jpc(circuit, file, Deadline(options.query.timeout));
}

void save_nnf(const Object& object, OutputFile& file, const FileOptions& options) {
  const Circuit circuit = as_numbered_circuit(object, "nnf", options);
  write_nnf(circuit, file, Deadline(options.query.timeout));
}

void save_dot(const Object& object, OutputFile& file, const FileOptions& options) {
  file.write(draw_model(object, no_id, Deadline(options.query.timeout)));
}

void save_vtree(const Object& object, OutputFile& file, const FileOptions& options) {
  write_circuit_vtree(as_circuit(object, Deadline(options.query.timeout)), file,
                      options.query.timeout);
}

void save_safetensors(const Object& object, const std::string& path, const FileOptions&) {
  tensor::save_layered_circuit(*std::get<LayeredPointer>(object), path);
}

/// Adapts a writer of an open file. All files that it writes are committed together.
template <void (*Write)(const Object&, OutputFile&, const FileOptions&)>
void save_with(const Object& object, const std::string& path, const FileOptions& options) {
  OutputTransaction transaction;
  OutputFile file(path);
  Write(object, file, options);
  file.commit();
  transaction.commit();
}

std::vector<FileFormat> make_file_formats() {
  using enum FormatOption;
  const auto load_json = [](InputFile& file, const FileOptions& options) -> Object {
    return read_json(file, options.variables, options.output, options.ensemble);
  };
  return {
      {.name = "circuit",
       .extensions = {"circuit"},
       .read = load_definitions,
       .write = save_with<save_definitions>,
       .options = {variables, weights, float_sampling}},
      {.name = "safetensors",
       .extensions = {"safetensors"},
       .read = load_safetensors,
       .write = save_safetensors,
       .writes_only_layered = true,
       .options = {weights, float_sampling}},
      {.name = "cnf",
       .extensions = {"cnf", "wcnf", "pcnf", "wpcnf", "pwcnf", "dimacs"},
       .matches = matches_cnf,
       .read = load_compiled_formula,
       .dialects = {"cachet", "competition"}},
      {.name = "formula", .extensions = {"formula"}, .read = load_compiled_formula},
      {.name = "json", .extensions = {"json", "ubj"}, .matches = matches_json, .read = load_json},
      // These two are the types of JSON model that take further options.
      {.name = "xgboost", .read = load_json, .options = {variables, weights, output, ensemble}},
      {.name = "polynomial", .read = load_json, .options = {variables, weights, output}},
      {.name = "uai",
       .extensions = {"uai"},
       .matches = matches_uai,
       .read = load_uai,
       .dialects = {"competition", "pyagrum", "pgmpy"}},
      {.name = "bif", .extensions = {"bif"}, .matches = matches_bif, .read = load_with<read_bif>},
      {.name = "psdd",
       .extensions = {"psdd"},
       .matches = [](const FirstLine& line) { return is_counted_header(line, {"psdd"}); },
       .read = [](InputFile& file, const FileOptions& options) -> Object {
         return read_psdd(file, find_variable_count(options));
       },
       .write = save_with<save_psdd>,
       .options = {variables, weights, vtree}},
      {.name = "sdd",
       .extensions = {"sdd"},
       .matches = [](const FirstLine& line) { return is_counted_header(line, {"sdd"}); },
       .read = load_sdd,
       .options = {variables, weights, vtree}},
      {.name = "jpc",
       .extensions = {"jpc"},
       .matches = [](const FirstLine& line) { return is_counted_header(line, {"jpc"}); },
       .read = [](InputFile& file, const FileOptions& options) -> Object {
         return read_jpc(file, options.variables);
       },
       .write = save_with<save_jpc>},
      {.name = "c2d",
       .extensions = {"nnf"},
       .matches = [](const FirstLine& line) { return is_counted_header(line, {"nnf"}); },
       .read = load_nnf<false>,
       .write = save_with<save_nnf>,
       .dialects = {"c2d", "d4"}},
      {.name = "d4",
       .extensions = {"nnf"},
       .matches =
           [](const FirstLine& line) { return is_counted_header(line, {"o", "a", "t", "f"}); },
       .read = load_nnf<true>,
       .options = {variables, weights, vtree},
       .dialects = {"c2d", "d4"}},
      {.name = "dot", .extensions = {"dot"}, .write = save_with<save_dot>, .options = {}},
      {.name = "vtree",
       .extensions = {"vtree"},
       .matches = [](const FirstLine& line) { return is_counted_header(line, {"vtree"}); },
       .read = [](InputFile& file, const FileOptions&) -> Object {
         throw InputError(file.name(), 0, "this is a vtree, not a circuit; pass it with `vtree`");
       },
       .write = save_with<save_vtree>,
       .options = {}},
      {.name = "clt", .extensions = {"clt"}, .matches = matches_clt, .read = load_with<read_clt>},
      {.name = "spn", .extensions = {"spn"}, .matches = matches_spn, .read = load_with<read_spn>},
      // SPFlow's users save its text as .spn too.
      {.name = "spflow",
       .extensions = {"spn"},
       .matches = matches_spflow,
       .read = load_with<read_spflow>},
      {.name = "table",
       .extensions = {"csv", "tsv", "npy"},
       .matches = matches_table,
       .read = [](InputFile& file, const FileOptions& options) -> Object {
         return dpp::Kernel::of(read_table(file, {.header = options.query.header}));
       },
       .options = {}},
  };
}

}  // namespace

std::optional<bool> FileOptions::is_cachet_dialect() const {
  if (!is_one_of(dialect, {"cachet", "competition"})) return std::nullopt;
  return dialect == "cachet";
}

std::span<const FileFormat> get_file_formats() {
  static const std::vector<FileFormat> formats = make_file_formats();
  return formats;
}

const FileFormat* find_file_format(std::string_view name) {
  const std::span<const FileFormat> formats = get_file_formats();
  const auto format = std::ranges::find(formats, name, &FileFormat::name);
  return format == formats.end() ? nullptr : &*format;
}

std::vector<std::string_view> list_output_extensions() {
  std::vector<std::string_view> extensions;
  for (const FileFormat& format : get_file_formats()) {
    if (format.write != nullptr && !format.writes_only_layered)
      extensions.push_back(format.extensions[0]);
  }
  return extensions;
}

std::string detect_format(InputFile& file) {
  const std::string extension = get_extension(file.name());
  if (extension == "safetensors" || looks_like_safetensors(file)) return "safetensors";
  std::vector<const FileFormat*> candidates;
  for (const FileFormat& format : get_file_formats()) {
    if (format.read != nullptr && std::ranges::contains(format.extensions, extension))
      candidates.push_back(&format);
  }
  if (candidates.size() == 1) return std::string(candidates[0]->name);
  const FileFormat* format = detect_by_content(file);
  if (!candidates.empty() && !std::ranges::contains(candidates, format)) format = candidates[0];
  return std::string(format != nullptr ? format->name : "circuit");
}

std::optional<std::string> detect_model_type(const std::string& path) {
  if (!std::filesystem::is_regular_file(path)) return std::nullopt;
  InputFile file(path);
  const std::string format = detect_format(file);
  return format == "json" ? detect_json_model_type(file) : format;
}

bool is_option_used(FormatOption option, std::string_view model_type, const FileOptions& options) {
  const FileFormat* format = find_file_format(model_type);
  if (format == nullptr) format = find_file_format("json");
  if (option == FormatOption::dialect)
    return std::ranges::contains(format->dialects, options.dialect) ||
           (!options.weights.empty() && options.is_cachet_dialect().has_value());
  if (option == FormatOption::vtree && options.dialect == "d4") return true;
  return std::ranges::contains(format->options, option);
}

constraints::Formula load_formula(InputFile& file, const FileOptions& options) {
  if (detect_format(file) != "cnf") return constraints::read_formula(file);
  constraints::Formula formula = constraints::read_dimacs(file, options.is_cachet_dialect());
  if (!options.weights.empty() && !formula.weights.empty())
    throw InputError(file.name(), 0, "the file has literal weights, so it takes no `weights`");
  return formula;
}

}  // namespace tractate
