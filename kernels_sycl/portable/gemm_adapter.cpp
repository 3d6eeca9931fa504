// A batched, ragged GEMM through GemmUniversalAdapter, with a ReLU epilogue.
#include <forksync/wrappers.hpp>

#include <cutlass/arch/memory.h>

#if defined(SYCL_INTEL_TARGET)
// The default epilogue needs these, and the fork has only PTX for them; guarded_access records that fault.
namespace cutlass::arch {
template <>
struct global_load<float, 4, CacheOperation::Always> {
  global_load(float& value, void const* from, bool guard) {
    if (guard) value = *static_cast<float const*>(from);
  }
};
template <>
struct global_store<float, 4> {
  global_store(float const& value, void* to, bool guard) {
    if (guard) *static_cast<float*>(to) = value;
  }
};
}  // namespace cutlass::arch
#endif

#include <cutlass/epilogue/collective/default_epilogue.hpp>
#include <cutlass/epilogue/thread/activation.h>
#include <cutlass/epilogue/thread/linear_combination.h>
#include <cutlass/gemm/device/gemm_universal_adapter.h>

#include <cutlass/gemm/collective/collective_mma.hpp>
#include <forksync/adapter.hpp>

using cute::_1, cute::_4, cute::_8, cute::_16, cute::Layout, cute::Shape, cute::Stride;

using Rows = Stride<std::int64_t, _1, std::int64_t>;
using Scalar = cute::Copy_Atom<cute::UniversalCopy<float>, float>;
using Load = decltype(cute::make_tiled_copy(Scalar{}, Layout<Shape<_16, _4>, Stride<_4, _1>>{}, Layout<Shape<_1, _1>>{}));
using Staged = Layout<Shape<_16, _8>>;
using Mainloop = cutlass::gemm::collective::CollectiveMma<
    cutlass::gemm::FORKSYNC_EITHER(MainloopSm70TwoStage, MainloopDeviceAgnostic), Shape<_16, _16, _8>, float, Rows, float,
    Rows, cute::TiledMMA<cute::MMA_Atom<cute::UniversalFMA<float>>, Layout<Shape<_8, _8, _1>>>, Load, Staged, Scalar,
    cute::identity, Load, Staged, Scalar, cute::identity>;

// LinearCombinationRelu has no scalar form, which the default epilogue needs.
struct Rectified : cutlass::epilogue::thread::LinearCombination<float, 1> {
  using LinearCombination::LinearCombination;

  template <class... Terms>
  CUTLASS_HOST_DEVICE float operator()(Terms... terms) const {
    return cutlass::epilogue::thread::ReLu<float>{}(LinearCombination::operator()(terms...));
  }
};
using Epilogue = cutlass::epilogue::collective::DefaultEpilogue<float, Rows, Rows, Rectified, cutlass::gemm::EpilogueDefault>;

// The adapter uses this type as the SYCL kernel's name, and DPC++ refuses the aliased template as one.
struct Kernel : cutlass::gemm::kernel::GemmUniversal<Shape<int, int, int, int>, Mainloop, Epilogue> {};
using Gemm = cutlass::gemm::device::GemmUniversalAdapter<Kernel>;

int main() {
  return forksync::run([](forksync::Trial& trial) {
    int const m = 107, n = 75, k = 61, batches = 3;
    forksync::GemmProblem const problem{m, n, k, 1.5f, 0.75f};
    auto const a = trial.random.reals(batches * m * k);
    auto const b = trial.random.reals(batches * n * k);
    auto const c = trial.random.reals(batches * m * n);
    auto d = trial.output<float>(c.size());
    forksync::measure_adapter<Gemm>(
        trial, {cutlass::gemm::GemmUniversalMode::kGemm,
                {m, n, k, batches},
                {trial.input(a), Rows{k, {}, m * k}, trial.input(b), Rows{k, {}, n * k}},
                {{problem.alpha, problem.beta}, trial.input(c), Rows{n, {}, m * n}, d.data, Rows{n, {}, m * n}}});

    std::vector<double> wanted;
    for (int batch = 0; batch < batches; ++batch)
      for (double value : problem.solve(&a[batch * m * k], &b[batch * n * k], &c[batch * m * n]))
        wanted.push_back(std::max(value, 0.0));
    trial.expect("D", d, wanted, problem.tolerance());
  });
}
