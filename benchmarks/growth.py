"""How the time of `forksync diff` grows with the size of a header: python benchmarks/growth.py [SHAPE]...

Each shape is diffed at a size and at four times that size. Linear growth gives a ratio of 4 or less, quadratic 16.
clang's own parse of an overload set is quadratic, so the times leave the parses out.
"""

import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import forksync

Shape = Callable[[int], tuple[str, str]]


def rows(pattern: str, count: int, start: int = 0) -> str:
    return "".join(pattern.format(n=n, last=n - 1) + "\n" for n in range(start, start + count))


def edited(text: str, old: str, new: str) -> tuple[str, str]:
    assert old in text
    return text, text.replace(old, new)


def constant(expression: str) -> str:
    return f"template <int N> struct S {{ static constexpr int v = {expression}; }};\n"


TAG = "template <int> struct T;\n"
PAIR = "template <class, class> struct P;\nusing A0 = int;\n"


def parentheses(depth: int) -> tuple[str, str]:
    return edited(constant("(" * depth + "N" + "+1)" * depth), "(N+", "(N*")


def repeated(frame: str, row: str, old: str, new: str) -> Shape:
    """`@` in the frame stands for the rows."""
    return lambda count: edited(frame.replace("@", "\n" + rows(row, count, 1)), old, new)


SHAPES: dict[str, tuple[int, Shape]] = {
    "parentheses": (15, parentheses),
    "parentheses past the limit": (60, parentheses),
    "long sum": (240, lambda terms: edited(constant("N" + "+1" * terms), "N+1", "1+N")),
    "alias chain": (2500, repeated(PAIR + "@", "using A{n} = A{last};", "= int", "= char")),
    "doubling aliases": (15, repeated(PAIR + "@", "using A{n} = P<A{last}, A{last}>;", "= int", "= char")),
    "one overload removed": (1000, repeated(TAG + "@", "int f(T<{n}>*);", "int f(T<5>*);", "")),
    "all overloads replaced": (1000, repeated(TAG + "@", "int f(T<{n}>*);", "(T<", "(T<-")),
    "all specialisations edited": (2500, repeated(TAG + "@", "template <> struct T<{n}> {{ int a; }};", " a", " *a")),
    "all specialisations replaced": (2500, repeated(TAG + "@", "template <> struct T<{n}> {{}};", "T<", "T<-")),
    "all members edited": (2500, repeated("struct S {@};", "int m{n};", "int", "char")),
    "every other member removed": (1250, repeated("struct S {@};", "int a{n}();\nint b{n}();", "int b", "//")),
    "enumerators shifted": (2500, repeated("enum E {@};", "e{n},", "e1,", "x, e1,")),
    "internal names renamed": (2500, repeated("namespace detail {@}", "struct a{n} {{}};", " a", " b")),
    "long body": (2500, repeated("inline void f(int x) {@}", "x += {n};", "0;", "0 + x;")),
    "all macros edited": (2500, repeated("@", "#define LIB_M{n} ({n})", ")", " + 1)")),
}


def measure(texts: tuple[str, str]) -> tuple[float, Counter[str]]:
    """CPU seconds outside the workers that parse, with an empty cache, and the findings by rule."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FORKSYNC_CACHE_DIR"] = f"{folder}/cache"
        for name, text in zip(("old", "new"), texts, strict=True):
            Path(folder, name, "include").mkdir(parents=True)
            Path(folder, name, "include/lib.h").write_text(text)
        start = time.process_time()
        findings = forksync.diff(f"{folder}/old", f"{folder}/new").findings
        return time.process_time() - start, Counter(finding.rule for finding in findings)


def main() -> None:
    for name in sys.argv[1:] or SHAPES:
        size, shape = SHAPES[name]
        (small, _), (large, rules) = measure(shape(size)), measure(shape(4 * size))
        print(f"{name:29} {4 * size:6,} in {large:5.1f} s, ratio {large / small:4.1f}  {dict(rules)}", flush=True)


if __name__ == "__main__":
    main()
