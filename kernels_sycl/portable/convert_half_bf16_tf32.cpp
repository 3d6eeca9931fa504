// Conversions between float and half, bf16 and tf32: every code one way, edge values the other.
#include <forksync/conversion.hpp>

using namespace forksync;

int main() {
  return run([](Trial& trial) {
    Conversion<cutlass::half_t, std::uint16_t> const half(trial, "half", kHalf);
    Conversion<cutlass::bfloat16_t, std::uint16_t> const bf16(trial, "bf16", kBfloat16);
    Conversion<cutlass::tfloat32_t, std::uint32_t> const tf32(trial, "tf32", kTfloat32);
    trial.measure([&] { half.launch(), bf16.launch(), tf32.launch(); });
    half.check();
    bf16.check();
    tf32.check();
  });
}
