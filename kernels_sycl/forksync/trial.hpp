// Runs a kernel on poisoned output, checks it, times it, and reports to forksync on standard output.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <vector>

#include "device.hpp"

namespace forksync {

// SplitMix64. The standard distributions differ between libraries, and output hashes must not.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint32_t bits() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return static_cast<std::uint32_t>((z ^ (z >> 31)) >> 32);
  }

  std::vector<std::uint32_t> words(std::size_t count) {
    std::vector<std::uint32_t> values(count);
    for (auto& value : values) value = bits();
    return values;
  }

  // Evenly spread over [-1, 1).
  std::vector<float> reals(std::size_t count) {
    std::vector<float> values(count);
    for (auto& value : values) value = static_cast<float>(bits() >> 8) / (1 << 23) - 1;
    return values;
  }

 private:
  std::uint64_t state_;
};

template <class T>
struct Output {
  T* data;
  std::size_t size;
};

class Trial {
 public:
  Random random{20250101};

  Trial() = default;
  Trial(Trial const&) = delete;
  ~Trial() {
    for (void* memory : owned_) release(memory);
  }

  // A copy of `values` on the device.
  template <class T>
  T* input(std::vector<T> const& values) {
    owned_.push_back(allocate(std::max<std::size_t>(values.size() * sizeof(T), 1)));
    if (!values.empty()) transfer(owned_.back(), values.data(), values.size() * sizeof(T));
    return static_cast<T*>(owned_.back());
  }

  // Poisoned device memory, between two guard bands that must stay poisoned.
  template <class T>
  Output<T> output(std::size_t count) {
    std::vector<unsigned char> const poison(count * sizeof(T) + 2 * kGuard, kPoison);
    outputs_.push_back({input(poison), poison.size()});
    return {reinterpret_cast<T*>(outputs_.back().data + kGuard), count};
  }

  // Times `work`, then poisons every output again and runs it once more for the checks.
  template <class Work>
  void measure(Work work) {
    milliseconds(work, 1);  // pays for just-in-time compilation
    // A sample of one short launch would measure little but the wait for it.
    int const batch = static_cast<int>(std::clamp(2.0 / milliseconds(work, 1), 1.0, 64.0));
    for (int sample = 0; sample < kSamples; ++sample) samples_.push_back(milliseconds(work, batch) / batch);
    for (auto const& whole : outputs_) {
      std::vector<unsigned char> const poison(whole.size, kPoison);
      transfer(whole.data, poison.data(), whole.size);
    }
    milliseconds(work, 1);
  }

  template <class T>
  std::vector<T> read(Output<T> output) {
    std::vector<T> values(output.size);
    transfer(values.data(), output.data, output.size * sizeof(T));
    auto const* bytes = reinterpret_cast<unsigned char const*>(values.data());
    for (std::size_t i = 0; i < output.size * sizeof(T); ++i) hash_ = (hash_ ^ bytes[i]) * 0x100000001b3;
    return values;
  }

  // Every value must lie within `tolerance` of the reference. NaN matches only NaN.
  template <class T, class Reference>
  void expect(std::string const& what, std::vector<T> const& got, std::vector<Reference> const& wanted,
              double tolerance = 0) {
    if (got.size() != wanted.size() || got.empty()) return fail(what + ": the reference has another length, or none");
    checked_ = true;
    std::size_t wrong = 0, first = 0;
    for (std::size_t i = 0; i < got.size(); ++i) {
      double const a = got[i], b = wanted[i];
      bool const same = a == b || (std::isnan(a) && std::isnan(b));
      double const error = same ? 0 : std::isfinite(a - b) ? std::fabs(a - b) : kHuge;
      error_ = std::max(error_, error);
      if (error > tolerance && wrong++ == 0) first = i;
    }
    if (wrong == 0) return;
    char text[160];
    std::snprintf(text, sizeof text, ": %zu of %zu values are wrong; [%zu] is %.10g, expected %.10g", wrong, got.size(),
                  first, static_cast<double>(got[first]), static_cast<double>(wanted[first]));
    fail(what + text);
  }

  template <class T, class Reference>
  void expect(std::string const& what, Output<T> got, std::vector<Reference> const& wanted, double tolerance = 0) {
    expect(what, read(got), wanted, tolerance);
  }

  void fail(std::string const& why) { failure_ += (failure_.empty() ? "" : ". ") + why; }

  // Prints the result and returns the exit status.
  int conclude() {
    for (auto const& whole : outputs_) {
      std::vector<unsigned char> guards(2 * kGuard);
      transfer(guards.data(), whole.data, kGuard);
      transfer(guards.data() + kGuard, whole.data + whole.size - kGuard, kGuard);
      if (guards != std::vector<unsigned char>(2 * kGuard, kPoison)) fail("the kernel wrote outside its output");
    }
    if (!checked_) fail("the kernel checked nothing");
    std::printf("\nforksync-result {\"status\": \"%s\", \"reason\": %s, \"max_error\": %.6g, \"output_hash\": \"%016llx\", "
                "\"samples_ms\": [",
                failure_.empty() ? "passed" : "failed", quoted(failure_).c_str(), error_,
                static_cast<unsigned long long>(hash_));
    for (std::size_t i = 0; i < samples_.size(); ++i) std::printf("%s%.6g", i ? ", " : "", samples_[i]);
    std::printf("]}\n");
    return failure_.empty() ? 0 : 1;
  }

  static std::string quoted(std::string const& text) {
    std::string json = "\"";
    for (unsigned char c : text) {
      if (c == '"' || c == '\\') json += '\\';
      json += c < ' ' || c > '~' ? ' ' : static_cast<char>(c);
    }
    return json + '"';
  }

 private:
  static constexpr std::size_t kGuard = 1024;
  static constexpr unsigned char kPoison = 0xfb;  // as a float, -2.6e36; not NaN, which can be a right answer
  static constexpr int kSamples = 15;
  static constexpr double kHuge = 1e308;  // JSON has no infinity

  template <class Work>
  static double milliseconds(Work& work, int repeats) {
    auto const start = std::chrono::steady_clock::now();
    for (int i = 0; i < repeats; ++i) work();
    wait();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }

  std::vector<void*> owned_;
  std::vector<Output<unsigned char>> outputs_;
  std::vector<double> samples_;
  std::uint64_t hash_ = 0xcbf29ce484222325;  // FNV-1a
  double error_ = 0;
  bool checked_ = false;
  std::string failure_;
};

// The body of a kernel's `main`.
inline int run(void (*body)(Trial&)) {
  auto const stop = [](char const* status, std::exception const& error) {
    std::printf("\nforksync-result {\"status\": \"%s\", \"reason\": %s}\n", status, Trial::quoted(error.what()).c_str());
  };
  try {
    std::printf("\nforksync-device %s\n", device_name().c_str());
    std::fflush(stdout);  // a crash must not lose this line
    Trial trial;
    body(trial);
    return trial.conclude();
  } catch (Unsupported const& error) {
    stop("skipped", error);
    return 77;
  } catch (std::exception const& error) {
    stop("failed", error);
    return 1;
  }
}

}  // namespace forksync
