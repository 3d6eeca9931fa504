// A half-precision GEMM on NVIDIA's tensor cores, through CuTe's SM80 MMA atom.
#include <forksync/wrappers.hpp>

#include <cute/tensor.hpp>
#include <forksync/reference.hpp>

using namespace forksync;

constexpr int kTile = 64, kDepth = 16;

struct TensorCoreGemm {
  GemmProblem problem;
  cute::half_t const *a, *b;
  float* d;

  FORKSYNC_DEVICE void operator()(char*) const {
    using namespace cute;
    auto const tile = Shape<Int<kTile>, Int<kTile>, Int<kDepth>>{};
    auto const where = make_coord(block_y(), block_x(), _);
    auto const matrix = [](auto* data, int rows, int columns) {
      return make_tensor(make_gmem_ptr(data), make_shape(rows, columns), LayoutRight{});
    };
    auto mma = make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN{}, Layout<Shape<_2, _2, _1>>{});
    auto thread = mma.get_slice(thread_x());
    Tensor my_a = thread.partition_A(local_tile(matrix(a, problem.m, problem.k), tile, where, Step<_1, X, _1>{}));
    Tensor my_b = thread.partition_B(local_tile(matrix(b, problem.n, problem.k), tile, where, Step<X, _1, _1>{}));
    Tensor my_d = thread.partition_C(local_tile(matrix(d, problem.m, problem.n), tile, where, Step<_1, _1, X>{}));

    Tensor held_a = thread.make_fragment_A(my_a(_, _, _, 0));
    Tensor held_b = thread.make_fragment_B(my_b(_, _, _, 0));
    Tensor sums = thread.make_fragment_C(my_d);
    clear(sums);
    for (int step = 0; step < size<3>(my_a); ++step) {
      copy(my_a(_, _, _, step), held_a);
      copy(my_b(_, _, _, step), held_b);
      gemm(mma, held_a, held_b, sums);
    }
    copy(sums, my_d);
  }
};

int main() {
  return run([](Trial& trial) {
    GemmProblem const problem{512, 384, 256};
    auto a = trial.random.reals(problem.m * problem.k);
    auto b = trial.random.reals(problem.n * problem.k);
    auto d = trial.output<float>(problem.m * problem.n);
    auto const halves = [&](auto& values) { return reinterpret_cast<cute::half_t const*>(trial.input(narrow(kHalf, values))); };
    TensorCoreGemm const kernel{problem, halves(a), halves(b), d.data};
    trial.measure([&] { launch(kernel, {groups(problem.n, kTile), groups(problem.m, kTile)}, {4 * kWarp}); });
    trial.expect("D", d, problem.solve(a.data(), b.data()), problem.tolerance());
  });
}
