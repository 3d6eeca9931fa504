// A warp-specialised Hopper GEMM from the collective builders: TMA loads and stores, and warpgroup MMAs.
#include <forksync/wrappers.hpp>

#include <cutlass/gemm/device/gemm_universal_adapter.h>

#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <forksync/adapter.hpp>

using cutlass::half_t, cutlass::arch::OpClassTensorOp, cutlass::arch::Sm90;
using cutlass::layout::ColumnMajor, cutlass::layout::RowMajor;

using Tile = cute::Shape<cute::_64, cute::_64, cute::_64>;
using Cluster = cute::Shape<cute::_2, cute::_1, cute::_1>;
using Epilogue = typename cutlass::epilogue::collective::CollectiveBuilder<
    Sm90, OpClassTensorOp, Tile, Cluster, cutlass::epilogue::collective::EpilogueTileAuto, float, float, float, RowMajor, 4,
    float, RowMajor, 4, cutlass::epilogue::TmaWarpSpecialized>::CollectiveOp;
using Mainloop = typename cutlass::gemm::collective::CollectiveBuilder<
    Sm90, OpClassTensorOp, half_t, RowMajor, 8, half_t, ColumnMajor, 8, float, Tile, Cluster,
    cutlass::gemm::collective::StageCount<3>, cutlass::gemm::KernelTmaWarpSpecializedPingpong>::CollectiveOp;
using Gemm = cutlass::gemm::device::GemmUniversalAdapter<
    cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int, int>, Mainloop, Epilogue>>;

int main() {
  return forksync::run([](forksync::Trial& trial) {
    if (forksync::compute_capability() != 90) throw forksync::Unsupported("needs a GPU of compute capability 9.0");
    forksync::check_adapter<Gemm>(trial, {520, 392, 264, 1.25f, -0.5f}, forksync::kHalf);
  });
}
