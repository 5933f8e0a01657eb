// The methods of ModelHandle: a model's description, its file, and its operations on rows.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tractate/base/plotting/graphviz.hpp>
#include <tractate/base/schema/columns.hpp>
#include <tractate/circuits/calculus/query_planner.hpp>
#include <tractate/circuits/completion.hpp>
#include <tractate/language/files.hpp>

#include "results.hpp"

namespace tractate::python {
namespace {

Evidence to_evidence(const Assignments& assignments, const Variables& variables) {
  return make_evidence(resolve(assignments, variables), variables);
}

/// Returns the name and the domain of each variable.
nb::dict list_variables(const ModelHandle& model) {
  const Variables& variables = get_variables(model.object());
  nb::dict domains;
  for (Variable v = 0; v < variables.size(); ++v)
    domains[decode_text(variables.name(v))] = decode_text(variables.domain(v).str());
  return domains;
}

nb::object compute_probability(ModelHandle& model, const nb::dict& event, const nb::dict& given) {
  const Assignments event_values = to_assignments(event);
  const Assignments given_values = to_assignments(given);
  return to_python(run_without_gil([&] {
    const Variables& variables = get_variables(model.object());
    return model.get_distribution()->probability(to_evidence(event_values, variables),
                                                 to_evidence(given_values, variables));
  }));
}

/// Returns samples as an array of integers, or of doubles if a variable is real. If a variable has
/// labels, it returns a table instead.
nb::object sample_rows(ModelHandle& model, std::size_t row_count, const nb::dict& given,
                       std::uint64_t seed, std::optional<bool> exact) {
  using pgc::Sampling;
  const Variables& variables = get_variables(model.object());
  const Evidence evidence = to_evidence(to_assignments(given), variables);
  const Sampling sampling = !exact   ? Sampling::automatic
                            : *exact ? Sampling::exact
                                     : Sampling::floats;
  const auto draw = [&](const SampleSink& sink) {
    const ScopedGilRelease release;
    model.get_distribution(sampling)->sample(row_count, evidence, seed, sink);
  };
  const Schema schema = variables.to_schema();
  if (std::ranges::any_of(schema.spaces,
                          [](const auto& space) { return space.labels != nullptr; })) {
    const auto table = std::make_shared<Table>(schema.size());
    draw([&](std::span<const double> values, std::size_t) {
      for (std::size_t i = 0; i < values.size(); ++i)
        table->push(schema.spaces[i % schema.size()].to_cell(values[i]));
    });
    return nb::cast(table);
  }
  const auto collect = [&]<class T>(std::vector<T> samples) {
    samples.reserve(row_count * variables.size());
    draw([&](std::span<const double> values, std::size_t) {
      samples.insert(samples.end(), values.begin(), values.end());
    });
    return to_array(std::move(samples), {row_count, variables.size()});
  };
  return variables.has_real_variable() ? collect(std::vector<double>())
                                       : collect(std::vector<std::int32_t>());
}

/// Returns the completed table, and the index of each variable's column.
std::pair<std::shared_ptr<Table>, std::vector<std::size_t>> complete_rows(ModelHandle& model,
                                                                          const Table& data,
                                                                          std::uint64_t seed) {
  const ScopedGilRelease release;
  auto result = std::make_shared<Table>(data.columns());
  complete_table(*get_distribution_for(model, data), data, seed,
                 [&](const Cell& cell, bool) { result->push(cell); });
  return {std::move(result),
          match_columns(data, get_variables(model.object()).names()).of_variable};
}

/// Returns a handle of the layered `model` times `factor`, which is a handle or a number. Returns
/// None if the product has no layered form.
nb::object multiply_layered(const ModelHandle& model, nb::handle factor) {
  const auto to_formula = [](const Object& object) {
    const auto* layered = std::get_if<LayeredPointer>(&object);
    return layered ? Formula(*layered, "a layered circuit") : Formula(std::get<Circuit>(object));
  };
  const Formula product =
      to_formula(model.object()) * (nb::isinstance<ModelHandle>(factor)
                                        ? to_formula(nb::cast<const ModelHandle&>(factor).object())
                                        : Formula(to_number(factor)));
  LayeredPointer result = std::dynamic_pointer_cast<const tensor::LayeredCircuit>(
      run_without_gil([&] { return QueryPlanner(QueryOptions()).find_compact_form(product); }));
  return result ? make_handle(std::move(result)) : nb::none();
}

}  // namespace

std::shared_ptr<const Model> ModelHandle::get_distribution(pgc::Sampling sampling) {
  if (!std::holds_alternative<pgc::Process>(object_)) sampling = pgc::Sampling::automatic;
  const std::scoped_lock lock(mutex_);
  auto& distribution = distributions_.at(static_cast<std::size_t>(sampling));
  if (!distribution) distribution = make_distribution(object_, {}, sampling);
  return distribution;
}

nb::object make_handle(Object object) {
  return nb::cast(std::make_shared<ModelHandle>(std::move(object)));
}

nb::object make_model(Object object) {
  return nb::module_::import_("tractate._models")
      .attr("wrap_model")(make_handle(std::move(object)));
}

std::shared_ptr<const Model> get_distribution_for(ModelHandle& model, const Table& data) {
  std::shared_ptr<const Model> distribution = model.get_distribution();
  std::array shapes{distribution->shape(), data.shape()};
  for (auto& shape : shapes) std::erase(shape, 1);
  if (shapes[0].size() > 1 && shapes[1].size() > 1 && shapes[0] != shapes[1])
    throw InputError(fmt::format("the model expects images of shape {}, got {}",
                                 fmt::join(shapes[0], "x"), fmt::join(shapes[1], "x")));
  return distribution;
}

void bind_models(nb::module_& core) {
  nb::class_<ModelHandle>(core, "ModelHandle")
      .def("get_kind",
           [](const ModelHandle& model) { return decode_text(get_kind_name(model.object())); })
      .def("list_variables", list_variables)
      .def("count_variables",
           [](const ModelHandle& model) { return get_variables(model.object()).size(); })
      .def("has_real_variables",
           [](const ModelHandle& model) {
             return get_variables(model.object()).has_real_variable();
           })
      .def("is_symbolic", [](const ModelHandle& model) { return is_symbolic(model.object()); })
      .def("describe",
           [](const ModelHandle& model) {
             return to_python(run_without_gil([&] {
               return api::InfoResult{"memory", get_variables(model.object()),
                                      describe_model(model.object())};
             }));
           })
      .def("save",
           [](const ModelHandle& model, const std::string& path) {
             run_without_gil([&] { save(model.object(), path); });
           })
      .def("draw",
           [](const ModelHandle& model, std::size_t max_nodes) {
             api::PlotOptions options;
             options.max_nodes = max_nodes;
             OptionTable(options).validate();
             const ScopedGilRelease release;
             return plotting::render_graph(draw_model(model.object(), max_nodes), "svg");
           })
      .def("unfold",
           [](const ModelHandle& model) {
             return make_handle(run_without_gil([&] { return as_circuit(model.object()); }));
           })
      .def("multiply_layered", multiply_layered)
      .def("compute_probability", compute_probability)
      .def("compute_log_probabilities",
           [](ModelHandle& model, const Table& data) {
             return to_array(run_without_gil(
                 [&] { return get_distribution_for(model, data)->log_probabilities(data); }));
           })
      .def("compute_probabilities",
           [](ModelHandle& model, const Table& data) {
             return to_python(run_without_gil(
                 [&] { return get_distribution_for(model, data)->probabilities(data); }));
           })
      .def("sample", sample_rows, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("complete", complete_rows);
}

}  // namespace tractate::python
