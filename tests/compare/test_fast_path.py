"""After a small edit, earlier parses are reused. The findings must be those of a cold run."""

import pytest

CORE = """namespace lib {
constexpr int kTile = 16;
struct Shape { int rows; int columns; };
template <class T> int twice(T value) { return value + value; }
inline int lanes() { return 32; }
template <class T> int thrice(T value) { return 3 * value; }
template <class T> constexpr int rank(T) { return 2; }
template <class T> struct Box { T kept; T get() const { return kept; } T operator-() const { return -kept; } };
constexpr int width() { return 4; }
inline int spare() { return 1; }
struct Pitch { int step; };
inline int pace(int step) { return step; }
}"""
BASE = {
    "core.h": CORE,
    "user.h": '#include "core.h"\nnamespace lib { static_assert(kTile == 16);\ninline int use() { return twice(1); } }',
    "generic.h": '#include "core.h"\nnamespace lib { template <class T> int f(T a) { return thrice(a) + lanes(); } }',
    "device.h": '#include "core.h"\nnamespace lib { inline int go() {\n'
    "#ifdef ARCH\nreturn Shape{1, 2}.rows;\n#endif\nreturn 0; } }",
    "stages.h": '#include "core.h"\nnamespace lib { constexpr int kStages = 3; using Step = Pitch; }',
    "without.h": "namespace lib { inline int walk() { return pace(1); } }",
    **{f"other{number}.h": f"namespace lib {{ struct Other{number} {{}}; }}" for number in range(6)},
}
FORK = BASE | {
    "stages.h": BASE["stages.h"].replace("3", "kDepth + 1")
    + "\ninline int own_step() { return lib::Step{}.step + lib::Step{}.later; }",
    "core.h": CORE.replace(
        "inline int spare", "constexpr int kDepth = 2;\ninline int own() { return 3; }\ninline int spare"
    )
    + "\nUnknown broken();",
    "device.h": BASE["device.h"].replace(
        "return 0;",
        "\n#ifdef XE_DEVICE\nstatic_assert(rank(1) == 2 && width() == 4);\n"
        "return own() + Box<int>{}.get() + -Box<int>{};\n#endif\nreturn 0;",
    ),
}
HELPER = """template <class T> int times(T value) { return 3 * value; }
template <class T> int thrice(T value) { return times(value); }"""
EDITS = {
    "a comment": ("namespace lib {", "// a comment\n\nnamespace lib {"),
    "a new function": ("constexpr int kTile", "inline int fresh() { return 0; }\nconstexpr int kTile"),
    "a guarded function": (
        "constexpr int kTile",
        "#ifdef XE\ninline int fresh() { return 0; }\n#endif\nconstexpr int kTile",
    ),
    "a function that does not compile": (
        "constexpr int kTile",
        "inline int fresh() { return gone; }\nconstexpr int kTile",
    ),
    "a function that clashes": ("constexpr int kTile", "inline int use() { return 0; }\nconstexpr int kTile"),
    "a namespace reopened": ("Unknown broken", "namespace lib { inline int fresh() { return 0; } }\nUnknown broken"),
    "a namespace renamed": ("namespace lib {", "namespace other {"),
    "an unused body": ("return 1;", "return 2;"),
    "an unused signature": ("spare()", "spare(int)"),
    "a body that fails elsewhere": ("value + value", "value.twice()"),
    "a body that nothing instantiates": ("3 * value", "value.thrice()"),
    "a body that is no template": ("return 32;", "return 16;"),
    "a body that instantiates a faulty template": ("return 32;", "return twice(Shape{});"),
    "a template's result that only a device pass asks for": ("(T) { return 2;", "(T) { return 3;"),
    "a result that only a device pass asks for": ("return 4;", "return 5;"),
    "a member that only a device pass instantiates": ("{ return kept; }", "{ return kept.get(); }"),
    "an operator that only a device pass instantiates": ("-kept", "-kept.get()"),
    "a signature that only the backend sees": (
        "constexpr int kTile",
        "#ifdef XE\nint lanes(int = 0);\n#endif\nconstexpr int kTile",
    ),
    "a constant": ("kTile = 16", "kTile = 8"),
    "the order of fields": ("int rows; int columns;", "int columns; int rows;"),
    "what only a device pass uses": ("own()", "mine()"),
    "a guard around what a device pass uses": (
        "inline int own() { return 3; }",
        "#ifndef XE_DEVICE\ninline int own() { return 3; }\n#endif",
    ),
    "the fault": ("Unknown broken", "int broken"),
    "a constant that another header's follows": ("kDepth = 2", "kDepth = 3"),
    "a field that another header uses": ("{ int step; }", "{ int stride; }"),
    "a field that another header lacked": ("{ int step; }", "{ int step; int later; }"),
    "a signature that its users still fit": ("pace(int step)", "pace(int step, int = 0)"),
    "a signature that a header uses without including it": ("pace(int step)", "pace(int step, int)"),
    "a helper taken out of a body": ("template <class T> int thrice(T value) { return 3 * value; }", HELPER),
    "a new member that an instantiated class cannot declare": ("T kept;", "T kept; typename T::Row row() const;"),
    "a variable after a class": ("{ int step; };", "{ int step; } use;"),
    "a new include": ("namespace lib {", '#include "other0.h"\nnamespace lib {'),
}


def run_change(trees, backend, edit):
    edited = FORK | {"core.h": FORK["core.h"].replace(*edit)}
    base, before, after = trees.make(BASE), trees.make(FORK), trees.make(edited, backend)
    return base, after, trees.comparer.change(base, before, base, after, base)[1]


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_the_fast_path_gives_what_a_cold_run_gives(trees, backend, edit, tmp_path, monkeypatch):
    base, after, fast = run_change(trees, backend, edit)
    monkeypatch.setenv("FORKSYNC_CACHE_DIR", str(tmp_path / "cold"))
    cold = trees.comparer.divergence(base, after)
    assert [one for one in fast.findings if one.rule != "fork_api_broken"] == list(cold.findings)
    assert (fast.coverage, fast.parity) == (cold.coverage, cold.parity)


@pytest.mark.parametrize(
    ("edit", "with_users", "whole"),
    [
        (("return 1; }", "return 1; }\ninline int extra() { return 2; }"), 0, 0),
        (EDITS["a namespace reopened"], 0, 0),
        (("3 * value", "value * 3"), 0, 0),
        (EDITS["a helper taken out of a body"], 0, 0),
        (("return 32;", "return 64;"), 0, 0),
        (("value + value", "2 * value"), 2, 0),
        (("constexpr int kTile", "#ifdef XE\nint lanes(int);\n#endif\nconstexpr int kTile"), 1, 0),
        (EDITS["a constant that another header's follows"], 2, 0),
        (EDITS["a field that another header uses"], 2, 2),
        (EDITS["the order of fields"], 0, 2),
    ],
)
def test_a_profile_parses_only_what_can_notice_an_edit(trees, backend, cold_cache, jobs, edit, with_users, whole):
    run_change(trees, backend, EDITS["a comment"])
    jobs.clear()
    run_change(trees, backend, edit)
    parses = [job.main for job in jobs if not job.skip_bodies]
    wide = ["other0.h" in main for main in parses if "user.h" in main and "device.h" in main]
    assert parses and (wide.count(False), wide.count(True)) == (with_users, whole)


PART = "namespace lib { template <class T> int padded(T value) { return value + kTile; } }"


@pytest.mark.parametrize("body", ["kTile + value", "value + kGone"])
def test_a_header_that_needs_what_came_before_is_parsed_through_its_includer(trees, backend, jobs, body):
    def fork(part):
        return FORK | {"part.h": part, "user.h": FORK["user.h"] + '\n#ifdef XE\n#include "part.h"\n#endif'}

    base, before = trees.make(BASE), trees.make(fork(PART))
    after = trees.make(fork(PART.replace("value + kTile", body)), backend)
    earlier = trees.comparer.divergence(base, before).findings
    jobs.clear()
    found = trees.comparer.change(base, before, base, after, base)[1].findings
    fresh = [one.path for one in found if one not in earlier]
    assert jobs and all("-DXE" in job.arguments for job in jobs)
    whole = any("other0.h" in job.main for job in jobs)
    assert (whole, fresh) == ((True, ["include/part.h"]) if "kGone" in body else (False, []))


ORDERED = {
    "early.h": "constexpr int kEarly = 1;",
    "helper.h": "constexpr int kHelper = 1;",
    "late.h": "constexpr int kLate = 1;",
    "top.h": '#include "early.h"\n#include "helper.h"\n#include "late.h"\nstatic_assert(kEarly + kLate > 0);',
}


@pytest.mark.parametrize(
    ("header", "before", "after", "is_parsed", "broken"),
    [
        ("late.h", "2", "kHelper", False, ["late.h"]),
        ("early.h", "2", "kHelper", True, ["early.h"]),
        ("early.h", "kHelper", "2", True, []),
    ],
)
def test_a_header_is_parsed_alone_unless_it_meets_the_edit_as_the_whole_tree_does(
    trees, cold_cache, jobs, header, before, after, is_parsed, broken
):
    def fork(value):
        return trees.make(ORDERED | {header: ORDERED[header].replace("1", value)}, config)

    config = 'headers.first = ["include/helper.h", "include/top.h"]'
    base, old, new = trees.make(ORDERED), fork(before), fork(after)
    trees.comparer.divergence(base, old)
    jobs.clear()
    found = trees.comparer.change(base, old, base, new, base)[1].findings
    assert any(job.main == '#include "/tree/include/top.h"\n' for job in jobs) == is_parsed
    assert [one.symbol for one in found if one.rule == "header_not_standalone"] == broken


@pytest.mark.parametrize(("body", "broken"), [("Lent{}.size + 1", []), ("Lent{}.size + Later{}.size", ["needy.h"])])
def test_a_header_that_forgets_an_include_is_parsed_behind_what_it_lacks(trees, cold_cache, jobs, body, broken):
    files = BASE | {
        "lender.h": "struct Lent { int size; };",
        "needy.h": "inline int need() { return Lent{}.size; }",
        "z.h": "struct Later { int size; };",
    }
    base, before, after = (
        trees.make(files | {"needy.h": files["needy.h"].replace("Lent{}.size", one)})
        for one in ("Lent{}.size", "-Lent{}.size", body)
    )
    trees.comparer.divergence(base, before)
    jobs.clear()
    found = trees.comparer.change(base, before, base, after, base)[1].findings
    assert [one.symbol for one in found if one.rule == "header_broken"] == broken
    assert any("other0.h" in job.main and not job.skip_bodies for job in jobs) == bool(broken)


@pytest.mark.parametrize(
    ("top", "is_parsed"), [('int pick(char);\n#include "z.h"', True), ('#include "z.h"\nint pick(char);', False)]
)
def test_an_includer_is_parsed_if_it_declares_an_edits_word_before_the_include(trees, cold_cache, jobs, top, is_parsed):
    body = "int pick(long);\ninline int picked() { return pick(@L); }"
    base, before, after = (trees.make(BASE | {"top.h": top, "z.h": body.replace("@", one)}) for one in "123")
    trees.comparer.divergence(base, before)
    jobs.clear()
    trees.comparer.change(base, before, base, after, base)
    assert [job.main.count("top.h") for job in jobs if job.walk is not None] == [is_parsed]
