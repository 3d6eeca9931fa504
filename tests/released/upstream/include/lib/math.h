#pragma once
namespace lib {
int math_size();
}
