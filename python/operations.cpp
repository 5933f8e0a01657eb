// The operations of api/. Each takes its inputs and a dict of options, which are set through the
// operation's OptionTable, so no option is declared here.

#include <tractate/api/file_options.hpp>
#include <tractate/api/operation.hpp>

#include "request.hpp"
#include "results.hpp"

namespace tractate::python {
namespace {

/// Adds to `tables` the descriptions of the options in `table`, and of those of a Context that
/// `operation` uses. It omits `threads`, which affects the whole process and so is `set_threads`.
void describe_options(nb::dict& tables, const api::Operation& operation, const OptionTable& table) {
  nb::list descriptions;
  for (const Option& option : table) descriptions.append(to_python(option));
  api::Context context;
  for (const Option& option : OptionTable(context)) {
    if (option.name == "threads") continue;
    if (option.name == "device" ? operation.supports_gpu : operation.uses_option(option.name))
      descriptions.append(to_python(option));
  }
  tables[decode_text(operation.name)] = descriptions;
}

template <class... Options>
nb::dict describe_operations() {
  nb::dict tables;
  const auto describe = [&](auto options) {
    describe_options(tables, options.operation, OptionTable(options));
  };
  (describe(Options()), ...);
  return tables;
}

/// The options of reading a model. The command line has no such operation, since every command
/// reads its own inputs.
struct LoadOptions {
  static constexpr api::Operation operation{
      .name = "load", .supports_gpu = true, .uses_timeout = false};

  FileOptions file{};

  void declare(OptionTable& table) { api::declare_file_options(table, file); }
};

Object load_file(const api::Input& input, const LoadOptions& options, const api::Context& context) {
  return api::run_operation(options, context, [&] {
    return input.load_object(
        api::resolve_file_options(LoadOptions::operation, options.file, {input}, context));
  });
}

/// `callback` is None, or takes an Epoch and returns whether to stop.
nb::object train_model(nb::handle data, nb::handle callback, const nb::dict& keywords) {
  Request<api::TrainOptions> request(keywords);
  if (!callback.is_none()) {
    request.options.should_stop = [callback](const learning::TrainingState& state) {
      bool should_stop = false;
      run_callback([&] { should_stop = static_cast<bool>(nb::bool_(callback(to_python(state)))); });
      return should_stop;
    };
  }
  return to_python(request.run(api::train_model, to_input(data)));
}

api::Input get_prepared_model(ModelHandle& model, const Table& data) {
  return api::Input::from_model(run_without_gil([&] { return get_distribution_for(model, data); }));
}

/// Returns an array with a row for each row of `data` and a column for each state of each discrete
/// variable, and the number of states of each variable, which is 0 for a real one.
nb::tuple compute_conditionals(ModelHandle& model, const std::shared_ptr<Table>& data) {
  api::RowsResult result = Request<api::ConditionalsOptions>(nb::dict())
                               .run(api::compute_conditionals, get_prepared_model(model, *data),
                                    api::Input::from_table(data));
  nb::list state_counts;
  for (const StateSpace& space : result.schema.spaces) state_counts.append(space.state_count);
  const std::size_t column_count =
      result.values.size() / std::max<std::size_t>(result.row_count, 1);
  return nb::make_tuple(to_array(std::move(result.values), {result.row_count, column_count}),
                        state_counts);
}

}  // namespace

void bind_operations(nb::module_& core) {
  using namespace api;
  using Keywords = const nb::dict&;
  const auto nullable = nb::arg().none();

  core.def(
      "describe_options",
      describe_operations<ArgmaxOptions, CheckOptions, CompileOptions, DataOptions, DftOptions,
                          EvalOptions, LoadOptions, RankOptions, ReproduceOptions, RunQueryOptions,
                          SearchOptions, SeparateOptions, TrainOptions, VerifyOptions>);
  core.def("load", [](nb::handle path, Keywords keywords) {
    return make_handle(Request<LoadOptions>(keywords).run(load_file, to_input(path)));
  });
  core.def("train", python::train_model, nb::arg(), nullable, nb::arg());
  core.def("conditionals", python::compute_conditionals);
  core.def("evaluate",
           [](ModelHandle& model, const std::shared_ptr<Table>& data, Keywords keywords) {
             return to_python(Request<EvalOptions>(keywords).run(
                 evaluate_likelihood, get_prepared_model(model, *data), Input::from_table(data)));
           });
  core.def(
      "check",
      [](nb::handle model, nb::handle other, Keywords keywords) {
        return to_python(Request<CheckOptions>(keywords).run(check_properties, to_input(model),
                                                             to_input(other)));
      },
      nb::arg(), nullable, nb::arg());
  core.def("compile", [](nb::handle formula, Keywords keywords) {
    const CompileResult result =
        Request<CompileOptions>(keywords).run(compile_formula, to_input(formula));
    if (result.equivalence && !result.equivalence->holds())
      throw Refusal("`check` did not prove the circuit equivalent to the formula: " +
                        result.equivalence->reason,
                    result.equivalence->witness);
    return make_handle(result.circuit);
  });
  core.def("compress", [](nb::handle model, nb::handle data) {
    const std::string bytes = Request<CompressOptions>(nb::dict())
                                  .run(compress_table, to_input(model), to_input(data))
                                  .bytes;
    return nb::bytes(bytes.data(), bytes.size());
  });
  core.def("decompress", [](nb::handle model, nb::handle compressed) {
    return std::make_shared<Table>(Request<DecompressOptions>(nb::dict())
                                       .run(decompress_table, to_input(model), to_input(compressed))
                                       .table);
  });
  core.def("rank", [](nb::handle matrix, Keywords keywords) {
    return to_python(Request<RankOptions>(keywords).run(compute_rank_bounds, to_input(matrix)));
  });
  core.def("separate", [](nb::handle function, Keywords keywords) {
    return to_python(Request<SeparateOptions>(keywords).run(separate_classes, to_input(function)));
  });
  core.def("search", [](Keywords keywords) {
    return to_python(Request<SearchOptions>(keywords).run(search_separation));
  });
  core.def(
      "verify",
      [](nb::handle certificate, nb::handle subject, Keywords keywords) {
        return to_python(Request<VerifyOptions>(keywords).run(
            check_certificate, to_input(certificate), to_input(subject)));
      },
      nb::arg(), nullable, nb::arg());
  core.def(
      "argmax",
      [](nb::handle weights, nb::handle label_sets, Keywords keywords) {
        return to_python(Request<ArgmaxOptions>(keywords).run(decide_argmax, to_input(weights),
                                                              to_input(label_sets)));
      },
      nb::arg(), nullable, nb::arg());
  core.def(
      "run_dft",
      [](nb::handle label_sets, Keywords keywords) {
        return to_python(Request<DftOptions>(keywords).run(api::run_dft, to_input(label_sets)));
      },
      nullable, nb::arg());
  core.def("make_dft_matrix", [](Keywords keywords) {
    DftResult result = Request<DftOptions>(keywords).run(build_dft_layer, Input());
    return to_array(std::move(result.weights), {result.label_count, result.feature_count});
  });
  core.def("reproduce", [](const std::vector<std::string>& names, Keywords keywords) {
    return to_python(Request<ReproduceOptions>(keywords).run(reproduce_experiments, names));
  });
  core.def("list_experiments", [] {
    nb::list experiments;
    for (const experiments::Experiment& experiment : experiments::list_experiments())
      experiments.append(to_python(experiment));
    return experiments;
  });
  core.def("fetch", [](const std::string& name, Keywords keywords) {
    return Request<DataOptions>(keywords).run(fetch_data_set, name).files;
  });
  core.def("list_data_sets", [](Keywords keywords) {
    return to_python(Request<DataOptions>(keywords).run(list_data_sets));
  });
}

}  // namespace tractate::python
