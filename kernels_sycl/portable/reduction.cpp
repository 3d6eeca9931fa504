// Sums, maxima and prefix sums through each shuffle and barrier wrapper.
#include <forksync/wrappers.hpp>

using namespace forksync;

constexpr int kThreads = 128, kWarps = kThreads / kWarp, kBlocks = 256;

struct Reduce {
  float const* in;
  float *prefixes, *maxima, *sums;
  int* all_above;

  FORKSYNC_DEVICE void operator()(char* local) const {
    float* const partial = reinterpret_cast<float*>(local);
    int const lane = thread_x() % kWarp;
    float const value = in[global_x()];

    float sum = value, largest = value, prefix = value;
    for (int step = 1; step < kWarp; step *= 2) {
      sum += shuffle_down(sum, kWarp / 2 / step);
      float const other = shuffle_xor(largest, step), below = shuffle_up(prefix, step);
      largest = other > largest ? other : largest;
      if (lane >= step) prefix += below;
    }
    prefixes[global_x()] = prefix;
    maxima[global_x()] = largest;

    sum = shuffle(sum, 0);
    if (lane == kWarp - 1) partial[thread_x() / kWarp] = sum;
    barrier();
    float total = 0;
    for (int warp = 0; warp < kWarps; ++warp) total += partial[warp];
    sums[global_x()] = total;
    all_above[global_x()] = barrier_and(value > -0.99f) != 0;
  }
};

int main() {
  return run([](Trial& trial) {
    auto const in = trial.random.reals(kBlocks * kThreads);
    auto prefixes = trial.output<float>(in.size()), maxima = trial.output<float>(in.size());
    auto sums = trial.output<float>(in.size());
    auto all_above = trial.output<int>(in.size());
    Reduce const kernel{trial.input(in), prefixes.data, maxima.data, sums.data, all_above.data};
    trial.measure([&] { launch_warps(kernel, {kBlocks}, {kThreads}, kWarps * sizeof(float)); });

    std::vector<double> prefix(in.size()), largest(in.size()), sum(in.size());
    std::vector<int> above(in.size());
    for (std::size_t i = 0; i < in.size(); ++i) {
      float const *warp = &in[i - i % kWarp], *block = &in[i - i % kThreads];
      for (std::size_t lane = 0; lane <= i % kWarp; ++lane) prefix[i] += warp[lane];
      for (int thread = 0; thread < kThreads; ++thread) sum[i] += block[thread];
      largest[i] = *std::max_element(warp, warp + kWarp);
      above[i] = *std::min_element(block, block + kThreads) > -0.99f;
    }
    trial.expect("prefix sums (shuffle up)", prefixes, prefix, 1e-5);
    trial.expect("maxima (shuffle xor)", maxima, largest);
    trial.expect("sums (shuffle down, broadcast, barrier)", sums, sum, 2e-5);
    trial.expect("votes (barrier and)", all_above, above);
  });
}
