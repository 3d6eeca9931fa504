#pragma once
#include <backend/runtime.h>
namespace lib {
int copy_size();
}
