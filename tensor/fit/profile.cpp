#include <tractate/tensor/fit/profile.hpp>

#include <algorithm>

#include <fmt/format.h>

#include <tractate/base/error.hpp>
#include <tractate/tensor/model/file.hpp>

namespace tractate::tensor {
namespace {

constexpr double max_data_magnitude = 1e30;

/// Returns the requested family if it suits the variable, and otherwise the default for its type.
Family choose_family(const StateSpace& space, const Settings& settings) {
  const Family table_family = settings.is_monotone() ? Family::categorical : Family::embedding;
  const Family default_family = space.is_real() ? Family::gaussian : table_family;
  const Family family = settings.input.value_or(default_family);
  const bool is_suitable =
      Input{family}.is_real() == space.is_real() && (family != Family::binomial || !space.labels);
  return is_suitable ? family : default_family;
}

/// Returns a spline whose knots extend a quarter of the data's range beyond each end, for new data.
Input make_spline_input(const ColumnProfile& column, std::uint32_t interval_count) {
  const double range =
      column.max_value > column.min_value ? column.max_value - column.min_value : 1;
  const double midpoint =
      column.max_value >= column.min_value ? (column.min_value + column.max_value) / 2 : 0;
  return {Family::spline, interval_count, midpoint - 0.75 * range, 1.5 * range / interval_count};
}

/// Sets the median and the spread of `column` from about 500 of its values.
void estimate_spread(const EncodedTable& data, Variable v, ColumnProfile& column) {
  std::vector<double> values;
  const std::size_t step = column.count / 500 + 1;
  for (std::size_t row = 0; row < data.rows(); row += step) {
    if (const double x = data.at(row, v); !std::isnan(x)) values.push_back(x);
  }
  std::ranges::sort(values);
  double spread = 0;
  if (!values.empty()) {
    column.median = values[values.size() / 2];
    const std::size_t tenth = values.size() / 10;
    // This is twice the deviation of a normal distribution with the same interdecile range, so the
    // minimum differs from the deviation only if there are outliers.
    spread = std::min(column.deviation, (values[values.size() - 1 - tenth] - values[tenth]) / 1.28);
  }
  column.spread = std::max(spread > 0             ? spread
                           : column.deviation > 0 ? column.deviation
                                                  : 1,
                           column.resolution());
}

}  // namespace

std::vector<ColumnProfile> profile_columns(const EncodedTable& data, const NameTable& names) {
  std::vector<ColumnProfile> profiles(data.variables());
  std::vector<double> sums(profiles.size());
  std::vector<double> origins(profiles.size());  // The sums are centered on the first value.
  for (std::size_t row = 0; row < data.rows(); ++row) {
    for (Variable v = 0; v < profiles.size(); ++v) {
      const double x = data.at(row, v);
      if (std::isnan(x)) continue;
      ColumnProfile& profile = profiles[v];
      if (profile.count++ == 0) origins[v] = x;
      profile.min_value = std::min(profile.min_value, x);
      profile.max_value = std::max(profile.max_value, x);
      sums[v] += x - origins[v];
      profile.deviation += (x - origins[v]) * (x - origins[v]);
      if (std::abs(x) > max_data_magnitude)
        data.fail_outside_domain(row, v, names[v], "[-1e30, 1e30]");
    }
  }
  for (Variable v = 0; v < profiles.size(); ++v) {
    ColumnProfile& profile = profiles[v];
    const double count = std::max(1.0, static_cast<double>(profile.count));
    const double shift = sums[v] / count;
    profile.deviation = std::sqrt(std::max(0.0, profile.deviation / count - shift * shift));
    profile.median = origins[v];
    estimate_spread(data, v, profile);
  }
  return profiles;
}

Signature choose_inputs(const Schema& schema, std::vector<ColumnProfile> profiles,
                        const EncodedTable* validation, const Settings& settings) {
  const auto widen = [](ColumnProfile& profile, const ColumnProfile& other) {
    profile.min_value = std::min(profile.min_value, other.min_value);
    profile.max_value = std::max(profile.max_value, other.max_value);
  };
  if (validation != nullptr) {
    for (Variable v = 0; const ColumnProfile& other : profile_columns(*validation, schema.names))
      widen(profiles[v++], other);
  }
  ColumnProfile all_pixels;
  for (const ColumnProfile& column : profiles) widen(all_pixels, column);
  if (all_pixels.max_value >= 128) all_pixels.max_value = std::max(all_pixels.max_value, 255.0);

  Signature signature{schema.names, {}, settings.shape.value()};
  for (Variable v = 0; v < schema.size(); ++v) {
    const StateSpace& space = schema.spaces[v];
    const ColumnProfile& column = profiles[v];
    Input input{choose_family(space, settings)};
    if (!input.is_real()) input.size = space.state_count;
    if (input.family == Family::spline)
      input = make_spline_input(signature.shape.empty() ? column : all_pixels,
                                settings.intervals.value_or(32));
    if (input.is_real() && (column.spread < 1e-12 || column.max_value - column.min_value > 1e15 ||
                            column.spread > 1e15)) {
      throw InputError(fmt::format(
          "{} ranges from {:g} to {:g}, but a real variable must vary by 1e-12 to 1e15; "
          "change its unit",
          quote(schema.name(v)), column.min_value, column.max_value));
    }
    if (!is_valid_utf8(schema.name(v)) || (space.labels && !is_valid_utf8(space.labels->str())))
      throw InputError(fmt::format("the name or a value of the column {} is not UTF-8 text",
                                   quote(schema.name(v))));
    signature.inputs.push_back(input);
    if (space.labels) signature.labels.emplace(v, space.labels);
  }
  return signature;
}

}  // namespace tractate::tensor
