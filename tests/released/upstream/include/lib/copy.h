#pragma once
namespace lib {
int copy_size();
}
