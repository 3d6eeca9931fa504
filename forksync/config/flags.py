"""Compiler flags come from an untrusted config, so only those that cannot load code or touch files pass."""

import re

from forksync.config.model import Profile
from forksync.errors import ForksyncError

_DEFINE = r"[A-Za-z_]\w*(\([\w, .]*\))?(=[^\n\r\0]*)?"
_ALLOWED = re.compile(
    rf"""
    -[DU]{_DEFINE}
  | -x(c\+\+|cuda|hip) | -std=[\w+]+ | -O[0-3s] | -pthread | -m(arch=[\w.+-]+|(no-)?(avx|sse|fma|f16c|bmi)[\w.]*)
  | -W(no-)?[a-z][a-z0-9+-]+(=[a-z0-9+-]+)?
  | --cuda-(host-only|device-only|gpu-arch=\w+) | --offload-(host-only|device-only|arch=\w+) | -no(cuda|gpu)(inc|lib)
  | -include(?!-)\w[\w/-]*\.\w+
  | -f(no-)?(exceptions|rtti|char8_t|(un)?signed-char|ms-extensions|declspec|gnu-keywords|openmp|operator-names
            |sized-deallocation|aligned-allocation|permissive|delayed-template-parsing)
  | -f(template-depth|constexpr-depth|constexpr-steps|bracket-depth)=\d+
    """,
    re.VERBOSE,
)


def check_profile(profile: Profile, where: str) -> None:
    for flag in (*profile.flags, *(f"-D{define}" for define in profile.defines)):
        if not _ALLOWED.fullmatch(flag):
            raise ForksyncError(
                f"{where} has the flag {flag!r}, which is not allowed: a config may not load code or name files. "
                "Remove it. Write each flag as one word (-DNAME=1, -std=c++20); "
                "folders go in `headers.include_dirs` or `sdk.NAME.include`."
            )
