// Packing and unpacking of 4-bit and 2-bit integers in CUTLASS's and CuTe's arrays.
#include <forksync/wrappers.hpp>

#include <cutlass/array.h>
#include <cutlass/numeric_types.h>

#include <cute/container/array_subbyte.hpp>

using namespace forksync;

struct Repack {
  std::uint32_t const* in;
  int* unpacked;
  std::uint32_t *nibbles_reversed, *pairs_reversed;

  FORKSYNC_DEVICE void operator()(char*) const {
    int const item = global_x();
    std::uint32_t const word = in[item];

    cutlass::Array<cutlass::int4b_t, 8> nibbles, reversed;
    *nibbles.raw_data() = word;
    *reversed.raw_data() = ~word;
    for (int i = 0; i < 8; ++i) {
      cutlass::int4b_t const value = nibbles[i];
      unpacked[item * 8 + i] = static_cast<int>(value);
      reversed[7 - i] = value;
    }
    nibbles_reversed[item] = *reversed.raw_data();

    cute::array_subbyte<cutlass::uint2b_t, 16> pairs{};
    for (int i = 0; i < 16; ++i) pairs[15 - i] = cutlass::uint2b_t(word >> 2 * i & 3);
    std::uint32_t packed = 0;
    for (int i = 0; i < 4; ++i) packed |= std::uint32_t(reinterpret_cast<unsigned char const*>(&pairs)[i]) << 8 * i;
    pairs_reversed[item] = packed;
  }
};

std::uint32_t reverse_fields(std::uint32_t word, int bits) {
  std::uint32_t reversed = 0;
  for (int done = 0; done < 32; done += bits, word >>= bits) reversed = reversed << bits | (word & ((1u << bits) - 1));
  return reversed;
}

int main() {
  return run([](Trial& trial) {
    auto const in = trial.random.words(256 * 64);
    auto unpacked = trial.output<int>(8 * in.size());
    auto nibbles = trial.output<std::uint32_t>(in.size()), pairs = trial.output<std::uint32_t>(in.size());
    Repack const kernel{trial.input(in), unpacked.data, nibbles.data, pairs.data};
    trial.measure([&] { launch(kernel, {256}, {64}); });

    std::vector<int> values;
    std::vector<std::uint32_t> by_four, by_two;
    for (auto word : in) {
      for (int i = 0; i < 8; ++i) values.push_back(static_cast<int>((word >> 4 * i & 15) ^ 8) - 8);
      by_four.push_back(reverse_fields(word, 4));
      by_two.push_back(reverse_fields(word, 2));
    }
    trial.expect("reading int4", unpacked, values);
    trial.expect("writing int4", nibbles, by_four);
    trial.expect("writing uint2", pairs, by_two);
  });
}
