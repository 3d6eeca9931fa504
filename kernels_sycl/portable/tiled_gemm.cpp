// A CuTe GEMM with a TiledMMA of scalar FMAs. No extent is a multiple of the tile, so every edge is predicated.
#include <forksync/wrappers.hpp>

#include <cute/tensor.hpp>
#include <forksync/reference.hpp>

using namespace forksync;

constexpr int kTile = 32, kDepth = 8, kThreads = 64;

struct TiledGemm {
  GemmProblem problem;
  float const *a, *b, *c;
  float* d;

  // Stages one tile of a row-major matrix, with zeros beyond its edges.
  template <class Shared>
  FORKSYNC_DEVICE void stage(float const* matrix, int rows, int tile_row, int step, Shared& shared) const {
    using namespace cute;
    auto const extent = make_shape(rows, problem.k);
    auto const threads = Layout<Shape<_8, _8>, Stride<_8, _1>>{};
    auto const mine = [&](auto&& whole) {
      return local_partition(local_tile(whole, shape(shared), make_coord(tile_row, step)), threads, thread_x());
    };
    Tensor from = mine(make_tensor(make_gmem_ptr(matrix), extent, LayoutRight{}));
    Tensor coordinates = mine(make_identity_tensor(extent));
    Tensor to = local_partition(shared, threads, thread_x());
    for (int i = 0; i < size(to); ++i) to(i) = elem_less(coordinates(i), extent) ? from(i) : 0.f;
  }

  FORKSYNC_DEVICE void operator()(char* local) const {
    using namespace cute;
    auto const staged = Layout<Shape<Int<kTile>, Int<kDepth>>>{};
    Tensor shared_a = make_tensor(make_smem_ptr(reinterpret_cast<float*>(local)), staged);
    Tensor shared_b = make_tensor(make_smem_ptr(reinterpret_cast<float*>(local) + kTile * kDepth), staged);

    auto const extent = make_shape(problem.m, problem.n);
    auto mma = make_tiled_mma(UniversalFMA<float>{}, Layout<Shape<_8, _8, _1>>{});
    auto thread = mma.get_slice(thread_x());
    auto const mine = [&](auto&& whole) {
      return thread.partition_C(local_tile(whole, Shape<Int<kTile>, Int<kTile>>{}, make_coord(block_y(), block_x())));
    };
    Tensor source = mine(make_tensor(make_gmem_ptr(c), extent, LayoutRight{}));
    Tensor result = mine(make_tensor(make_gmem_ptr(d), extent, LayoutRight{}));
    Tensor coordinates = mine(make_identity_tensor(extent));
    Tensor sums = thread.make_fragment_C(result);
    clear(sums);

    for (int step = 0; step < ceil_div(problem.k, int(kDepth)); ++step) {
      stage(a, problem.m, block_y(), step, shared_a);
      stage(b, problem.n, block_x(), step, shared_b);
      barrier();
      gemm(mma, thread.partition_A(shared_a), thread.partition_B(shared_b), sums);
      barrier();
    }
    for (int i = 0; i < size(sums); ++i)
      if (elem_less(coordinates(i), extent)) result(i) = problem.alpha * sums(i) + problem.beta * source(i);
  }
};

int main() {
  return run([](Trial& trial) {
    GemmProblem const problem{173, 139, 101, 1.25f, -0.5f};
    auto const a = trial.random.reals(problem.m * problem.k);
    auto const b = trial.random.reals(problem.n * problem.k);
    auto const c = trial.random.reals(problem.m * problem.n);
    auto d = trial.output<float>(c.size());
    TiledGemm const kernel{problem, trial.input(a), trial.input(b), trial.input(c), d.data};
    Extent const grid{groups(problem.n, kTile), groups(problem.m, kTile)};
    trial.measure([&] { launch(kernel, grid, {kThreads}, 2 * kTile * kDepth * sizeof(float)); });
    trial.expect("D", d, problem.solve(a.data(), b.data(), c.data()), problem.tolerance());
  });
}
