// arch::global_load and arch::global_store, on which the default epilogue rests.
#include <forksync/wrappers.hpp>

#include <cutlass/arch/memory.h>

using namespace forksync;

struct GuardedCopy {
  int count;
  float const* in;
  float* out;

  FORKSYNC_DEVICE void operator()(char*) const {
    int const i = global_x();
    float value = 2;
    cutlass::arch::global_load<float, sizeof(float)>(value, in + i, i < count && i % 3 != 0);
    cutlass::arch::global_store<float, sizeof(float)>(value, out + i, i < count);
  }
};

int main() {
  return run([](Trial& trial) {
    int const count = 1000;
    auto values = trial.random.reals(count);
    auto out = trial.output<float>(count);
    GuardedCopy const kernel{count, trial.input(values), out.data};
    trial.measure([&] { launch(kernel, {groups(count, 64)}, {64}); });

    for (int i = 0; i < count; i += 3) values[i] = 2;
    trial.expect("guarded copy", out, values);
  });
}
