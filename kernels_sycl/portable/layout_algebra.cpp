// CuTe's layout algebra, evaluated on the device with extents that are known only at run time.
#include <forksync/wrappers.hpp>

#include <cute/layout.hpp>

using namespace forksync;

constexpr int kRows = 24, kColumns = 20, kPitch = 29, kSize = kRows * kColumns, kOperations = 7;

struct LayoutAlgebra {
  int rows, columns, pitch;
  std::uint32_t const* picks;
  int* out;

  FORKSYNC_DEVICE void operator()(char*) const {
    using namespace cute;
    // Every index wrapper takes part: with these unequal extents, a swapped axis leaves output unwritten.
    int const block = block_x() + blocks_x() * (block_y() + blocks_y() * block_z());
    int const thread = thread_x() + threads_x() * (thread_y() + threads_y() * thread_z());
    int const item = block * threads_x() * threads_y() * threads_z() + thread;
    int const items = blocks_x() * blocks_y() * blocks_z() * threads_x() * threads_y() * threads_z();
    int const i = picks[item] % kSize;

    auto matrix = make_layout(make_shape(rows, columns), make_stride(pitch, _1{}));
    auto even_rows = make_tile(make_layout(rows / 2, _2{}), make_layout(columns));
    auto permutation = Layout<Shape<_4, _6, Int<20>>, Stride<Int<120>, _1, _6>>{};
    auto atom = Layout<Shape<_2, _4>, Stride<_4, _1>>{};

    out[0 * items + item] = matrix(i);
    out[1 * items + item] = composition(matrix, even_rows)(i / 2);
    out[2 * items + item] = zipped_divide(matrix, Shape<_4, _5>{})(i);
    out[3 * items + item] = right_inverse(permutation)(i);
    out[4 * items + item] = complement(Layout<_4, _3>{}, rows * columns)(i / 4);
    out[5 * items + item] = blocked_product(atom, make_layout(make_shape(rows / 2, columns / 4)))(i);
    out[6 * items + item] = coalesce(make_layout(make_shape(_2{}, make_shape(_1{}, _6{}), rows * columns / 12),
                                                 make_stride(_1{}, make_stride(_7{}, _2{}), pitch)))(i);
  }
};

int expected(int operation, int i) {
  int const row = i % kRows, column = i / kRows, tile = i / 20;
  switch (operation) {
    case 0: return row * kPitch + column;
    case 1: return i / 2 % 12 * 2 * kPitch + i / 2 / 12;
    case 2: return (tile % 6 * 4 + i % 4) * kPitch + tile / 6 * 5 + i / 4 % 5;
    case 3: return i / 120 + i % 6 * 4 + i / 6 % 20 * 24;
    case 4: return i / 4 % 3 + i / 4 / 3 * 12;
    case 5: return row % 2 * 4 + column % 4 + 8 * (row / 2 + column / 4 * 12);
    default: return i % 12 + i / 12 * kPitch;
  }
}

int main() {
  return run([](Trial& trial) {
    Extent const grid{7, 5, 3}, block{8, 4, 2};
    auto const picks = trial.random.words(7 * 5 * 3 * 8 * 4 * 2);
    auto out = trial.output<int>(kOperations * picks.size());
    LayoutAlgebra const kernel{kRows, kColumns, kPitch, trial.input(picks), out.data};
    trial.measure([&] { launch(kernel, grid, block); });

    char const* names[kOperations] = {"layout",     "composition",     "zipped_divide", "right_inverse",
                                      "complement", "blocked_product", "coalesce"};
    for (int operation = 0; operation < kOperations; ++operation) {
      std::vector<int> wanted;
      for (auto pick : picks) wanted.push_back(expected(operation, pick % kSize));
      trial.expect(names[operation], Output<int>{out.data + operation * picks.size(), picks.size()}, wanted);
    }
  });
}
