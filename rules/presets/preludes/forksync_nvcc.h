// From here on, headers see the macros of nvcc over GCC in place of clang's.

#include <forksync_gcc.h>

#undef __CUDA__
#undef __NVPTX__
#undef __PTX__
#define __NVCC__ 1
#ifndef __CUDACC__
#define __CUDACC__ 1
#endif

// parse/nvcc_syntax.py puts this in place of a `#pragma` in a macro.
#define __prag(...) _Pragma(#__VA_ARGS__)
