"""PASS means that the merge builds: semantic conflicts are settled or fail the sync."""

import pytest
from workbench import run_cli

import forksync
from forksync.merge.semantic.syntax import syntax_fault

API, LAST = "include/api.h", "constexpr int kTile = 4;"


def fixes(result):
    return [(item.path, item.line) for item in result.record.adjustments if item.resolver == "fix"]


def test_a_new_include_and_new_declarations_that_the_backend_lacks_go_behind_its_guard(sides):
    sides.upstream.edit(API, '#include "builtins.h"', '#include "builtins.h"\n#include <native_half.h>')
    new = "inline int pair() { return make_pair(1); }\ninline int pairs() {\n  return 2 * pair();\n}\n"
    sides.change(LAST, new + LAST, tag="v1.1.0")

    result = forksync.sync("v1.1.0", **sides.both)

    text = sides.fork.git("show", f"sync/v1.1.0:{API}")
    assert (result.status, result.lost, fixes(result)) == ("merged", [], [(API, 4), (API, 20), (API, 21)])
    assert "#if !defined(PORT)\n#include <native_half.h>\n#endif\n" in text
    assert f"#if !defined(PORT)\n{new}#endif\n{LAST}" in text
    page = result.pull_request.read_text()
    assert "Fixed for the backend" in page
    assert "no program was compiled" in page


def test_a_new_builtin_gets_its_wrapper_and_the_include_for_it(sides):
    sides.change("  return width;", "  return width + threadIdx.x;", tag="v1.1.0")
    result = forksync.sync("v1.1.0", **sides.both)
    text = sides.fork.git("show", f"sync/v1.1.0:{API}")
    assert (result.status, len(fixes(result))) == ("merged", 2)
    assert '#include "builtins.h"\n#if defined(PORT)\n#include "wrappers.h"\n#endif\n' in text
    assert "#if defined(PORT)\n  return width + Lane();\n#else\n  return width + threadIdx.x;\n#endif\n" in text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("  return width;", "  return make_pair(width);"),
        ("int area(int width) {\n  return width;", "int area(int width, int = 0) {\n  return make_pair(width);"),
        (
            "inline int area(int width) {\n  return width;",
            "inline int pair() { return make_pair(1); }\ninline int area(int width) {\n  return pair();",
        ),
    ],
    ids=["in a body", "with a new head", "needed by old code"],
)
def test_code_that_the_backend_had_is_never_hidden_from_it(sides, old, new):
    commit = sides.change(old, new, tag="v1.1.0")
    result = forksync.sync("v1.1.0", **sides.both)
    assert (result.status, fixes(result)) == ("check-failed", [])
    assert [(f.rule, f.path, f.commit) for f in result.check.failing] == [("merge_backend_broken", API, commit)]


def test_a_broken_use_fails_until_it_is_fixed_and_the_verdict_comes_first(sides):
    commit = sides.change("int area(int width)", "int area(int width, int height)", tag="v1.1.0")
    run = run_cli("sync", "--to", "v1.1.0", "--upstream", sides.upstream, "--worktree", "../work", cwd=sides.fork)
    assert (run.status, run.stdout[:4]) == (1, "FAIL")
    assert "include/xe.h:5" in run.stdout
    assert commit[:9] in run.stdout
    own = sides.fork.path.parent / "work/include/xe.h"
    own.write_text(own.read_text().replace("area(2)", "area(2, 2)"))
    assert forksync.sync(fork=sides.fork, resume=True).status == "merged"


def test_a_clean_merge_that_does_not_parse_fails(sides):
    settings = "[tool]\n" + "".join(f"key{number} = 1\n" for number in range(9))
    sides.upstream.commit({"settings.toml": settings})
    sides.fork.git("pull", "--quiet", "--no-rebase", "--no-edit", "upstream", "main")
    sides.fork.commit({"settings.toml": settings.replace("]\n", "]\nname = 1\n")})
    commit = sides.change("= 4", "= 8", tag="v1.1.0", files={"settings.toml": settings + "name = 2\n"})
    failing = forksync.sync("v1.1.0", **sides.both).check.failing
    assert [(f.rule, f.path, f.line, f.commit) for f in failing] == [("merge_file_broken", "settings.toml", 12, commit)]


@pytest.mark.parametrize(
    ("path", "text", "line"),
    [
        ("CMakeLists.txt", 'if(A)\n  set(B "x)" [[(]]) # (\nelseif(C)\nelse()\nendif()\n', None),
        ("CMakeLists.txt", "#[[ if(\n]]\nIF (A AND (B))\nENDIF ()\n", None),
        ("CMakeLists.txt", "if(A)\nendif()\nendif()\n", 3),
        ("a.cmake", "set(A)\nforeach(B)\n", 2),
        ("a.cmake", "set(A\nset(B)\n", 1),
        ("a.cmake", "set(A)\n  b.cu\n)\n", 2),
        ("a.py", "f(a=1,\n  a=2)\n", 2),
        ("a.py", "import missing\n", None),
        ("a.txt", "(", None),
    ],
)
def test_syntax(path, text, line):
    fault = syntax_fault(path, text)
    assert (fault and fault.line) == line


def test_what_the_merge_has_fixed_leaves_the_baseline_on_the_same_branch(sides):
    sides.fork.edit(API, "= 4", "= 8").edit(API, "most()", "largest()").commit()
    assert run_cli("baseline", "--upstream", sides.upstream, cwd=sides.fork).status == 0
    sides.fork.commit()
    (name,) = sides.fork.git("show", "--format=", "--name-only").split()
    assert "kTile" in sides.fork.git("show", f"main:{name}")
    sides.change("= 4", "= 8", tag="v1.1.0", files={"include/new.h": "int added();\n"})
    assert forksync.sync("v1.1.0", **sides.both).status == "merged"
    pruned = sides.fork.git("show", f"sync/v1.1.0:{name}")
    assert ("kTile" in pruned, "most" in pruned) == (False, True)


def test_a_waived_compiler_error_is_named_in_the_verdict(sides):
    sides.configure('[[waiver]]\nrule = "merge_backend_broken"\npath = "include/api.h"\nreason = "Later"\n')
    sides.change("  return width;", "  return make_pair(width);", tag="v1.1.0")
    run = run_cli("sync", "--to", "v1.1.0", "--upstream", sides.upstream, cwd=sides.fork)
    assert "but only with 1 compiler error waived" in run.stdout.partition("\n")[0]


def test_a_definition_that_both_sides_added_is_one_error(sides):
    limits = "template <> struct Limits<char> {};\n"
    sides.fork.edit(
        "include/builtins.h", "#endif\n", f"#endif\nnamespace lib {{ template <class> struct Limits;\n{limits}}}\n"
    )
    sides.fork.commit()
    sides.change(LAST, limits + LAST, tag="v1.1.0")
    failing = forksync.sync("v1.1.0", **sides.both).check.failing
    assert [(finding.rule, finding.path) for finding in failing] == [
        ("merge_definition_duplicated", "include/builtins.h")
    ]


def test_a_repair_keeps_the_files_bytes_and_is_not_made_again_once_undone(sides):
    text = '\ufeff#pragma once\n#include "builtins.h"\n#include <native_half.h>\n'
    text += "inline int lane() { return threadIdx.x; }\n"
    sides.upstream.edit(API, '"builtins.h"', '"builtins.h"\n#include "new.h"')
    new = {"include/new.h": text.replace("\n", "\r\n")}
    sides.change("int area(int width)", "int area(int width, int)", tag="v1.1.0", files=new)
    worktree = sides.worktree(forksync.sync("v1.1.0", **sides.both))
    backend = '#if defined(PORT)\n#include "wrappers.h"\ninline int lane() { return Lane(); }\n#else\n'
    expected = text.replace("#include <native_half.h>", backend + "#include <native_half.h>") + "#endif\n"
    assert (worktree.path / "include/new.h").read_bytes().decode() == expected.replace("\n", "\r\n")
    worktree.git("revert", "--no-edit", "HEAD")
    assert "include/new.h" in {finding.path for finding in forksync.sync(fork=sides.fork, resume=True).check.failing}
