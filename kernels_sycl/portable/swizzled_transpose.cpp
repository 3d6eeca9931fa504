// A transpose through local memory with a swizzled layout.
#include <forksync/wrappers.hpp>

#include <cute/tensor.hpp>

using namespace forksync;

constexpr int kTile = 32;

struct Transpose {
  int rows, columns;
  float const* in;
  float* out;
  float* staged;

  FORKSYNC_DEVICE void operator()(char* local) const {
    using namespace cute;
    auto const tile = Shape<Int<kTile>, Int<kTile>>{};
    auto const where = make_coord(block_y(), block_x());
    Tensor from = local_tile(make_tensor(make_gmem_ptr(in), make_shape(rows, columns), make_stride(columns, _1{})), tile, where);
    Tensor to = local_tile(make_tensor(make_gmem_ptr(out), make_shape(rows, columns), make_stride(_1{}, rows)), tile, where);
    float* const raw = reinterpret_cast<float*>(local);
    Tensor shared = make_tensor(make_smem_ptr(raw), composition(Swizzle<5, 0, 5>{}, make_layout(tile, LayoutRight{})));

    auto const along_rows = Layout<Shape<_4, _32>, Stride<_32, _1>>{};
    auto const along_columns = Layout<Shape<_32, _4>>{};
    copy(local_partition(from, along_rows, thread_x()), local_partition(shared, along_rows, thread_x()));
    barrier();
    copy(local_partition(shared, along_columns, thread_x()), local_partition(to, along_columns, thread_x()));

    // Any one-to-one swizzle transposes correctly, so the first tile's raw order is checked too.
    if (block_x() == 0 && block_y() == 0)
      for (int i = thread_x(); i < kTile * kTile; i += threads_x()) staged[i] = raw[i];
  }
};

int main() {
  return run([](Trial& trial) {
    int const rows = 416, columns = 608;
    auto const in = trial.random.reals(rows * columns);
    auto out = trial.output<float>(in.size());
    auto staged = trial.output<float>(kTile * kTile);
    Transpose const kernel{rows, columns, trial.input(in), out.data, staged.data};
    trial.measure([&] { launch(kernel, {columns / kTile, rows / kTile}, {128}, kTile * kTile * sizeof(float)); });

    std::vector<float> transposed, swizzled;
    for (int i = 0; i < rows * columns; ++i) transposed.push_back(in[i % rows * columns + i / rows]);
    for (int i = 0; i < kTile * kTile; ++i) swizzled.push_back(in[i / kTile * columns + (i % kTile ^ i / kTile)]);
    trial.expect("transpose", out, transposed);
    trial.expect("order in local memory", staged, swizzled);
  });
}
