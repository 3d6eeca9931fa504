// From here on, headers see GCC's macros in place of clang's.

// The libraries decide once which compiler's extensions to use, and must be told the truth.
#include <__config>
#include <features.h>
#if __has_include(<cuda/std/detail/__config>)
#include <cuda/std/detail/__config>
#include <nv/target>
#endif
// glibc asks each time. Clang passes for GCC 4.2 there.
#undef __GNUC_PREREQ
#define __GNUC_PREREQ(major, minor) ((major) * 100 + (minor) <= 402)

#undef __clang__
#undef __clang_major__
#undef __clang_minor__
#undef __clang_patchlevel__
#undef __clang_version__
#undef __llvm__
#undef __GNUC__
#undef __GNUG__
#define __GNUC__ 12
#define __GNUG__ 12
