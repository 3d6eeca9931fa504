// Host references in plain double arithmetic. They include nothing from the library under test.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

namespace forksync {

// A binary floating-point format, described by its fields.
struct Format {
  int exponent_bits, mantissa_bits;
  bool has_infinity;  // without it, only the all-ones pattern is NaN
  bool saturates;     // overflow gives the largest finite value

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  std::uint32_t sign_bit() const { return 1u << (exponent_bits + mantissa_bits); }
  std::uint32_t largest() const { return has_infinity ? sign_bit() - (1u << mantissa_bits) - 1 : sign_bit() - 2; }

  double decode(std::uint32_t code) const {
    std::uint32_t const magnitude = code & (sign_bit() - 1);
    double const sign = code & sign_bit() ? -1 : 1;
    if (magnitude > largest()) return has_infinity && magnitude == largest() + 1 ? sign * HUGE_VAL : std::nan("");
    int const exponent = magnitude >> mantissa_bits;
    double const mantissa = (magnitude & ((1u << mantissa_bits) - 1)) + (exponent ? 1u << mantissa_bits : 0);
    return sign * std::ldexp(mantissa, std::max(exponent, 1) - bias() - mantissa_bits);
  }

  // The code of the nearest value, ties to even.
  std::uint32_t encode(double value) const {
    if (std::isnan(value)) return nan();
    std::uint32_t const sign = std::signbit(value) ? sign_bit() : 0;
    std::uint32_t const overflow = saturates ? largest() : largest() + 1;
    if (std::isinf(value)) return sign | overflow;
    int const exponent = value == 0 ? 1 - bias() : std::max(std::ilogb(value), 1 - bias());
    double const steps = std::nearbyint(std::ldexp(std::fabs(value), mantissa_bits - exponent));
    double const magnitude = std::ldexp(exponent + bias() - 1, mantissa_bits) + steps;
    return sign | (magnitude > largest() ? overflow : static_cast<std::uint32_t>(magnitude));
  }

  // Devices differ in which NaN they produce, so all are compared as this one.
  std::uint32_t nan() const { return sign_bit() - 1; }
};

constexpr Format kHalf{5, 10, true, false};
constexpr Format kBfloat16{8, 7, true, false};
constexpr Format kTfloat32{8, 10, true, false};
constexpr Format kE4m3{4, 3, false, true};
constexpr Format kE5m2{5, 2, true, true};

// Rounds `values` in place to a 16-bit format, and returns their codes.
inline std::vector<std::uint16_t> narrow(Format format, std::vector<float>& values) {
  std::vector<std::uint16_t> codes;
  for (float& value : values) {
    codes.push_back(static_cast<std::uint16_t>(format.encode(value)));
    value = static_cast<float>(format.decode(codes.back()));
  }
  return codes;
}

// D = alpha A Bᵀ + beta C, where A is m by k, B is n by k, C and D are m by n, and all are row-major.
struct GemmProblem {
  int m, n, k;
  float alpha = 1, beta = 0;

  std::vector<double> solve(float const* a, float const* b, float const* c = nullptr) const {
    std::vector<double> d(static_cast<std::size_t>(m) * n);
    for (int i = 0; i < m; ++i)
      for (int j = 0; j < n; ++j) {
        double sum = 0;
        for (int l = 0; l < k; ++l) sum += static_cast<double>(a[i * k + l]) * b[j * k + l];
        d[i * n + j] = alpha * sum + (c ? static_cast<double>(beta) * c[i * n + j] : 0);
      }
    return d;
  }

  // For inputs in [-1, 1] summed in float: k truncations of partial sums as large as sqrt(k).
  double tolerance() const { return std::ldexp(std::fabs(alpha) * k * std::sqrt(k) + 4 * std::fabs(beta), -23); }
};

}  // namespace forksync
