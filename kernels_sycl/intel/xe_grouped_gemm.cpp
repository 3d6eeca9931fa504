// Intel Xe GEMMs of several sizes in one launch, through the group tile scheduler.
#include "xe_collectives.hpp"

#include <cutlass/gemm/group_array_problem_shape.hpp>

using Size = cute::Shape<int, int, int>;
using RowsOfEach = cutlass::gemm::TagToStrideA_t<cutlass::layout::RowMajor*>;
using Rows = std::remove_pointer_t<RowsOfEach>;
using Gemm = cutlass::gemm::device::GemmUniversalAdapter<cutlass::gemm::kernel::GemmUniversal<
    cutlass::gemm::GroupProblemShape<Size>, xe::Mainloop<cutlass::gemm::MainloopXeL1StagedGroup<2>, RowsOfEach>,
    xe::Epilogue<cutlass::epilogue::IntelXeGenericGroup, RowsOfEach>, cutlass::gemm::GroupScheduler>>;

int main() {
  return forksync::run([](forksync::Trial& trial) {
    xe::require_dpas();
    float const alpha = 1.25f, beta = -0.5f;
    std::vector<forksync::GemmProblem> const problems = {
        {256, 384, 128, alpha, beta}, {128, 128, 256, alpha, beta}, {384, 256, 64, alpha, beta}};

    std::vector<Size> sizes;
    std::vector<Rows> input_rows, output_rows;
    std::vector<xe::Element const*> as, bs;
    std::vector<float const*> cs;
    std::vector<float*> ds;
    std::vector<std::vector<double>> wanted;
    for (auto const& problem : problems) {
      std::vector<float> a, b, c = trial.random.reals(problem.m * problem.n);
      sizes.push_back({problem.m, problem.n, problem.k});
      input_rows.push_back({problem.k, {}, {}});
      output_rows.push_back({problem.n, {}, {}});
      as.push_back(forksync::narrow_input<xe::Element>(trial, forksync::kBfloat16, problem.m * problem.k, a));
      bs.push_back(forksync::narrow_input<xe::Element>(trial, forksync::kBfloat16, problem.n * problem.k, b));
      cs.push_back(trial.input(c));
      ds.push_back(trial.output<float>(c.size()).data);
      wanted.push_back(problem.solve(a.data(), b.data(), c.data()));
    }

    typename Gemm::Arguments arguments{
        cutlass::gemm::GemmUniversalMode::kGrouped,
        {static_cast<int>(sizes.size()), trial.input(sizes), sizes.data()},
        {trial.input(as), trial.input(input_rows), trial.input(bs), trial.input(input_rows)},
        {{}, trial.input(cs), trial.input(output_rows), trial.input(ds), trial.input(output_rows)}};
    arguments.epilogue.thread.alpha = alpha;
    arguments.epilogue.thread.beta = beta;
    arguments.hw_info.sm_count = cutlass::KernelHardwareInfo::query_device_multiprocessor_count();
    forksync::measure_adapter<Gemm>(trial, arguments);

    for (std::size_t group = 0; group < problems.size(); ++group)
      trial.expect("D of group " + std::to_string(group), forksync::Output<float>{ds[group], wanted[group].size()},
                   wanted[group], problems[group].tolerance());
  });
}
