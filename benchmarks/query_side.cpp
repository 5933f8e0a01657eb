// Times one query on one thread, for layered_queries.py.
//
//   query-side EXPRESSION DIGITS MAX_RUN_COUNT BUDGET_SECONDS P [Q]
//
// Each run loads the models again, untimed, so that it finds no cached result. The program prints
// the seconds of the fastest run, and then each decimal of the answer.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <tractate/algebra/decimal.hpp>
#include <tractate/base/parallel.hpp>
#include <tractate/language/files.hpp>

using namespace tractate;

namespace {

/// Returns the decimals of `answer`, which must be a number or one number for each variable.
std::vector<std::string> format_decimals(const Answer& answer, int digits) {
  if (const auto* number = std::get_if<Number>(&answer.value))
    return {describe(*number, digits).decimal.value()};
  std::vector<std::string> decimals;
  for (const auto& [name, number] : std::get<NamedNumbers>(answer.value).entries)
    decimals.push_back(describe(number, digits).decimal.value());
  return decimals;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 6 && argc != 7)
    throw std::runtime_error(
        "usage: query-side EXPRESSION DIGITS MAX_RUN_COUNT BUDGET_SECONDS P [Q]");
  const int digits = std::stoi(argv[2]);
  const int max_run_count = std::stoi(argv[3]);
  const double budget_seconds = std::stod(argv[4]);
  set_thread_count(1);
  double min_seconds = HUGE_VAL;
  double total_seconds = 0;
  std::vector<std::string> decimals;
  for (int run = 0; run < max_run_count && total_seconds < budget_seconds; ++run) {
    NamedObjects models{{"p", load_object(argv[5])}};
    if (argc == 7) models.emplace_back("q", load_object(argv[6]));
    const Stopwatch stopwatch;
    decimals = format_decimals(query_objects(argv[1], models), digits);
    const double seconds = stopwatch.elapsed_seconds();
    min_seconds = std::min(min_seconds, seconds);
    total_seconds += seconds;
  }
  fmt::print("{}\n{}\n", min_seconds, fmt::join(decimals, "\n"));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
