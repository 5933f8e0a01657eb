// The error bounds of EnclosedArray, against Boost's fractions.

#include <tractate/algebra/dense/enclosed_array.hpp>

#include <boost/multiprecision/cpp_int.hpp>

#include <tractate/base/random.hpp>

#include "support/catch.hpp"
#include "support/samples.hpp"

namespace tractate::test {
namespace {

using dense::EnclosedArray;
using ExactValue = boost::multiprecision::cpp_rational;

constexpr std::size_t array_order = 7;

/// A square matrix, with the exact values that it must enclose.
struct TrackedArray {
  EnclosedArray array;
  std::vector<ExactValue> exact = std::vector<ExactValue>(array_order * array_order);
};

/// Returns floats that span `exponent_range` binary orders of magnitude, a tenth of them zero.
TrackedArray make_tracked_array(Rng& rng, bool is_signed, std::uint32_t exponent_range,
                                bool is_double_double) {
  TrackedArray tracked;
  std::vector<float> values;
  for (ExactValue& exact : tracked.exact) {
    const double sign = rng.below(10) == 0 ? 0 : is_signed && rng.below(2) == 0 ? -1 : 1;
    const int exponent = static_cast<int>(rng.below(exponent_range) - exponent_range / 2);
    exact = ExactValue(double{
        values.emplace_back(static_cast<float>(sign * std::ldexp(rng.uniform(), exponent)))});
  }
  tracked.array = EnclosedArray::from_floats({values.data(), 1, values.size()}, std::array{0U}, 1,
                                             is_double_double);
  return tracked;
}

/// Returns A B, Bᵀ A or the Hadamard product, by `operation`.
TrackedArray multiply_tracked(const TrackedArray& a, const TrackedArray& b,
                              std::uint32_t operation) {
  constexpr std::size_t n = array_order;
  std::vector<dense::RowProducts::Term> diagonal;
  for (std::uint32_t i = 0; i < n; ++i) diagonal.push_back({i, i, i});
  TrackedArray result{operation == 0 ? multiply(a.array, b.array, dense::ModeProduct{n, n, n, 1})
                      : operation == 1
                          ? multiply(a.array, b.array, dense::ModeProduct{1, n, n, n})
                          : multiply(a.array, b.array, dense::RowProducts{diagonal, n, n})};
  for (std::size_t index = 0; index < n * n; ++index) {
    const std::size_t i = index / n;
    const std::size_t j = index % n;
    if (operation == 2) result.exact[index] = a.exact[index] * b.exact[index];
    for (std::size_t k = 0; k < n && operation != 2; ++k) {
      result.exact[index] += operation == 0 ? a.exact[i * n + k] * b.exact[k * n + j]
                                            : b.exact[k * n + i] * a.exact[k * n + j];
    }
  }
  return result;
}

bool encloses_exact_values(const TrackedArray& tracked) {
  const EnclosedArray& array = tracked.array;
  const ExactValue power(boost::multiprecision::cpp_int(1) << std::abs(array.exponent));
  return std::ranges::all_of(std::views::iota(0UZ, array.size()), [&](std::size_t i) {
    const ExactValue value = array.exponent < 0 ? ExactValue(tracked.exact[i] * power)
                                                : ExactValue(tracked.exact[i] / power);
    const ExactValue error =
        value - ExactValue(array.high[i]) - ExactValue(array.low.empty() ? 0 : array.low[i]);
    return abs(error) <= ExactValue(array.relative_error) * ExactValue(std::abs(array.high[i])) +
                             ExactValue(array.absolute_error) +
                             ExactValue(array.radius.empty() ? 0 : array.radius[i]);
  });
}

}  // namespace

TEST_CASE("an enclosed array contains the exact result of any chain of products") {
  const int seed = GENERATE(range(0, 24));
  CAPTURE(seed);
  const bool is_signed = seed % 2 == 1;
  const bool is_double_double = seed / 2 % 2 == 1;
  const std::uint32_t exponent_range = std::array{1U, 40U, 250U}[seed % 3];
  for_each_instruction_set([&] {
    Rng rng(seed);
    const auto make_array = [&] {
      return make_tracked_array(rng, is_signed, exponent_range, is_double_double);
    };
    TrackedArray tracked = make_array();
    for (int step = 0; step < 4; ++step) {
      const TrackedArray other = step % 2 == 0 ? make_array() : tracked;
      const std::uint32_t operation = rng.below(3);
      tracked = rng.below(2) == 0 ? multiply_tracked(tracked, other, operation)
                                  : multiply_tracked(other, tracked, operation);
      CHECK(encloses_exact_values(tracked));
    }
    TrackedArray appended = make_array();
    tracked.array = dense::concatenate({tracked.array, appended.array});
    tracked.exact.append_range(appended.exact);
    CHECK(encloses_exact_values(tracked));
    if (!is_signed) {
      CHECK(tracked.array.radius.empty());
      CHECK(tracked.array.relative_error < (is_double_double ? 0x1p-92 : 0x1p-46));
    }
  });
}

}  // namespace tractate::test
