// Thread indices, barriers and shuffles: the fork's wrappers under SYCL, and under nvcc the builtins that a user of
// upstream writes. Include this before any CuTe header.
#pragma once

#if defined(SYCL_NVIDIA_TARGET) && !defined(FORKSYNC_NO_WORKAROUNDS)
// cute/algorithm/reorder.hpp uses a name that it declares for Intel alone; tiled_copy_stock records that fault.
namespace cute {
extern int impl;
}
#endif

#include <cutlass/cutlass.h>

#include "trial.hpp"

#if defined(__CUDACC__)
#define FORKSYNC_EITHER(cuda, sycl) cuda
#else
#define FORKSYNC_EITHER(cuda, sycl) sycl
#endif

namespace forksync {

constexpr unsigned kAllLanes = 0xffffffff;

FORKSYNC_DEVICE int thread_x() { return FORKSYNC_EITHER(threadIdx.x, ThreadIdxX()); }
FORKSYNC_DEVICE int thread_y() { return FORKSYNC_EITHER(threadIdx.y, ThreadIdxY()); }
FORKSYNC_DEVICE int thread_z() { return FORKSYNC_EITHER(threadIdx.z, ThreadIdxZ()); }
FORKSYNC_DEVICE int block_x() { return FORKSYNC_EITHER(blockIdx.x, BlockIdxX()); }
FORKSYNC_DEVICE int block_y() { return FORKSYNC_EITHER(blockIdx.y, BlockIdxY()); }
FORKSYNC_DEVICE int block_z() { return FORKSYNC_EITHER(blockIdx.z, BlockIdxZ()); }
FORKSYNC_DEVICE int threads_x() { return FORKSYNC_EITHER(blockDim.x, BlockDimX()); }
FORKSYNC_DEVICE int threads_y() { return FORKSYNC_EITHER(blockDim.y, BlockDimY()); }
FORKSYNC_DEVICE int threads_z() { return FORKSYNC_EITHER(blockDim.z, BlockDimZ()); }
FORKSYNC_DEVICE int blocks_x() { return FORKSYNC_EITHER(gridDim.x, GridDimX()); }
FORKSYNC_DEVICE int blocks_y() { return FORKSYNC_EITHER(gridDim.y, GridDimY()); }
FORKSYNC_DEVICE int blocks_z() { return FORKSYNC_EITHER(gridDim.z, GridDimZ()); }
FORKSYNC_DEVICE int global_x() { return block_x() * threads_x() + thread_x(); }

FORKSYNC_DEVICE void barrier() { FORKSYNC_EITHER(__syncthreads, syncthreads)(); }
FORKSYNC_DEVICE int barrier_and(int vote) { return FORKSYNC_EITHER(__syncthreads_and, syncthreads_and)(vote); }
FORKSYNC_DEVICE unsigned ballot(int vote) { return FORKSYNC_EITHER(__ballot_sync, ballot_sync)(kAllLanes, vote); }

template <class T>
FORKSYNC_DEVICE T shuffle(T value, int lane) {
  return FORKSYNC_EITHER(__shfl_sync, shfl_sync)(kAllLanes, value, lane);
}
template <class T>
FORKSYNC_DEVICE T shuffle_up(T value, int lanes) {
  return FORKSYNC_EITHER(__shfl_up_sync, shfl_up_sync)(kAllLanes, value, lanes);
}
template <class T>
FORKSYNC_DEVICE T shuffle_down(T value, int lanes) {
  return FORKSYNC_EITHER(__shfl_down_sync, shfl_down_sync)(kAllLanes, value, lanes);
}
template <class T>
FORKSYNC_DEVICE T shuffle_xor(T value, int mask) {
  return FORKSYNC_EITHER(__shfl_xor_sync, shfl_xor_sync)(kAllLanes, value, mask);
}

constexpr unsigned groups(std::size_t items, std::size_t each) { return static_cast<unsigned>((items + each - 1) / each); }

}  // namespace forksync
