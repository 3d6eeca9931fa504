"""Under `--since`, a change to what upstream's users compile fails until it is guarded or waived."""

import shlex

import pytest
from workbench import Repo, run_cli, write_tree

import forksync

PATH, EDITED, ADDED = "include/lib/a.h", "upstream_code_edited", "upstream_code_added"
CONFIG = 'profiles = ["cxx", "xe"]\n[profile.xe]\nagainst = "cxx"\ndefines = ["XE"]\n'
HEADER = """\
#pragma once
#include "lib/b.h"
namespace lib {
template <class T> void scale(T *p, int n) {
  for (int i = 0; i < n; ++i) {
    p[i] *= 2;
  }
  log(n);
  log(0);
}
struct Tile {
  int rows;
};
#ifdef _MSC_VER
inline int msvc() { return 1; }
#endif
// end
}
"""
OTHER = "#pragma once\nnamespace lib {\ninline void log(int) {}\n}\n"
END = "// end\n"
HOOK = "#define HOOK(T) friend int hook(T) { return 2; }"
REGISTER = "#define REGISTER static inline int registered = (log(1), 0)"
TAIL = "#define TAIL ; inline void log(long) {}"
COMPUTED = "#define TEXT(x) #x\n#define OF(n) TEXT(lib/n##_config.h)\n#if __has_include(OF(user))\nint f();\n#endif"
CALL = "#define TWICE(x) ((x) * 2)\ntemplate <class T> int f(T t) { return TWICE%s; }"
FIELDS = "#ifdef _OPENMP\nstruct S {\n%s\n};\n#endif"
SIMD = "#pragma omp declare simd\n"
STARTS = "#define STARTS __attribute__((constructor))"


@pytest.fixture
def upstream(tmp_path):
    repo = Repo.create(tmp_path / "upstream", {PATH: HEADER, "include/lib/b.h": OTHER})
    repo.git("tag", "v1.0.0")
    return repo


@pytest.fixture
def fork(fork):
    fork.commit({"forksync.toml": CONFIG})
    return fork


def check(fork, **options):
    """Judges the working tree's edits."""
    return forksync.check(fork, since=options.pop("since", "HEAD"), **options)


def new(result):
    return sorted((f.rule, f.symbol) for f in result.findings if f.status == "new" and f.severity != "note")


@pytest.mark.parametrize(
    ("old", "text", "symbol"),
    [
        ("i = 0", "i = 1", "lib::scale"),
        ("return 1", "return 2", "lib::msvc"),
        ("inline int msvc() { return 1; }", "", "lib::msvc"),
        ("#ifdef _MSC_VER", "#if _MSC_VER > 1900", "lib::msvc"),
        ("  int rows;", "  int rows;\n  int area() const;", "lib::Tile::area"),
        (END, "void log(Tile const *, int, int);\n", "lib::log"),
        (END, "using lib::Tile;\n", "lib::lib::Tile"),
        (END, "#define LIB_XE 1\n", "LIB_XE"),
        (END, '#pragma GCC diagnostic ignored "-Wall"\n', "#pragma"),
        (END, "}\nint outside();\nnamespace lib {\n", "outside"),
        (END, "extern int first, rows;\n", "lib::first"),
        (END, "enum Fresh { kNew, rows };\n", "lib::Fresh"),
        (END, "inline void swap(Tile &, Tile &) {}\n", "lib::swap"),
        (END, "struct Fresh { static_assert(sizeof(long) == 8); };\n", "lib::Fresh"),
        (END, "static int started(sizeof(Tile));\n", "lib::started"),
        (END, "inline int started = (log(1), 0);\n", "lib::started"),
        (END, "inline int started{(log(1), 0)};\n", "lib::started"),
        (END, "inline int started = [] { constexpr int k = 1; log(k); return k; }();\n", "lib::started"),
        (END, '[[gnu::section(".init_array")]] constexpr auto started = &log;\n', "lib::started"),
        (END, "static void emitted() { log(1); }\n", "lib::emitted"),
        (END, "constexpr struct Fresh {} rows{};\n", "lib::Fresh"),
        (END, "void fresh(struct rows *);\n", "lib::fresh"),
        (END, "#ifdef _OPENMP\nint twice_defined() { return 1; }\n#endif\n", "lib::twice_defined"),
        (END, "#ifdef _OPENMP\nint twice_defined = 1;\n#endif\n", "lib::twice_defined"),
        (END, "[[gnu::constructor]] inline void start() {}\n", "lib::start"),
        ('#include "lib/b.h"\n', '#include "lib/b.h"\n#include <cstddef>\n', "cstddef"),
    ],
)
def test_an_edit_fails_until_it_is_guarded(fork, old, text, symbol):
    fork.edit(PATH, old, text)
    failing = check(fork).failing
    assert [finding.rule for finding in failing] == [EDITED]
    assert failing[0].symbol == symbol and failing[0].fixable
    assert forksync.fix(fork=fork, since="HEAD", write=True).passed
    assert check(fork).passed


@pytest.mark.parametrize(
    "text",
    [
        "inline int fresh(Tile tile) { return tile.rows; }",
        "template <class T> struct Fresh { T rows; };",
        "constexpr int kFresh = 4;",
        "static inline int fresh(int section, int used) { return section - used; }",
        "using Fresh = Tile;",
        "enum class Fresh { rows };",
        "namespace xe { inline void log() {} }",
        "}\nnamespace lib {\nint fresh();",
    ],
)
def test_a_declaration_under_a_new_name_is_a_warning(fork, text):
    result = check(fork.edit(PATH, END, f"{text}\n"))
    assert result.passed
    assert [rule for rule, _ in new(result)] == [ADDED]


def test_guards_comments_and_the_forks_own_headers_pass(fork):
    fork.edit(PATH, "    p[i] *= 2;", "    // Doubled.\n    p[ i ]*=2;")
    fork.edit(PATH, END, '#ifdef XE\n#define LIB_OWN\n#endif\n#ifdef LIB_OWN\n#include "lib/xe.h"\n#endif\n')
    write_tree(fork.path, {"include/lib/xe.h": "#pragma once\nint xe();\n"})
    assert new(check(fork)) == []


@pytest.mark.parametrize("macro", ["__x86_64__", "LIB_FROM_CMAKE", "EOF", "NDEBUG"])
def test_a_macro_that_others_define_is_not_the_backends(fork, macro):
    fork.edit(PATH, "  log(0);", f"#ifdef {macro}\n  return;\n#endif\n  log(0);")
    fork.edit(PATH, END, f"#if defined(XE) && !defined({macro})\n#define {macro} 1\n#endif\n")
    write_tree(fork.path, {"CMakeLists.txt": "add_compile_options(-DLIB_FROM_CMAKE)\n"})
    assert (EDITED, "lib::scale") in new(check(fork))


def test_a_place_is_one_item_with_its_harm_its_patch_and_its_waiver(fork):
    fork.edit(PATH, "i = 0", "i = 1")
    result = check(fork, patch=True)
    (place,) = result.failing
    assert new(result) == [(EDITED, "lib::scale")]
    assert (place.line, place.after) == (5, "for (int i = 1; i < n; ++i) {")
    assert "its body changed" in place.message and "+#if defined(XE)" in result.patch.text.replace(
        "def XE", " defined(XE)"
    )
    comment = run_cli("check", "--since", "HEAD", "--format", "markdown", cwd=fork).stdout
    command = next(part for part in comment.split("`") if part.startswith("forksync waive"))
    assert (
        run_cli(*shlex.split(command)[1:], cwd=fork, env={"FORKSYNC_CACHE_DIR": str(fork.path.parent / "c")}).status
        == 0
    )
    assert check(fork).passed
    assert not check(fork.edit(PATH, "*= 2", "*= 3")).passed
    fork.commit()
    assert "waiver_stale" not in [finding.rule for finding in forksync.check(fork).findings]


def test_a_sharper_error_stands_for_its_place_once(fork):
    fork.edit(PATH, "(T *p, int n)", "(T *p, int n, int more)")
    (error,) = check(fork).failing
    assert error.rule == "parameter_added"
    forksync.waive(error.id, "Agreed", fork=fork)
    assert check(fork).passed
    fork.commit()
    assert [finding.rule for finding in check(fork.edit(PATH, "i = 0", "i = 1")).failing] == [EDITED]


def test_the_baseline_does_not_lift_it(fork):
    fork.edit(PATH, "(T *p, int n)", "(T *p, int n, int more)")
    forksync.baseline(fork)
    assert [finding.rule for finding in check(fork).failing] == [EDITED]


def test_it_needs_since_and_a_backend_and_one_table_lowers_it(fork, upstream):
    fork.edit(PATH, "i = 0", "i = 1")
    assert forksync.check(fork).passed and forksync.diff(upstream, fork).passed
    for config, rules in (
        ("", "body_changed"),
        (f'{CONFIG}[[severity]]\nrule = "{EDITED}"\nlevel = "warning"\n', EDITED),
    ):
        fork.git("stash")
        fork.commit({"forksync.toml": config})
        fork.git("stash", "pop")
        result = check(fork)
        assert (result.passed, new(result)) == (True, [(rules, "lib::scale")])


def test_to_restore_bases_text_passes(fork):
    fork.edit(PATH, "i = 0", "i = 1").edit(PATH, END, "int one();\nint two();\n").edit(PATH, "return 1", "return 2")
    fork.commit()
    result = check(fork.edit(PATH, "i = 1", "i = 0").edit(PATH, "int two();\n", ""))
    assert result.passed and not {EDITED, ADDED} & {finding.rule for finding in result.findings}


@pytest.mark.parametrize(
    ("earlier", "then"),
    [
        (("  log(0);", "  if (n < 0)\n    return;\n  log(0);"), ("  if (n < 0)\n", "")),
        (("return 1", "return 2"), ("inline int msvc() { return 2; }", "")),
        ((END, "#define LIB_ON 1\n#undef LIB_ON\n"), ("#undef LIB_ON\n", "")),
    ],
)
def test_to_take_away_half_of_an_old_edit_fails(fork, earlier, then):
    fork.edit(PATH, *earlier).commit()
    assert [finding.rule for finding in check(fork.edit(PATH, *then)).failing] == [EDITED]


def test_upstreams_own_text_passes_though_upstream_has_moved_on(fork, upstream):
    upstream.edit(PATH, "i = 0", "i = 1").commit()
    upstream.edit(PATH, "log(0)", "log(1)").commit()
    upstream.commit({"include/lib/b.h": f"{OTHER}int later();\n"})
    fork.git("fetch", "upstream")
    assert check(fork.edit(PATH, "i = 0", "i = 1"), base="v1.0.0").passed


def test_a_merge_carries_the_forks_edits_over_and_adds_none(fork, upstream):
    start = fork.edit(PATH, "i = 0", "i = 1").commit()
    upstream.edit(PATH, "log(0)", "log(1)").commit({"include/lib/c.h": "#pragma once\nint c();\n"})
    fork.git("pull", "--no-rebase", "--no-edit", "upstream", "main")
    assert check(fork, since=start).passed
    assert [finding.rule for finding in check(fork.edit(PATH, "*= 2", "*= 3"), since=start).failing] == [EDITED]


def test_an_include_stands_for_the_headers_that_it_brings(fork):
    write_tree(fork.path, {"include/lib/own.h": "#pragma once\nnamespace lib { inline int own() { return 1; } }\n"})
    (place,) = check(fork.edit(PATH, "namespace lib {", '#include "lib/own.h"\nnamespace lib {')).failing
    assert (place.symbol, place.affected) == ("lib/own.h", ("include/lib/own.h",))
    fork.commit()
    assert new(check(fork.edit("include/lib/own.h", "return 1", "return 2"))).count((EDITED, "lib::own")) == 1


@pytest.mark.parametrize("path", ["include/lib/lib/b.h", "include/stdint.h", "include/vector", "include/debug/debug.h"])
def test_a_new_file_in_the_way_of_an_include_fails(fork, path):
    write_tree(fork.path, {path: OTHER.replace("{}", "{ return; }") if "b.h" in path else "#pragma once\n"})
    assert not check(fork).passed


def test_a_message_cannot_make_a_commit_upstreams(fork):
    start, edit = fork.git("rev-parse", "HEAD"), fork.edit(PATH, "i = 0", "i = 1").commit()
    fork.commit(message=f"Note\n\nTaken-early: {edit}")
    assert not check(fork, since=start).passed


@pytest.mark.parametrize(
    "config",
    [
        f'fail_on = "never"\n{CONFIG}',
        f'base = "HEAD"\n{CONFIG}',
        f'upstream = "./"\n{CONFIG}',
        f'{CONFIG}[[severity]]\nrule = "upstream_code_*"\nlevel = "off"\n',
        f'{CONFIG}[api]\nbackend_macros = ["_MSC_*"]\n',
        f'{CONFIG}[headers]\nroots = ["other"]\n',
        "",
    ],
)
def test_a_change_cannot_weaken_the_gate_that_judges_it(fork, config):
    start = fork.commit({"other/c.h": "int c();\n"})
    fork.edit(PATH, "return 1", "return 2").commit({"forksync.toml": config})
    run = run_cli("check", "--since", start, "--no-patch", cwd=fork)
    assert run.status == 1 or "has no headers under other" in run.stderr


def test_settings_alone_may_change(fork):
    write_tree(fork.path, {"forksync.toml": f'{CONFIG}[[severity]]\nrule = "{EDITED}"\nlevel = "warning"\n'})
    assert (check(fork).passed, new(check(fork))) == (True, [("policy_edited", "forksync.toml")])


@pytest.mark.parametrize(
    ("base", "main", "change", "others"),
    [
        ('#if __has_include("lib/opt.h")\nint f();\n#endif', None, None, {"include/lib/opt.h": ""}),
        ("#if V >= 0\nint f();\n#endif", None, "#if V > -1\nint f();\n#endif", {}),
        ("#ifdef V\nint f();\n#endif", None, "#if defined(V) || V\nint f();\n#endif", {}),
        ("", None, "#ifdef OPT\n#if defined(XE) && XE_VERSION(2)\nint f();\n#endif\n#endif", {}),
        ("#define HALF(x) (x >> 1)", None, "#define HALF(x) (x > > 1)", {}),
        ('#define TEXT "a" _S', None, '#define TEXT "a"_S', {}),
        (STARTS, None, STARTS + "\nSTARTS static void fresh() {}", {}),
        (HOOK, None, HOOK + "\nstruct Fresh { HOOK(Tile) };", {}),
        (REGISTER, None, REGISTER + "\nstruct Fresh { REGISTER; };", {}),
        (TAIL, None, TAIL + "\nint fresh() TAIL;", {}),
        (CALL % "(t)", None, CALL % "\n#ifdef XE\n(t + 1)\n#else\n(t)\n#endif\n", {}),
        ("", None, "#ifdef XE\n#ifdef OLD\n#error too old — upgrade\n#endif\n#endif", {}),
        (FIELDS % "int a;\nint b;", FIELDS % "long a;\nint b;", FIELDS % "int b;\nint a;", {}),
        (
            "#define MORE int more;",
            None,
            "#define MORE int more;\nint fresh();\n}\nnamespace lib {\nMORE }\nnamespace lib {",
            {},
        ),
        (SIMD + "inline int f();", None, SIMD + "constexpr int kFresh = 1;\ninline int f();", {}),
        (COMPUTED, None, None, {"include/lib/user_config.h": ""}),
        ("", None, 'extern "C" {\ninline int getpagesize() { return 7; }\n}', {}),
        (
            "#define PICK(x) pick_##x\nusing P = decltype(PICK(a)(Tile()));",
            None,
            "#define PICK(x) pick_##x\nusing P = decltype(PICK(a)(Tile()));\nint pick_a(Tile);",
            {},
        ),
        (
            "",
            "#ifdef FAST\nint f();\n#endif",
            "#ifdef FAST\nlong f();\n#endif",
            {"include/lib/xe.h": "#ifdef XE\n#define FAST\n#endif\n"},
        ),
        (
            "inline int f() { return 1; }",
            "int g(long);\nint g(int);\ninline int f() { return g(1); }",
            "int g(long);\ninline int f() { return g(1); }",
            {},
        ),
    ],
    ids=[
        "a tested file",
        "an unsigned macro",
        "an empty macro",
        "a call in a guard",
        "a shift",
        "a suffix",
        "an attribute",
        "a macro's friend",
        "a macro's initialiser",
        "a macro's overload",
        "a guard inside a macro's call",
        "a stray character",
        "a restored field in another place",
        "a macro between braces",
        "a pragma's declaration",
        "a computed file name",
        "C linkage",
        "a pasted name",
        "an option",
        "in use",
    ],
)
def test_what_changes_code_from_a_distance_fails(fork, upstream, base, main, change, others):
    def text(code):
        return {PATH: HEADER.replace(END, f"{code}\n")}

    upstream.commit(text(base))
    fork.git("pull", "--no-rebase", "--no-edit", "upstream", "main")
    if main:
        fork.commit(text(main))
    write_tree(fork.path, text(change or base) | others)
    assert not check(fork).passed


def test_a_respaced_macro_and_an_include_that_brings_nothing_pass(fork):
    fork.edit(PATH, "#ifdef _MSC_VER", "#define TWICE(x) ((x)*2)\n#ifdef _MSC_VER").commit()
    fork.edit(PATH, "((x)*2)", "\\\n  ( (x) * 2 )").edit(PATH, "#pragma once\n", '#pragma once\n#include "lib/xe.h"\n')
    write_tree(fork.path, {"include/lib/xe.h": "#pragma once\n#ifdef XE\nint lanes();\n#endif\n"})
    assert new(check(fork)) == []
    fork.commit()
    fork.edit("include/lib/b.h", "#pragma once\n", '#pragma once\n#include "lib/xe.h"\n')
    assert new(check(fork.edit(PATH, '#include "lib/xe.h"\n', ""))) == []


def test_a_namespace_or_an_umbrella_header_with_only_the_backends_code_passes(fork):
    own = {"all.h": '#include "lib/xe.h"', "xe.h": "#ifdef XE\nint lanes();\n#endif"}
    write_tree(fork.path / "include/lib", {name: f"#pragma once\n{text}\n" for name, text in own.items()})
    write_tree(fork.path, {PATH: HEADER + 'namespace lib {\n#ifdef XE\nint own();\n#endif\n}\n#include "lib/all.h"\n'})
    assert new(check(fork)) == []


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        ("#ifdef XE\n#include <cstddef>\n#endif\n{open}{option}#endif\n", True),
        ("{open}{option}#endif\n#ifdef XE\n#include <cstddef>\n#endif\n", True),
        ("{open}#endif\n{option}", False),
    ],
)
def test_only_the_backends_directives_may_leave_an_include_guard(fork, upstream, text, passes):
    parts = {
        "open": "#ifndef C_H\n#define C_H\ninline int c() { return 1; }\n",
        "option": "#ifdef A\n#undef B\n#endif\n",
    }
    upstream.commit({"include/lib/c.h": "{open}{option}#endif\n".format(**parts)})
    fork.git("pull", "--no-rebase", "--no-edit", "upstream", "main")
    write_tree(fork.path, {"include/lib/c.h": text.format(**parts)})
    assert check(fork).passed is passes


@pytest.mark.parametrize(
    ("include", "use", "passes"),
    [
        ('"lib/own.h"', "Own<T>::value", False),
        ("<vector>", "std::vector<T>(2).size()", False),
        ('"lib/own.h"', "2", True),
        ("<vector>", "2", True),
    ],
)
def test_an_include_of_the_forks_may_go_only_if_its_edits_do_not_need_it(fork, include, use, passes):
    own = "#pragma once\nnamespace lib { template <class T> struct Own { static const int value = 2; }; }\n"
    fork.edit("include/lib/b.h", "namespace", f"#include {include}\nnamespace")
    fork.edit(PATH, "  log(0);", f"#ifdef _OPENMP\n  log({use});\n#endif\n  log(0);").commit({"include/lib/own.h": own})
    fork.edit("include/lib/b.h", f"#include {include}\n", f"#ifdef XE\n#include {include}\n#endif\n")
    assert check(fork).passed is passes


def test_a_member_defined_outside_a_new_class_is_new_too(fork):
    fork.edit(
        PATH, END, "template <class T> struct Zed { T rows(); };\ntemplate <class T> T Zed<T>::rows() { return {}; }\n"
    )
    assert {rule for rule, _ in new(check(fork))} == {ADDED}


def tangled(count):
    """A condition whose decision diagram doubles with each pair, as that of CUTLASS's `arch/config.h` does."""
    return " || ".join(f"(defined(A{number}) && defined(B{number}))" for number in range(count))


@pytest.mark.parametrize(
    ("old", "text", "rules"),
    [
        (END, "#ifdef XE\ninline int lanes() { return 16; }\n#endif\n", set()),
        ("int many()", "long many()", {EDITED}),
        ("defined(B7)", "defined(C7)", {EDITED}),
    ],
)
def test_a_condition_that_is_too_complex_to_work_out_is_compared_by_its_text(upstream, fork, old, text, rules):
    header = HEADER.replace(END, f"#if {tangled(18)}\nint many();\n#endif\n{END}")
    upstream.commit({PATH: header})
    fork.git("pull", "--quiet", "--no-rebase", "upstream", "main")
    write_tree(fork.path, {PATH: header.replace(old, text)})
    result = check(fork)
    assert {finding.rule for finding in result.failing} == rules
    assert result.drop_in.identical == 2 - len(rules)


def test_a_header_whose_conditions_cannot_be_followed_does_not_stop_the_gate(upstream, fork):
    upstream.commit({"include/lib/c.h": '#pragma once\n_Pragma("pop_macro(\\"X\\")")\n#ifdef LEVEL\n#endif\n'})
    fork.git("pull", "--quiet", "--no-rebase", "upstream", "main")
    write_tree(fork.path, {PATH: HEADER.replace(END, "#if LEVEL > 1\nint level();\n#endif\n")})
    assert (EDITED, "lib/a.h") in new(check(fork))
