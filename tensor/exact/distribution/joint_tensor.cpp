#include <tractate/tensor/exact/distribution/joint_tensor.hpp>

#include <tractate/algebra/dense/kernels.hpp>

namespace tractate::tensor {
namespace {

/// A tensor is rescaled once its largest entry is beyond 2 to this power, or below its reciprocal.
constexpr int max_unscaled_exponent = 64;

/// Sets the exponent of `tensor` without changing its values, except by underflow.
void shift_to_exponent(JointTensor& tensor, std::int64_t exponent) {
  const auto shift =
      static_cast<int>(std::clamp<std::int64_t>(tensor.exponent - exponent, -2000, 2000));
  tensor.exponent = exponent;
  if (shift == 0) return;
  // One factor could overflow if the entries are subnormal.
  const double first = std::ldexp(1.0, shift / 2);
  const double second = std::ldexp(1.0, shift - shift / 2);
  for (double& entry : tensor.real) entry = entry * first * second;
  for (double& entry : tensor.imaginary) entry = entry * first * second;
}

double find_max_magnitude(const std::vector<double>& entries) {
  const double* data = entries.data();
  const std::size_t count = entries.size();
  double maximum = 0;
#pragma omp simd reduction(max : maximum)
  for (std::size_t i = 0; i < count; ++i)
    maximum = std::abs(data[i]) > maximum ? std::abs(data[i]) : maximum;
  return maximum;
}

}  // namespace

JointTensor JointTensor::from_logs(std::vector<double> logs) {
  double max_log = -0x1p57;
  for (const double value : logs) max_log = std::max(max_log, value);
  const double max_log2 = std::floor(max_log / std::numbers::ln2);
  const double remainder = std::clamp(max_log - max_log2 * std::numbers::ln2, 0.0, 1.0);
  for (double& value : logs) value = std::exp(value - max_log + remainder);
  return {std::move(logs), {}, static_cast<std::int64_t>(max_log2)};
}

JointTensor JointTensor::from_wide_floats(std::span<const WideFloat> values) {
  JointTensor tensor{scale_to_doubles(values), {}, WideFloat::min_exponent};
  for (const WideFloat& value : values)
    tensor.exponent = std::max(tensor.exponent, value.exponent());
  return tensor;
}

void JointTensor::rescale() {
  const double maximum = std::max(find_max_magnitude(real), find_max_magnitude(imaginary));
  if (maximum == 0 || exponent < WideFloat::min_exponent) {
    exponent = WideFloat::min_exponent;
  } else if (const int shift = std::ilogb(maximum); std::abs(shift) > max_unscaled_exponent) {
    shift_to_exponent(*this, exponent + shift);
  }
}

void add_tensor(JointTensor& total, JointTensor term) {
  if (total.real.empty() || total.exponent < term.exponent) std::swap(total, term);
  if (term.real.empty()) return;
  shift_to_exponent(term, total.exponent);
  dense::add_scaled(total.real.data(), 1, term.real.data(), term.size());
  if (!term.imaginary.empty()) {
    total.imaginary.resize(total.size());
    dense::add_scaled(total.imaginary.data(), 1, term.imaginary.data(), term.size());
  }
  total.rescale();
}

WideFloat sum_products(const JointTensor& a, const JointTensor& b) {
  const bool are_complex = !a.imaginary.empty() && !b.imaginary.empty();
  return WideFloat(
      dense::dot(a.real, b.real) - (are_complex ? dense::dot(a.imaginary, b.imaginary) : 0),
      a.exponent + b.exponent);
}

JointTensor IndexedProduct::multiply(const JointTensor& first, const JointTensor& second) const {
  const std::size_t size = indices[0].size();
  return apply_bilinear(first, second, size, [&](double* out, const double* a, const double* b) {
    for (std::size_t n = 0; n < size; ++n) out[n] += a[indices[0][n]] * b[indices[1][n]];
  });
}

JointTensor IndexedProduct::compute_adjoint(std::size_t side, const JointTensor& adjoint,
                                            const JointTensor& other) const {
  return apply_bilinear(adjoint, other, operand_sizes[side],
                        [&](double* out, const double* a, const double* b) {
                          for (std::size_t n = 0; n < adjoint.size(); ++n)
                            out[indices[side][n]] += a[n] * b[indices[1 - side][n]];
                        });
}

JointTensor UnitRange::load_weights(std::span<const std::uint32_t> rows) const {
  const Block& block = get_block();
  JointTensor matrix{std::vector<double>(rows.size() * count),
                     std::vector<double>(block.complex ? rows.size() * count : 0)};
  const double imaginary_sign = mode->is_conjugate ? -1 : 1;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const float* weights = mode->network->row(block, rows[i]);
    if (!block.complex) std::copy_n(weights + first, count, &matrix.real[i * count]);
    for (std::size_t k = 0; block.complex && k < count; ++k) {
      matrix.real[i * count + k] = weights[2 * (first + k)];
      matrix.imaginary[i * count + k] = imaginary_sign * weights[2 * (first + k) + 1];
    }
  }
  return matrix;
}

}  // namespace tractate::tensor
