// A bf16 GEMM of DPAS instructions, fed by 2D block copies, in its plain and its grouped form.
#pragma once

#include <forksync/wrappers.hpp>

#include <cutlass/gemm/device/gemm_universal_adapter.h>

#include <cutlass/epilogue/collective/collective_epilogue.hpp>
#include <cutlass/epilogue/fusion/xe_callbacks.hpp>
#include <cutlass/gemm/collective/collective_mma.hpp>
#include <forksync/adapter.hpp>

namespace xe {

using cute::_0, cute::_1, cute::_4, cute::_32, cute::_128, cute::Layout, cute::Shape, cute::Stride;

using Element = cutlass::bfloat16_t;
using Tile = Shape<_128, _128, _32>;
using Mma = typename cute::TiledMMAHelper<cute::MMA_Atom<cute::XE_DPAS_TT<8, float, Element>>, Layout<Tile>,
                                          Layout<Shape<_4, _4, _1>, Stride<_4, _1, _0>>>::TiledMMA;

// Each `void` leaves the choice of a 2D block copy to the library.
template <class Policy, class Rows>
using Mainloop = cutlass::gemm::collective::CollectiveMma<Policy, Tile, Element, Rows, Element, Rows, Mma, void, void, void,
                                                          cute::identity, void, void, void, cute::identity>;

template <class Policy, class Rows>
using Epilogue = cutlass::epilogue::collective::CollectiveEpilogue<
    Policy, Tile, void, float, Rows, float, Rows,
    cutlass::epilogue::fusion::FusionCallbacks<Policy, cutlass::epilogue::fusion::LinearCombination<float, float>, Tile,
                                               decltype(cute::tile_shape(Mma{}))>,
    void, void>;

// Alchemist has matrix units too, but 8 wide and without 2D block copies.
inline void require_dpas() {
  auto const device = forksync::queue().get_device();
  bool const narrow = device.has(sycl::aspect::ext_intel_gpu_eu_simd_width) &&
                      device.get_info<sycl::ext::intel::info::device::gpu_eu_simd_width>() < 16;
  if (narrow || !device.is_gpu()) throw forksync::Unsupported("the device has no 16-wide DPAS or 2D block copies");
}

}  // namespace xe
