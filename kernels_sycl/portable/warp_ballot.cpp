// The ballot wrapper, which gathers one vote from each lane.
#include <forksync/wrappers.hpp>

using namespace forksync;

struct Ballot {
  std::uint32_t const* masks;
  std::uint32_t* out;

  FORKSYNC_DEVICE void operator()(char*) const {
    out[global_x()] = forksync::ballot(masks[block_x()] >> thread_x() & 1);
  }
};

int main() {
  return run([](Trial& trial) {
    auto const masks = trial.random.words(64);
    auto out = trial.output<std::uint32_t>(masks.size() * kWarp);
    Ballot const kernel{trial.input(masks), out.data};
    trial.measure([&] { launch_warps(kernel, {64}, {kWarp}); });

    std::vector<std::uint32_t> wanted;
    for (auto mask : masks) wanted.insert(wanted.end(), kWarp, mask);
    trial.expect("ballot", out, wanted);
  });
}
