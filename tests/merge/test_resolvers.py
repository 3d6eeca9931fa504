"""Each resolver settles its own kind of conflict, and leaves the near misses to a person."""

import pytest

from forksync.merge.settings import RESOLVERS

OLD, NEW = (f" * Copyright (c) 2017 - {year} Upstream Inc.\n" for year in (2025, 2026))
PORTERS = " * Copyright (C) 2025 Porters Ltd.\n"
ASSERT = "#include <cassert>\n"


def inside(opening, closing="}\n"):
    return lambda *bodies: tuple(f"{opening}\n{body}{closing}" for body in bodies)


namespace = inside("namespace lib {\nint first();")
record = inside("struct S {\n  int first;", "};\n")
function = inside("void f() {\n  first();")
enumeration = inside("enum E {\n  first,", "};\n")

# resolver, then base, fork, upstream and the result
SETTLED = {
    "year beside a new holder": ("copyright", OLD, OLD + PORTERS, NEW, NEW + PORTERS),
    "the later year": ("copyright", OLD, OLD.replace("2025", "2027"), NEW, OLD.replace("2025", "2027")),
    "a holder that the fork replaced": ("copyright", OLD, PORTERS, NEW, PORTERS),
    "two new holders": ("copyright", "/*\n */\n", f"/*\n{PORTERS} */\n", f"/*\n{NEW} */\n", f"/*\n{NEW}{PORTERS} */\n"),
    "trailing blanks": ("whitespace", "int a; \n", "int a;\n", "long a; \n", "long a; \n"),
    "literal operator": ("whitespace", *(f"T operator{s}_x(int);\n" for s in (' "" ', ' ""', '""', '""'))),
    "an empty line": ("whitespace", "a;\nb;\n", "a;\nnew;\nb;\n", "a;\n\nb;\n", "a;\nnew;\nb;\n"),
    "indentation": ("whitespace", "a;\nb;\n", "a;\nc;\n", "  a;\n  b;\n", "  a;\nc;\n"),
    "line ends": ("whitespace", "a;\nb;\n", "a;\r\nb;\r\n", "a;\nc;\n", "a;\r\nc;\r\n"),
    "the last line end": ("whitespace", "a;\nb;", "a;\nb;\n", "a;\nc;", "a;\nc;\n"),
    "no last line end": ("whitespace", "a; \nb;", "a;\nb;", "a; \nc;", "a;\nc;"),
    "an edit to a wrapped line": (
        "wrappers",
        *function("i = threadIdx.x;\n", "i = ThreadIdxX();\n", "i = threadIdx.x + 1;\n", "i = ThreadIdxX() + 1;\n"),
    ),
    "a wrapped line removed": ("wrappers", *function("__syncwarp();\n", "syncwarp();\n", "", "")),
    "two guards": (
        "guards",
        f"int a;\n{ASSERT}int b;\n",
        f"int a;\n#if !SYCL\n{ASSERT}#endif\nint b;\n",
        f"int a;\n#ifndef QNX\n{ASSERT}#endif\nint b;\n",
        f"int a;\n#if !SYCL\n#ifndef QNX\n{ASSERT}#endif\n#endif\nint b;\n",
    ),
    "two includes": ("additions", *namespace("", "#include <a>\n", "#include <b>\n", "#include <b>\n#include <a>\n")),
    "two types": (
        "additions",
        *namespace(
            "",
            "#if SYCL\nstruct Xe {};\n#endif\n",
            "struct Sm {\n};\n",
            "struct Sm {\n};\n#if SYCL\nstruct Xe {};\n#endif\n",
        ),
    ),
    "templates that git slides": (
        "additions",
        *(
            "".join(f"template <class T>\nstruct {name} {{}};\n" for name in names)
            for names in ("AZ", "AXZ", "ASZ", "ASXZ")
        ),
    ),
    "one overload on both sides": (
        "additions",
        *record("", "  S(double);\n", "  S(double);\n  S(char);\n", "  S(double);\n  S(char);\n"),
    ),
    "a note beside an include that both add": (
        "additions",
        *namespace(
            "", "#include <a>\n// note\n", "#include <a>\n#include <b>\n", "#include <a>\n#include <b>\n// note\n"
        ),
    ),
    "a method and a field": (
        "additions",
        *record("", "int f() { return 1; }\n", "int b;\n", "int b;\nint f() { return 1; }\n"),
    ),
}

LEFT = {
    "different values": ("int a = 1;\n", "int a = 2;\n", "int a = 3;\n"),
    "neighbouring lines": ("a;\nb;\n", "A;\nb;\n", "a;\nB;\n"),
    "neighbouring lines and a blank": ("a;\nb;\nc; \n", "A;\nb;\nc;\n", "a;\nB;\nc; \n"),
    "code beside a year": (OLD + "int a = 1;\n", OLD + "int a = 2;\n", NEW + "int a = 3;\n"),
    "a year in code": tuple(f'"Copyright {year} Upstream"\n' for year in (2024, 2025, 2026)),
    "a new holder's name": (OLD, OLD.replace("Upstream", "Porters"), OLD.replace("Upstream", "Buyers")),
    "blanks in a string": ('s = "a b";\n', 's = "a  b";\n', 't = "a b";\n'),
    "blanks in a raw string": tuple(f's = R"(\n{line}\n)";\n' for line in ("a b", "a  b", "a c")),
    "a blank after a macro's name": ("#define F(x) 1\n", "#define F (x) 1\n", "#define F(x) 2\n"),
    "an empty line that ends a macro": tuple(f"#define F \\\n{line}b\n" for line in ("", "\n", "a \\\n")),
    "a blank between operators": ("a - -b;\n", "a --b;\n", "a - -c;\n"),
    "the wrong wrapper": function("i = gridDim.y;\n", "i = GridDimX();\n", "i = gridDim.y + 1;\n"),
    "a wrapper and an edit": function("i = threadIdx.x;\n", "i = 2 * ThreadIdxX();\n", "i = threadIdx.x + 1;\n"),
    "an argument that the wrapper lacks": function("__syncwarp();\n", "syncwarp();\n", "__syncwarp(mask);\n"),
    "two guards on code": tuple(f"a;\n{s}b;\n" for s in ("f();\n", "#if A\nf();\n#endif\n", "#if B\nf();\n#endif\n")),
    "a guard on a deleted include": (f"a;\n{ASSERT}b;\n", "a;\nb;\n", f"a;\n#if B\n{ASSERT}#endif\nb;\n"),
    "two statements": function("", "int a = next();\n", "int b = next();\n"),
    "two enumerators": enumeration("", "a,\n", "b,\n"),
    "two fields": record("", "int a;\n", "int b;\n"),
    "two virtual functions": record("", "virtual void a();\n", "virtual void b();\n"),
    "a change of access": record("", "void a();\n", "private:\nvoid b();\n"),
    "one name twice": namespace("", "inline int f() { return 1; }\n", "inline int f() { return 2; }\n"),
    "one name, in a list": namespace("", "int a, b;\n", "int c, a;\n"),
    "one macro twice": namespace("", "#define N 1\n", "#define N 2\n"),
    "one string constant twice": namespace("", 'auto s = "a b";\n', 'auto s = "ab";\n'),
    "a macro that changes the other side": namespace("", "int lanes();\n", "#define lanes 32\n"),
    "two specialisations": namespace("", "template <> struct T<int> {};\n", "template <> struct T<long> { int a; };\n"),
    "half a conditional": ("#if A\na;\n", "#if A\na;\n#else\nint b;\n", "#if A\na;\nint c;\n"),
    "after a template head": tuple(
        f"template <class T>\n{s}int z;\n" for s in ("", "struct A {};\n", "struct B {};\n")
    ),
    "a pragma": namespace("", "#pragma pack(1)\n", "struct B { int b; };\n"),
    "inside a comment": tuple(f"/* text\n{s}*/\n" for s in ("", "int a;\n", "int b;\n")),
    "a macro with and without parameters": namespace("", "#define F(x)\n", "#define F (x)\n"),
    "one include, with a comment on one side": namespace("", "#include <a> // keep\n", "#include <a>\n#include <b>\n"),
    "two calls at the top of a file": tuple(f"int a();\n{s}int z();\n" for s in ("", "first();\n", "second();\n")),
    "two assignments": tuple(f"int a();\n{s}int z();\n" for s in ("", "x = 1;\n", "y.z = 2;\n")),
    "two variables at the top of a file": tuple(f"int a();\n{s}int z();\n" for s in ("", "int x;\n", "int y;\n")),
    "two initialisers that run": namespace("", "inline int a = next();\n", "inline int b = take();\n"),
    "two fields that macros declare": record("", "FIELD(a);\n", "MEMBER(b);\n"),
    "two fields of new types": record("", "struct A {} a;\n", "enum B { x } b;\n"),
    "two fields with a constant each": record("", "static constexpr int n = 1; int a;\n", "using T = int; int b;\n"),
    "two includes in a class": record("", '#include "a.inc"\n', '#include "b.inc"\n'),
    "two fields in two orders": record("", "int a;\nint b;\n", "int b;\nint a;\n"),
    "a macro above a shared include": namespace("", "#define WIDE\n#include <a>\n", "#include <a>\nint f();\n"),
    "blanks in a string after an apostrophe": tuple(
        f"/* it's */ {s}\n" for s in ('s = "don\'t a b";', 's = "don\'t a  b";', 't = "don\'t a b";')
    ),
    "the same, after a long comment": tuple(
        f"/*\nit's */ {s}\n" for s in ('s = "don\'t a b";', 's = "don\'t a  b";', 't = "don\'t a b";')
    ),
    "blanks in a continued string": tuple(f's = "a\\\n{line}";\n' for line in ("b c", " b c", "b d")),
    "blanks in a comment": ("int a; // x | y\n", "int a; // x   | y\n", "long a; // x | y\n"),
    "blanks in a message": ("#error a b\n", "#error a  b\n", "#error a c\n"),
    "a blank before a suffix": ('f("a" s);\n', 'f("a"s);\n', 'g("a" s);\n'),
    "line ends in a file of both kinds": ("a;\nb;\nc;\n", "a;\r\nb;\r\nc;\n", "a;\nB;\nc;\n"),
    "two new files": ("", "int a;\n", "int b;\n"),
}


@pytest.mark.parametrize("case", SETTLED)
def test_a_mechanical_conflict_is_settled(merge_text, case):
    resolver, *sides, result = SETTLED[case]
    assert merge_text(*sides) == (result, {resolver})


@pytest.mark.parametrize("case", SETTLED)
def test_it_stays_a_conflict_without_its_resolver(merge_text, case):
    resolver, *sides, _ = SETTLED[case]
    assert merge_text(*sides, enabled=[])[1] == set()
    assert resolver not in merge_text(*sides, enabled=set(RESOLVERS) - {resolver})[1]


@pytest.mark.parametrize("case", LEFT)
def test_what_is_not_shown_safe_is_left(merge_text, case):
    assert merge_text(*LEFT[case])[0] is None


@pytest.mark.parametrize(
    "sides",
    [
        ("if a:\n    b()\n", "if a:\n    c()\n", "if a:\n        b()\n"),
        tuple(f'T = """\n{line}\n"""\n' for line in ("a", "a ", "b")),
        ("a = 1\n", "a = 1\nb = 2\n", "a = 1\nc = 3\n"),
    ],
)
def test_python_is_not_merged_as_if_it_were_cxx(merge_text, sides):
    assert merge_text(*sides, path="tool.py")[0] is None


@pytest.mark.parametrize(
    ("path", "sides"),
    [
        ("README.md", ("a\n", "a  \n", "b\n")),
        ("Makefile", ("A = a\n", "A = a \n", "A = b\n")),
        ("fix.patch", (" a\n", " a\n \n", " b\n")),
        ("CMakeLists.txt", tuple(f'set(A "\n{line}\n")\n' for line in ("a", "a ", "b"))),
        ("include/body.inl", tuple(f"a();\n{line}z();\n" for line in ("", "Lock x(m);\n", "Lock y(n);\n"))),
    ],
)
def test_what_may_have_a_meaning_in_that_kind_of_file_is_left(merge_text, path, sides):
    assert merge_text(*sides, path=path)[0] is None


def test_resolvers_work_together_on_one_hunk(merge_text):
    base = f"/*\n{OLD} */ \n__syncwarp();\nb();\n"
    fork = f"/*\n{OLD}{PORTERS} */\nsyncwarp();\nb();\n"
    upstream = f"/*\n{NEW} */ \n__syncwarp();\nc();\n"
    assert merge_text(base, fork, upstream)[0] == f"/*\n{NEW}{PORTERS} */\nsyncwarp();\nc();\n"


@pytest.mark.parametrize(
    ("path", "text", "ours", "theirs", "is_settled"),
    [
        ("a.py", "T = {\n  A.a: 1,\n%s}\n", "\n  A.xe: 2,\n", "  A.sm: 3,  # new\n", True),
        ("a.py", "T = {\n  A.a: 1,\n%s}\n", "  A.b: 2,\n", "  A.b: 3,\n", False),
        ("a.py", "T = {\n  A.a: 1,\n%s}\n", "  A.b: 2,\n", "  A.c: 3\n", False),
        ("a.py", "T = {\n  A.a: 1,\n%s}\n", "  **more,\n", "  A.c: 3,\n", False),
        ("a.py", "__all__ = [\n  'a',\n%s]\n", "  'xe',\n", "  'sm',\n", True),
        ("a.py", "STEPS = [\n  'a',\n%s]\n", "  'xe',\n", "  'sm',\n", False),
        ("a.py", "T = {\n  1: [\n  'a',\n%s]}\n", "  'xe',\n", "  'sm',\n", False),
        ("CMakeLists.txt", "add_library(x\n  a.cpp # (\n%s)\n", "  xe.cpp\n", "  sm.cu\n", True),
        ("a.cmake", "add_custom_target(x DEPENDS\n  a\n%s)\n", "  xe\n", "  sm\n", True),
        ("a.cmake", "target_link_libraries(x\n  a\n%s)\n", "  xe\n", "  sm\n", False),
        ("a.cmake", "add_library(x\n  a.cpp\n%s)\n", "  PRIVATE xe.cpp\n", "  sm.cu\n", False),
        ("a.cmake", "set(A 1)\n%s", "set(B 1)\n", "set(C ${B})\n", False),
    ],
)
def test_additions_to_a_list_merge_only_where_order_has_no_meaning(merge_text, path, text, ours, theirs, is_settled):
    merged, _ = merge_text(text % "", text % ours, text % theirs, path)
    assert merged == (text % (theirs + ours) if is_settled else None)


@pytest.mark.parametrize("text", ["#define M \\\n  f(%s)\n", "auto s = STR(\n  %s);\n", "assert(%s);\n"])
def test_blanks_that_a_macro_may_stringify_are_content(merge_text, text):
    assert merge_text(text % "a+b", text % "a + b", text % "a+c")[0] is None
