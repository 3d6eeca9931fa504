"""A class that is defined under other layout pragmas is reported, though its text is the same."""

import pytest
from workbench import write_tree

import forksync

ARGS = "template <class T> struct Args { char mode; T *data; };\n"
PUSH, POP = "#pragma pack(push, 1)\n", "#pragma pack(pop)\n"
NESTED = "template <class Q> struct Outer {\n%s" + ARGS + "%s};\n"
SPECIAL = "template <class> struct Args;\n%stemplate <class %s> struct Args<%s *> { char mode; long size; };\n%s"
MACROS = "#define LIB_PRAGMA(text) _Pragma(#text)\n#define LIB_PACK(bytes) LIB_PRAGMA(pack(push, bytes))\n"
CASES = {
    "packed": (ARGS, PUSH + ARGS + POP, ["Args"]),
    "unpacked": (PUSH + ARGS + POP, ARGS, ["Args"]),
    "wider": (PUSH + ARGS + POP, PUSH.replace("1", "2") + ARGS + POP, ["Args"]),
    "moved": (PUSH + POP + ARGS, PUSH + ARGS + POP, ["Args"]),
    "nested": (NESTED % ("", ""), NESTED % (PUSH, POP), ["Outer::Args"]),
    "special": (SPECIAL % ("", "T", "T", ""), SPECIAL % (PUSH, "U", "U", POP), ["Args<T *>"]),
    "operator_": (ARGS, '_Pragma("pack(1)")\n' + ARGS + '_Pragma("pack()")\n', ["Args"]),
    "macro": (MACROS + ARGS, MACROS + "LIB_PACK(2)\n" + ARGS + "LIB_PRAGMA(pack(pop))\n", ["Args"]),
    "prologue": (ARGS, '#include "begin.inl"\n' + ARGS + '#include "end.inl"\n', ["Args"]),
    "ms_struct": (ARGS, "#pragma ms_struct on\n" + ARGS + "#pragma ms_struct off\n", ["Args"]),
    "plain": ("struct S { char c; int n; };\n", PUSH + "struct S { char c; int n; };\n" + POP, ["S"]),
    "respelt": (PUSH + ARGS + POP, "#pragma pack(push, a)\n#pragma pack(1)\n" + ARGS + "#pragma pack(pop, a)\n", []),
    "beside": (ARGS, PUSH + "struct Added { char c; int n; };\n" + POP + ARGS, []),
    "empty": ("template <class> struct Tag {};\n", PUSH + "template <class> struct Tag {};\n" + POP, []),
}  # fmt: skip


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packing")
    for side, include in enumerate(('#include "inner.h"\n', f'{PUSH}#include "inner.h"\n{POP}')):
        files = {f"{name}.h": f"#pragma once\nnamespace {name} {{\n{case[side]}}}\n" for name, case in CASES.items()}
        files |= {"begin.inl": PUSH, "end.inl": POP, "inner.h": f"#pragma once\n{ARGS}"}
        files["outer.h"] = f"#pragma once\n{include}"
        write_tree(folder / str(side) / "include", files)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FORKSYNC_CACHE_DIR", str(folder / "cache"))
        return [finding for finding in forksync.diff(folder / "0", folder / "1").findings if finding.severity != "note"]


@pytest.mark.parametrize("name", CASES)
def test_the_classes_that_a_pragma_covers(findings, name):
    found = [(finding.rule, finding.symbol) for finding in findings if finding.path == f"include/{name}.h"]
    assert found == [("layout_changed", f"{name}::{symbol}") for symbol in CASES[name][2]]


def test_a_pragma_around_an_include_reaches_that_headers_classes(findings):
    assert [finding.rule for finding in findings if finding.path == "include/inner.h"] == ["layout_changed"]
