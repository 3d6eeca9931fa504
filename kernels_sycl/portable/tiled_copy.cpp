// A vectorised TiledCopy from a padded matrix to a packed one, through registers.
#include <forksync/wrappers.hpp>

#include <cute/tensor.hpp>

using namespace forksync;

struct CopyTiles {
  int rows, columns, pitch;
  float const* in;
  float* out;

  FORKSYNC_DEVICE void operator()(char*) const {
    using namespace cute;
    auto const tile = Shape<_32, _64>{};
    auto const where = make_coord(block_y(), block_x());
    Tensor from = local_tile(make_tensor(make_gmem_ptr(in), make_shape(rows, columns), make_stride(pitch, _1{})), tile, where);
    Tensor to = local_tile(make_tensor(make_gmem_ptr(out), make_shape(rows, columns), make_stride(columns, _1{})), tile, where);

    auto tiled = make_tiled_copy(Copy_Atom<UniversalCopy<uint128_t>, float>{}, Layout<Shape<_8, _8>, Stride<_8, _1>>{},
                                 Layout<Shape<_1, _4>>{});
    auto mine = tiled.get_slice(thread_x());
    Tensor registers = make_fragment_like(mine.partition_D(to));
    copy(tiled, mine.partition_S(from), registers);
    copy(tiled, registers, mine.partition_D(to));
  }
};

int main() {
  return run([](Trial& trial) {
    int const rows = 480, columns = 704, pitch = 716;
    auto const in = trial.random.reals(rows * pitch);
    auto out = trial.output<float>(rows * columns);
    CopyTiles const kernel{rows, columns, pitch, trial.input(in), out.data};
    trial.measure([&] { launch(kernel, {columns / 64, rows / 32}, {64}); });

    std::vector<float> wanted;
    for (int i = 0; i < rows * columns; ++i) wanted.push_back(in[i / columns * pitch + i % columns]);
    trial.expect("copy", out, wanted);
  });
}
