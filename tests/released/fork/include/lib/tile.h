#pragma once
#define LIB_ALIGN 32
namespace lib {
constexpr int kTile = 32;
enum class Layout { kRow, kColumn };
using Index = long;
struct Base {};
struct Shape {
  int rows;
  long columns;
  int area() const { return rows * columns + 1; }
private:
  int stride() const { return columns; }
};
template <class T, int N = 8> struct Array { T data[N]; };
inline int twice(int value, int more) { return 2 * value + more; }
inline int clamp(int value, int limit) { return value < limit ? value : limit; }
int added();
namespace legacy {}
}
