// What NVRTC has built in. It has no host side, so this is plain C++ for a GPU: all is device code.

#undef __clang__
#undef __clang_major__
#undef __clang_minor__
#undef __clang_patchlevel__
#undef __clang_version__
#undef __llvm__
#undef __GNUC__
#undef __GNUG__
#undef __NVPTX__
#undef __PTX__
#undef __SIZEOF_INT128__
#define __CUDACC__ 1
#define __CUDACC_RTC__ 1

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef __builtin_va_list va_list;
typedef long clock_t;
#define NULL 0
#define __THROW
#define _CRTIMP
#define _ACRTIMP

namespace std {
template <class T> struct __without_reference { using type = T; };
template <class T> struct __without_reference<T &> { using type = T; };
template <class T> struct __without_reference<T &&> { using type = T; };
template <class T> constexpr T &&forward(typename __without_reference<T>::type &value) noexcept { return static_cast<T &&>(value); }
template <class T> constexpr T &&forward(typename __without_reference<T>::type &&value) noexcept { return static_cast<T &&>(value); }
template <class T> constexpr typename __without_reference<T>::type &&move(T &&value) noexcept {
  return static_cast<typename __without_reference<T>::type &&>(value);
}

template <class T> class initializer_list {
  const T *first = nullptr;
  size_t count = 0;

public:
  using value_type = T;
  using reference = const T &;
  using const_reference = const T &;
  using size_type = size_t;
  using iterator = const T *;
  using const_iterator = const T *;
  constexpr initializer_list() noexcept = default;
  constexpr size_t size() const noexcept { return count; }
  constexpr const T *begin() const noexcept { return first; }
  constexpr const T *end() const noexcept { return first + count; }
};
}
#define __NV_BUILTIN_MOVE_FORWARD 1
#define __NV_BUILTIN_INITIALIZER_LIST 1

// The rest of NVRTC's built-in header is what these declare for it.
#define __CUDA_RUNTIME_H__
#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#include <builtin_types.h>
#include <library_types.h>
#include <crt/host_defines.h>
#include <nv/target>
#include <vector_functions.h>
#include <crt/device_functions.h>
#include <crt/common_functions.h>
#include <device_launch_parameters.h>
#undef __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#define CUDART_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)

// parse/nvcc_syntax.py puts this in place of a `#pragma` in a macro.
#define __prag(...) _Pragma(#__VA_ARGS__)
