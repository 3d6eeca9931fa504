// Shows whether this machine can build and run any kernel for a target. It includes nothing from the fork, so a
// failure here is the runner's.
#include <forksync/trial.hpp>

struct Increment {
  std::uint32_t const* in;
  std::uint32_t* out;
  FORKSYNC_DEVICE void operator()(char*) const { *out = *in + 1; }
};

int main() {
  return forksync::run([](forksync::Trial& trial) {
    auto out = trial.output<std::uint32_t>(1);
    forksync::launch(Increment{trial.input(std::vector<std::uint32_t>{41}), out.data}, {}, {});
    forksync::wait();
    trial.expect("41 + 1", out, std::vector<std::uint32_t>{42});
  });
}
