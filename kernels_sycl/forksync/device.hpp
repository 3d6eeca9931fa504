// Memory and launches, spelt alike for SYCL and CUDA. Includes nothing from the library under test.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <stdexcept>
#include <string>

#if defined(__CUDACC__)
#include <cuda_runtime.h>
#define FORKSYNC_DEVICE __device__ __forceinline__
#else
#include <sycl/sycl.hpp>
#define FORKSYNC_DEVICE inline
#endif

namespace forksync {

// This machine cannot run the kernel, which says nothing about the library.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Extent {
  unsigned x = 1, y = 1, z = 1;
};

constexpr int kWarp = 32;

#if defined(__CUDACC__)

inline void require(cudaError_t status, char const* what) {
  if (status != cudaSuccess) throw std::runtime_error(std::string(what) + ": " + cudaGetErrorString(status));
}

inline cudaDeviceProp const& properties() {
  static cudaDeviceProp const found = [] {
    cudaDeviceProp first;
    cudaError_t status = cudaGetDeviceProperties(&first, 0);
    if (status != cudaSuccess) throw Unsupported(std::string("no CUDA device: ") + cudaGetErrorString(status));
    return first;
  }();
  return found;
}

inline std::string device_name() { return properties().name; }
inline int compute_capability() { return properties().major * 10 + properties().minor; }
inline cudaStream_t stream() { return nullptr; }
inline void wait() { require(cudaDeviceSynchronize(), "kernel"); }
inline void release(void* memory) { cudaFree(memory); }

inline void* allocate(std::size_t bytes) {
  void* memory = nullptr;
  require(cudaMalloc(&memory, bytes), "allocation");
  return memory;
}

inline void transfer(void* to, void const* from, std::size_t bytes) {
  require(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), "copy");
}

template <class Kernel>
__global__ void entry(Kernel kernel) {
  extern __shared__ __align__(128) char forksync_local[];
  kernel(forksync_local);
}

// Calls `kernel(local_memory)` in every work-item.
template <class Kernel>
void launch(Kernel kernel, Extent grid, Extent block, std::size_t local_bytes = 0) {
  entry<<<dim3(grid.x, grid.y, grid.z), dim3(block.x, block.y, block.z), local_bytes>>>(kernel);
  require(cudaGetLastError(), "launch");
}

// The same, in sub-groups of kWarp work-items.
template <class Kernel>
void launch_warps(Kernel kernel, Extent grid, Extent block, std::size_t local_bytes = 0) {
  launch(kernel, grid, block, local_bytes);
}

#else

// SYCL's default selector takes the CPU when a GPU's driver is missing, so the device is chosen by target.
inline sycl::device choose_device() {
  char const* named = std::getenv("FORKSYNC_TARGET");
  std::string const target = named ? named : "sycl-cpu";
  bool const cpu = target == "sycl-cpu";
  unsigned const vendor = target == "sycl-nvidia" ? 0x10de : 0x8086;
  try {
    for (auto const& device : sycl::device::get_devices())
      if (cpu ? device.is_cpu() : device.is_gpu() && device.get_info<sycl::info::device::vendor_id>() == vendor)
        return device;
  } catch (sycl::exception const& error) {
    throw Unsupported("the SYCL runtime sees no device for " + target + ": " + error.what());
  }
  throw Unsupported("the SYCL runtime sees no device for " + target);
}

inline sycl::queue& queue() {
  // Never destroyed: the runtime may be unloaded before static destructors run.
  static auto* const chosen = new sycl::queue(
      choose_device(),
      [](sycl::exception_list errors) {
        for (auto const& error : errors) std::rethrow_exception(error);
      },
      sycl::property::queue::in_order{});
  return *chosen;
}

inline std::string device_name() { return queue().get_device().get_info<sycl::info::device::name>(); }
inline sycl::queue* stream() { return &queue(); }
inline void wait() { queue().wait_and_throw(); }
inline void release(void* memory) { sycl::free(memory, queue()); }

inline void* allocate(std::size_t bytes) {
  void* memory = sycl::aligned_alloc_device(64, bytes, queue());
  if (!memory) throw std::runtime_error("the device has no room for " + std::to_string(bytes) + " bytes");
  return memory;
}

inline void transfer(void* to, void const* from, std::size_t bytes) { queue().memcpy(to, from, bytes).wait_and_throw(); }

struct alignas(16) LocalWord {
  char bytes[16];
};
using LocalMemory = sycl::local_accessor<LocalWord, 1>;

template <class Kernel>
struct Entry {
  Kernel kernel;
  LocalMemory local;
  void operator()(sycl::nd_item<3>) const { kernel(reinterpret_cast<char*>(&local[0])); }
};

template <class Kernel>
struct WarpEntry {
  Kernel kernel;
  LocalMemory local;
  [[sycl::reqd_sub_group_size(kWarp)]] void operator()(sycl::nd_item<3>) const {
    kernel(reinterpret_cast<char*>(&local[0]));
  }
};

template <template <class> class Wrapper, class Kernel>
void submit(Kernel kernel, Extent grid, Extent block, std::size_t local_bytes) {
  sycl::range<3> const group(block.z, block.y, block.x);
  queue().submit([&](sycl::handler& handler) {
    LocalMemory local(local_bytes / sizeof(LocalWord) + 1, handler);
    handler.parallel_for(sycl::nd_range<3>(sycl::range<3>(grid.z, grid.y, grid.x) * group, group),
                         Wrapper<Kernel>{kernel, local});
  });
}

template <class Kernel>
void launch(Kernel kernel, Extent grid, Extent block, std::size_t local_bytes = 0) {
  submit<Entry>(kernel, grid, block, local_bytes);
}

template <class Kernel>
void launch_warps(Kernel kernel, Extent grid, Extent block, std::size_t local_bytes = 0) {
  for (auto size : queue().get_device().get_info<sycl::info::device::sub_group_sizes>())
    if (size == kWarp) return submit<WarpEntry>(kernel, grid, block, local_bytes);
  throw Unsupported("the device has no sub-groups of 32 work-items");
}

#endif

}  // namespace forksync
