#pragma once
namespace lib {
int gone_size();
}
