// An Intel Xe GEMM of DPAS instructions and 2D block copies.
#include "xe_collectives.hpp"

using Rows = cutlass::gemm::TagToStrideA_t<cutlass::layout::RowMajor>;
using Gemm = cutlass::gemm::device::GemmUniversalAdapter<
    cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int, int>,
                                         xe::Mainloop<cutlass::gemm::MainloopXeL1Staged<2>, Rows>,
                                         xe::Epilogue<cutlass::epilogue::IntelXeGeneric, Rows>>>;

int main() {
  return forksync::run([](forksync::Trial& trial) {
    xe::require_dpas();
    forksync::check_adapter<Gemm>(trial, {512, 384, 256, 1.25f, -0.5f}, forksync::kBfloat16);
  });
}
