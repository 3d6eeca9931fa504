// Drives a GemmUniversalAdapter.
#pragma once

#include "reference.hpp"
#include "wrappers.hpp"

namespace forksync {

inline void require(cutlass::Status status, char const* what) {
  if (status != cutlass::Status::kSuccess)
    throw std::runtime_error(std::string(what) + ": " + cutlass::cutlassGetStatusString(status));
}

template <class Gemm>
void measure_adapter(Trial& trial, typename Gemm::Arguments const& arguments) {
  Gemm gemm;
  require(gemm.can_implement(arguments), "can_implement");
  char* const workspace = trial.input(std::vector<char>(Gemm::get_workspace_size(arguments)));
  require(gemm.initialize(arguments, workspace, stream()), "initialize");
  trial.measure([&] { require(gemm.run(stream()), "run"); });
}

// Fills `values` with random numbers that `format` holds exactly, and puts them on the device as 16-bit `Element`s.
template <class Element>
Element const* narrow_input(Trial& trial, Format format, std::size_t count, std::vector<float>& values) {
  values = trial.random.reals(count);
  return reinterpret_cast<Element const*>(trial.input(narrow(format, values)));
}

// Checks a GEMM of 16-bit inputs and float outputs, laid out as GemmProblem says, with a linear epilogue.
template <class Gemm>
void check_adapter(Trial& trial, GemmProblem problem, Format format) {
  std::vector<float> a, b, c = trial.random.reals(problem.m * problem.n);
  auto d = trial.output<float>(c.size());
  auto const rows_of = [](std::int64_t length) { return cute::make_stride(length, cute::_1{}, std::int64_t{0}); };
  typename Gemm::Arguments const arguments{
      cutlass::gemm::GemmUniversalMode::kGemm,
      {problem.m, problem.n, problem.k, 1},
      {narrow_input<typename Gemm::ElementA>(trial, format, problem.m * problem.k, a), rows_of(problem.k),
       narrow_input<typename Gemm::ElementB>(trial, format, problem.n * problem.k, b), rows_of(problem.k)},
      {{problem.alpha, problem.beta}, trial.input(c), rows_of(problem.n), d.data, rows_of(problem.n)}};
  measure_adapter<Gemm>(trial, arguments);
  trial.expect("D", d, problem.solve(a.data(), b.data(), c.data()), problem.tolerance());
}

}  // namespace forksync
