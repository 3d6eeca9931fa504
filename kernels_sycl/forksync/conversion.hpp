// Checks a narrow floating-point type's converters, scalar and array, in both directions.
#pragma once

#include "wrappers.hpp"

#include <cutlass/numeric_conversion.h>

#include "reference.hpp"

namespace forksync {

constexpr int kVector = 4;

// Writes the scalar converter's results to out[0, count) and the array converter's to out[count, 2 count).
template <class To, class From>
struct Convert {
  int count;
  From const* in;
  To* out;

  FORKSYNC_DEVICE void operator()(char*) const {
    int const first = global_x() * kVector;
    if (first >= count) return;
    cutlass::Array<From, kVector> source;
    for (int i = 0; i < kVector; ++i) source[i] = in[first + i];
    auto const converted = cutlass::NumericArrayConverter<To, From, kVector>{}(source);
    for (int i = 0; i < kVector; ++i) {
      out[first + i] = cutlass::NumericConverter<To, From>{}(in[first + i]);
      out[count + first + i] = converted[i];
    }
  }

  void operator()() const { launch(*this, {groups(count, 64 * kVector)}, {64}); }
};

// Zeros, subnormals, ties and their neighbours, overflow, infinities and NaN, then random values; each with both signs.
inline std::vector<float> edge_values(Format format, Random& random) {
  std::vector<float> values = {0.f, 1e-45f, 3.4028235e38f, HUGE_VALF, NAN};
  for (std::uint32_t code = 0; code <= format.largest(); ++code) {
    if (code > 300 && code + 300 < format.largest() && code % 37 != 0) continue;
    double const value = format.decode(code);
    double const step = code < format.largest() ? format.decode(code + 1) - value : value - format.decode(code - 1);
    float const tie = static_cast<float>(value + step / 2);
    values.insert(values.end(), {static_cast<float>(value), tie, std::nextafter(tie, 0.f), std::nextafter(tie, HUGE_VALF)});
  }
  for (float value : random.reals(4095)) values.push_back(std::ldexp(value, static_cast<int>(random.bits() % 41) - 20));
  for (std::size_t i = 0, positive = values.size(); i < positive; ++i) values.push_back(-values[i]);
  return values;
}

// `Bits` is an unsigned integer of Narrow's size, whose top bits hold the format's code.
template <class Narrow, class Bits>
class Conversion {
 public:
  Conversion(Trial& trial, std::string name, Format format)
      : trial_(trial), name_(name), format_(format), values_(edge_values(format, trial.random)) {
    for (std::uint32_t code = 0; code < 2 * format.sign_bit(); ++code) codes_.push_back(Bits(code << padding()));
    narrowed_ = trial.output<Bits>(2 * values_.size());
    widened_ = trial.output<float>(2 * codes_.size());
    narrow_ = {int(values_.size()), trial.input(values_), reinterpret_cast<Narrow*>(narrowed_.data)};
    widen_ = {int(codes_.size()), reinterpret_cast<Narrow const*>(trial.input(codes_)), widened_.data};
  }

  void launch() const { narrow_(), widen_(); }

  void check() const {
    std::vector<std::uint32_t> rounded;
    std::vector<double> exact;
    for (float value : values_) rounded.push_back(format_.encode(value));
    for (Bits code : codes_) exact.push_back(format_.decode(code >> padding()));
    for (int array = 0; array < 2; ++array) {
      std::string const kind = array ? " (array)" : " (scalar)";
      std::vector<std::uint32_t> got;
      for (Bits bits : trial_.read(Output<Bits>{narrowed_.data + array * values_.size(), values_.size()}))
        got.push_back(std::isnan(format_.decode(bits >> padding())) ? format_.nan() : bits >> padding());
      trial_.expect("float to " + name_ + kind, got, rounded);
      trial_.expect(name_ + " to float" + kind, Output<float>{widened_.data + array * codes_.size(), codes_.size()}, exact);
    }
  }

 private:
  int padding() const { return 8 * sizeof(Bits) - 1 - format_.exponent_bits - format_.mantissa_bits; }

  Trial& trial_;
  std::string name_;
  Format format_;
  std::vector<float> values_;
  std::vector<Bits> codes_;
  Output<Bits> narrowed_;
  Output<float> widened_;
  Convert<Narrow, float> narrow_;
  Convert<float, Narrow> widen_;
};

}  // namespace forksync
