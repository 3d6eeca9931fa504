#pragma once
#define LIB_ALIGN 16
#define LIB_CHECKS 1
namespace lib {
constexpr int kTile = 16;
enum class Layout { kRow, kColumn, kStrided };
using Index = int;
struct Base {};
struct Shape : Base {
  int rows;
  int columns;
  int area() const { return rows * columns; }
  int stride() const { return columns; }
};
template <class T, int N = 4> struct Array { T data[N]; };
inline int twice(int value) { return 2 * value; }
inline int clamp(int value, int limit = 8) { return value < limit ? value : limit; }
namespace legacy {
int copy(int);
int fill(int);
}
}
