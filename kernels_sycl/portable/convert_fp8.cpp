// Conversions between float and both fp8 formats: every code one way, edge values the other.
#include <forksync/conversion.hpp>

using namespace forksync;

int main() {
  return run([](Trial& trial) {
    Conversion<cutlass::float_e4m3_t, std::uint8_t> const e4m3(trial, "e4m3", kE4m3);
    Conversion<cutlass::float_e5m2_t, std::uint8_t> const e5m2(trial, "e5m2", kE5m2);
    trial.measure([&] { e4m3.launch(), e5m2.launch(); });
    e4m3.check();
    e5m2.check();
  });
}
