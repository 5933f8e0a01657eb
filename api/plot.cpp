#include <tractate/api/plot.hpp>

#include <tractate/api/file_options.hpp>
#include <tractate/base/plotting/graphviz.hpp>

namespace tractate::api {
namespace {

constexpr std::size_t default_drawn_node_count = 60;

/// Returns the DOT source for the `max_nodes` nodes of a model or a vtree nearest to its root.
std::string draw_input(const Input& input, FileOptions options, std::size_t max_nodes) {
  options.variables_may_be_guessed = true;
  if (input.is_object()) return draw_model(input.load_object(options), max_nodes);
  InputFile file = input.open_file();
  if (detect_format(file) == "vtree") return to_dot(read_vtree(file).vtree, max_nodes);
  return draw_model(load_object(file, options), max_nodes);
}

}  // namespace

void PlotOptions::declare(OptionTable& table) {
  table.add("query", query, "Evaluate this query, and draw its plan").set_value_name("EXPR");
  declare_query_options(table, file.query);
  table.add("output", output, "The drawing: an .svg, .png or .pdf file").set_value_name("OUT");
  table.add("max_nodes", max_nodes, "The number of nodes to draw, nearest to the root first")
      .set_range(1, 5000)
      .set_default_text("60");
  declare_file_options(table, file);
}

PlotResult plot_graph(const NamedInputs& inputs, const PlotOptions& options,
                      const Context& context) {
  return run_operation(options, context, [&]() -> PlotResult {
    const Operation& operation = PlotOptions::operation;
    const bool draws_plan = !options.query.empty();
    reject_ignored(!draws_plan && !options.file.query.enumerate, operation, "enumerate",
                   "without `query`");
    reject_ignored(!draws_plan && options.file.query.arithmetic != Arithmetic::automatic, operation,
                   "arithmetic", "without `query`");
    reject_ignored(draws_plan && options.max_nodes, operation, "max_nodes", "with `query`");
    const std::vector<Input> models = list_inputs(inputs);
    const FileOptions file = resolve_file_options(operation, options.file, models, context);
    make_output_validator(models, file).check_extension(options.output, {"svg", "png", "pdf", "-"});
    if (!draws_plan && models.size() != 1)
      throw InputError("expected one file to draw, or `query`, but got " +
                       std::to_string(models.size()) + " files");

    QueryPlan plan;
    if (draws_plan) {
      Substitution numbers;
      const NamedObjects objects = load_operands(inputs, file, numbers);
      static_cast<void>(query_objects(options.query, objects, file.query, &plan, numbers));
    }
    const std::string dot =
        draws_plan
            ? to_dot(plan)
            : draw_input(models[0], file, options.max_nodes.value_or(default_drawn_node_count));
    const std::string extension = get_extension(options.output);
    std::string image = plotting::render_graph(dot, extension.empty() ? "svg" : extension);
    if (!options.output.empty()) write_file(options.output, image);
    return {std::move(image), options.output};
  });
}

}  // namespace tractate::api
