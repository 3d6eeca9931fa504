"""The cache never changes an answer, and a profile that compiles the same text as before is not parsed again."""

import os
import random
import re
import time

import pytest
from workbench import Repo, write_tree

import forksync
from forksync.render.json import render

CORE = """#define LIB_CONSTEXPR constexpr
#define LIB_HERE __LINE__
namespace lib {
namespace detail { int op_add(); }
constexpr int kTile = 16;
struct Shape { int rows; int columns; };
LIB_CONSTEXPR int width() { return 4; }
template <class T> int twice(T value) { return value + value; }
#ifdef XE
constexpr int kLanes = 16;
#else
constexpr int kLanes = 32;
#endif
}"""
BASE = {
    "core.h": CORE,
    "user.h": '#include "core.h"\n#define LIB_CALL(name) lib::detail::op_##name()\n'
    "inline int use() { return LIB_CALL(add) + lib::twice(1); }\nstatic_assert(lib::width() == 4);",
    "device.h": '#include "core.h"\ninline int go() {\n#ifdef ARCH\nreturn lib::Shape{1, 2}.rows;\n#endif\n'
    'return 0; }\n#if __has_include("extra.h")\nstatic_assert(lib::kLanes == 32);\n#endif',
    "named.h": "#define LIB_FILE(name) #name\n#include LIB_FILE(core.h)\nstatic_assert(lib::kTile > 8);",
    "placed.h": '#include "core.h"\nstatic_assert(LIB_HERE < 5);',
    "without.h": "inline int walk() { return lib::width(); }",
}
LINES = [
    *("", "// a comment", "#ifdef XE\nint guarded@();\n#endif", "#ifndef XE\nint plain@();\n#endif", "int added@();"),
    *("#if LIB_UNKNOWN(1)\n#endif", "#ifdef ARCH\n#error no\n#endif", "#define rows lines", "Unknown broken@();"),
    *('#include "placed.h"', "#undef LIB_HERE", "{"),
]


def edited(files, chance):
    """A header gains a line, loses one or has a number or a name changed; or a header comes or goes."""
    name = chance.choice([*BASE, "core.h", "core.h"])
    lines = files[name].split("\n")
    at = chance.randrange(len(lines))
    match chance.randrange(8):
        case 0:
            return {key: text for key, text in ({"extra.h": ""} | files).items() if key in BASE or key not in files}
        case 1:
            del lines[at]
        case 2:
            lines[at] = re.sub(r"\d+", lambda number: str(int(number[0]) + 1), lines[at], count=1)
        case 3:
            lines[at] = re.sub(r"\w+(?=\(|;)", r"\g<0>x", lines[at], count=1)
        case _:
            lines.insert(at, chance.choice(LINES).replace("@", str(chance.randrange(100))))
    return files | {name: "\n".join(lines)}


def as_files(headers):
    return {"include/extra.h": ""} | {f"include/{name}": f"#pragma once\n{text}\n" for name, text in headers.items()}


@pytest.mark.parametrize("seed", range(2))
def test_random_edits_give_the_same_bytes_warm_and_cold(seed, backend, tmp_path, monkeypatch):
    config = backend.replace(', "xe-gpu"]', ']\nheaders.alone = "none"')
    upstream = Repo.create(tmp_path / "upstream", as_files(BASE) | {"forksync.toml": config})
    upstream.commit({"include/extra.h": None})
    fork, chance, files, outputs = upstream.clone(tmp_path / "fork"), random.Random(seed), BASE, set()

    def check(cache, **options):
        monkeypatch.setenv("FORKSYNC_CACHE_DIR", str(tmp_path / cache))
        return render(forksync.check(fork, upstream, base=upstream.git("rev-parse", "HEAD"), **options))

    for step in range(6):
        files = edited(files, chance)
        fork.commit(as_files(files))
        fork.commit({} if "extra.h" in files else {"include/extra.h": None})
        warm = check("warm", since="HEAD~2")
        assert check(f"cold{step}") == check("warm"), files
        assert step % 3 or warm == check(f"cold{step}", since="HEAD~2"), files
        outputs.add(re.sub(r'"trees": \{.*?\n  \}', "", warm, flags=re.S))
    assert len(outputs) > 2


def profiles_parsed(jobs):
    parses = (job.arguments for job in jobs if not job.skip_bodies)
    return {" ".join(word[2:] for word in arguments if re.match("-D[A-Z]", word)) or "cxx" for arguments in parses}


@pytest.mark.parametrize(
    ("name", "edit", "parsed"),
    [
        ("lib.h", ("int twice", "// a comment\n\nint twice"), set()),
        ("lib.h", ("int twice", "#ifdef XE\nint fresh();\n#endif\nint twice"), {"XE"}),
        ("lib.h", ("int twice", "#ifdef OTHER\nint fresh();\n#endif\nint twice"), set()),
        ("xe.h", ("16", "8"), {"XE"}),
        ("lib.h", ("int twice", "long twice"), {"cxx", "XE"}),
    ],
)
def test_a_profile_that_compiles_the_same_lines_is_not_parsed(trees, backend, cold_cache, jobs, name, edit, parsed):
    base = {"lib.h": "int twice(int);", "top.h": '#include "lib.h"\nint top();'}
    fork = base | {"top.h": base["top.h"] + '\nint own();\n#ifdef XE\n#include "xe.h"\n#endif', "xe.h": "int a = 16;"}
    old, before = trees.make(base), trees.make(fork)
    after = trees.make(fork | {name: fork[name].replace(*edit)}, backend + 'headers.alone = "none"')
    trees.comparer.divergence(old, before)
    jobs.clear()
    trees.comparer.change(old, before, old, after, old)
    assert profiles_parsed(jobs) == parsed


# The headers, and an edit of a.h that leaves its compiled lines as they were and still breaks the build.
SAME_LINES = {
    "its own line number": ({"a.h": "static_assert(__LINE__ == 2);"}, ("static", "\nstatic")),
    "a macro's line number": (
        {"a.h": '#include "b.h"\nstatic_assert(HERE == 3);', "b.h": "#define LINE __LINE__\n#define HERE LINE"},
        ("static", "\nstatic"),
    ),
    "a pasted line number": (
        {
            "a.h": '#include "b.h"\nstatic_assert(HERE == 3);',
            "b.h": "#define CAT(a, b) a##b\n#define HERE CAT(__LI, NE__)",
        },
        ("static", "\nstatic"),
    ),
    "a system macro's line number": (
        {
            "a.h": '#include "b.h"\n\n\n\n\n\n\nstatic_assert(sizeof(TEXT(assert(1))) == kShort);',
            "b.h": "#include <assert.h>\n#define RAW(...) #__VA_ARGS__\n#define TEXT(...) RAW(__VA_ARGS__)\n"
            "constexpr int kShort = sizeof(TEXT(assert(1)));",
        },
        ("static", "\nstatic"),
    ),
    "a caller's line number": (
        {
            "a.h": '#include "b.h"\nstatic_assert(here() == 3);',
            "b.h": "constexpr int here(int line = __builtin_LINE()) { return line; }",
        },
        ("static", "\nstatic"),
    ),
    **{
        f"a system macro's line number after {pragma}": (
            {
                "a.h": f'{pragma}\n#include "b.h"\n\n\n\n\n\nstatic_assert(sizeof(TEXT(assert(1))) == kShort);',
                "b.h": "#include <assert.h>\n#define RAW(...) #__VA_ARGS__\n#define TEXT(...) RAW(__VA_ARGS__)\n"
                "constexpr int kShort = sizeof(TEXT(assert(1)));",
            },
            ("static", "\nstatic"),
        )
        for pragma in ("#pragma GCC system_header", '#pragma clang diagnostic ignored "-Wdeprecated"')
    },
    "a line directive": ({"a.h": "#line 10\n\nstatic_assert(__LINE__ == 11);"}, ("#line 10\n\n", "\n#line 10\n")),
    "an empty line after a splice": ({"a.h": "inline int f() { ret\\ \nurn 1; }"}, ("\nurn", "\n\nurn")),
    "a control character at a line's end": ({"a.h": "int f();"}, (";", ";\x1c")),
    "an empty line in a raw string": ({"a.h": 'static_assert(sizeof(R"(\n)") == 2);'}, ("(\n", "(\n\n")),
    "a condition that cannot be read": ({"a.h": "int a;"}, ("int", "#if UNKNOWN(1)\n#endif\nint")),
    "a branch that a hidden pragma opens": (
        {
            "a.h": '#define M\n_Pragma("push_macro(\\"M\\")")\n#undef M\n_Pragma("pop_macro(\\"M\\")")\n'
            "#ifdef M\nint a;\n#endif"
        },
        ("int a", "Unknown a"),
    ),
}


@pytest.mark.parametrize(("headers", "edit"), SAME_LINES.values(), ids=SAME_LINES)
def test_what_only_looks_like_the_same_text_is_parsed(trees, headers, edit):
    fork = headers | {"own.h": "int own();"}
    base, before, after = map(trees.make, (headers, fork, fork | {"a.h": headers["a.h"].replace(*edit)}))
    earlier, later = trees.comparer.change(base, before, base, after, base)
    assert (earlier.coverage["cxx"].not_compared, later.coverage["cxx"].not_compared) == ((), ("include/a.h",))


def test_an_error_moves_with_its_line(trees):
    for blank_lines in range(2):
        tree = trees.make("\n" * blank_lines + "Unknown a;")
        assert [error.line for error in trees.comparer.build_errors(tree, tree, "cxx")] == [2 + blank_lines]


@pytest.mark.parametrize("folder", ["include/own", "linked"])
def test_an_edit_inside_an_installed_sdk_is_seen_though_its_size_and_time_stay(trees, tmp_path, folder):
    config = f'sdk.own.include = ["{tmp_path}/include"]\nprofile.cxx.sdk = "own"'
    old, new = "#include <own/own.h>", "#include <own/own.h>\nstatic_assert(kOwn == 1);"
    write_tree(tmp_path, {"include/other.h": "", f"{folder}/own.h": ""})
    (tmp_path / folder / "loop").symlink_to(tmp_path / "include")
    if folder == "linked":
        (tmp_path / "include/own").symlink_to(tmp_path / folder)
    for value, rules in (("1", []), ("2", ["header_broken"])):
        (tmp_path / folder / "own.h").write_text(f"constexpr int kOwn = {value};")
        os.utime(tmp_path / folder / "own.h", (1, 1))
        assert [one.rule for one in trees.serious(old, new, config) if one.rule == "header_broken"] == rules


def test_the_time_of_a_parse_is_no_difference(trees, cold_cache):
    old = "namespace lib { constexpr char kDay[] = __DATE__, kTime[] = __TIME__; }"
    assert trees.serious(old, f"{old}\nnamespace lib {{ int a(); }}") == []
    time.sleep(1)
    assert trees.serious(old, f"{old}\nnamespace lib {{ int b(); }}") == []


def test_a_branch_that_only_a_dropped_build_compiled_is_not_judged(trees, backend):
    config = f'{backend}profile.new = {{ against = "cxx", defines = ["XE"], flags = ["-xc++", "-std=c++20"] }}\n'
    base, before = trees.make("int a();"), trees.make({"lib.h": "int a();", "xe.h": "#ifdef XE\nint b();\n#endif"})
    for builds, expected in (('["new"]', "backend_header_broken"), ("[]", "backend_branch_not_judged")):
        text = "#ifdef XE\nint b();\n#if __cplusplus >= 202002L\nint c = nope;\n#endif\n#endif"
        after = trees.make({"lib.h": "int a();", "xe.h": text}, f"backend_builds = {builds}\n{config}")
        found = trees.comparer.change(base, before, base, after, base)[1].findings
        assert {one.rule for one in found} - {"backend_api_added"} == {expected}


def test_findings_move_with_their_lines_and_need_no_parse(trees, jobs):
    base, edited = trees.make("int area(int);"), "int area(int, int);"
    for blank_lines in (0, 3):
        before, after = trees.make(edited), trees.make("\n" * blank_lines + edited, 'headers.alone = "none"')
        jobs.clear()
        (finding,) = trees.comparer.change(base, before, base, after, base)[1].findings
        assert finding.line == 2 + blank_lines
    assert profiles_parsed(jobs) == set()
