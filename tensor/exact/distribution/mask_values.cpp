#include <tractate/tensor/exact/distribution/mask_values.hpp>

#include <ranges>

namespace tractate::tensor {
namespace {

using MaskKey = std::pair<std::string_view, VariableCopy>;

MaskKey get_mask_key(const Mask& mask) { return {mask.variable, mask.copy}; }

Mask multiply_masks(const Mask& a, const Mask& b) {
  Mask product{a.variable, a.copy};
  for (std::size_t i = 0; i < a.values.size(); ++i) {
    if (a.intervals.empty()) product.values.push_back(a.values[i] * b.values[i]);
    for (const auto [value, interval] : std::views::zip(b.values, b.intervals)) {
      Interval common = intersect(a.intervals[i], interval);
      if (common.is_empty()) continue;
      product.values.push_back(a.values[i] * value);
      product.intervals.push_back(std::move(common));
    }
  }
  return product.values.empty() ? Mask{a.variable, a.copy, {0}, {Interval()}} : product;
}

}  // namespace

std::vector<Mask> merge_masks(std::span<const Mask> masks) {
  std::map<MaskKey, Mask> merged;
  for (const Mask& mask : masks) {
    const auto [entry, is_new] = merged.try_emplace(get_mask_key(mask), mask);
    if (!is_new) entry->second = multiply_masks(entry->second, mask);
  }
  return {std::from_range, merged | std::views::values};
}

const Mask* find_merged_mask(std::span<const Mask> merged_masks, std::string_view variable,
                             VariableCopy copy) {
  const auto matches =
      std::ranges::equal_range(merged_masks, MaskKey(variable, copy), {}, get_mask_key);
  return matches.empty() ? nullptr : &matches.front();
}

WideFloat to_wide_float(const Rational& value) {
  return value.is_one() ? WideFloat(1) : Ball(value, 64).approximate();
}

WideFloat approximate_mask(const Mask& mask, const Rational& x) {
  if (mask.intervals.empty()) return to_wide_float(mask.values.at(x.to_long().value()));
  for (const auto [value, interval] : std::views::zip(mask.values, mask.intervals)) {
    if (interval.contains(x)) return to_wide_float(value);
  }
  return {};
}

}  // namespace tractate::tensor
