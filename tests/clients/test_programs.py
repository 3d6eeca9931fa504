"""Upstream's examples against a fork, with nvcc and without."""

from xml.etree import ElementTree

import pytest
from workbench import Repo, run_cli, write_tree

import forksync

PATH = "include/lib.h"
WRONG = ("q * scale + zero", "(q - zero) * scale")
HIDING = ("Tiled : A {};", "Tiled : A {\n  void with() const {}\n};")


def statuses(report):
    return {result.client.removeprefix("examples/"): result.status for result in report.results}


def test_a_wrong_result_is_found_by_the_clients_that_reach_it(fork, nvcc):
    fork.edit(PATH, *WRONG).edit(PATH, "q + 1", "q + 2")
    report = forksync.verify(fork, since="HEAD")
    assert (statuses(report), report.exit_status) == (
        {"device.cu": "differs", "host.cu": "differs", "rotten.cu": "broken-in-base"},
        1,
    )
    assert {result.differing_kernels for result in report.results} == {("kernel",), ()}
    assert [code.symbol for code in report.unreached] == ["lib::unused"]

    steps = []
    assert forksync.verify(fork, since="HEAD", progress=steps.append).exit_status == 1
    assert not [step for step in steps if step.startswith(("Compiling", "Indexing"))]
    evidence = {found.symbol: found.evidence for found in forksync.check(fork, since="HEAD", verify=True).findings}
    assert "the kernel `kernel`" in evidence["lib::scaled"] and "not reached" in evidence["lib::unused"]


def test_a_rewrite_with_the_same_code_is_settled(fork, nvcc):
    fork.edit(PATH, "return q * scale + zero;", "T const product = q * scale;\n  return product + zero;")
    assert "forksync verify --since" in run_cli("check", "--since", "HEAD", cwd=fork).stdout
    (finding,) = forksync.check(fork, since="HEAD", verify=True).findings
    assert finding.evidence == "same code in 2 programs"


def test_a_change_answers_only_for_what_it_adds(fork, nvcc):
    fork.edit(PATH, *WRONG).commit()
    report = forksync.verify(fork.edit(PATH, "q + 1", "q + 2"), since="HEAD", clients=["examples/device.cu"])
    assert [(result.status, result.existing) for result in report.results] == [("differs", True)] and report.passed


def test_broken_clients_are_one_error_at_the_fork_s_line(fork, nvcc):
    findings = forksync.check(fork.edit(PATH, *HIDING), since="HEAD", verify=True).findings
    (error,) = (finding for finding in findings if finding.rule == "client_broken")
    assert (error.severity, error.path, error.line, error.symbol) == ("error", PATH, 16, "lib::Tiled::with")
    assert sorted(error.affected) == ["examples/tiled.cu", "examples/tiled_too.cu"]


def test_an_added_member_is_tried_on_the_clients_that_call_its_name(upstream, no_nvcc, tmp_path):
    upstream.commit({f"examples/{name}/with.cu": "#include <lib.h>\nlib::Tiled<lib::Atom> with;\n" for name in "abc"})
    fork = upstream.clone(tmp_path / "port").edit(PATH, *HIDING)
    found = statuses(forksync.verify(fork, upstream, since="HEAD"))
    assert found["tiled.cu"] == "broken"


def test_a_client_is_chosen_for_what_its_helper_names(upstream, no_nvcc, tmp_path):
    upstream.commit(
        {
            PATH: (upstream.path / PATH).read_text() + "template <class T> T outer(T q) { return lib::unused(q); }\n",
            "examples/z/runner.h": "#include <lib.h>\ninline int run() { return outer(1); }\n",
            "examples/z/main.cu": '#include "runner.h"\nint main() { return run(); }\n',
        }
    )
    fork = upstream.clone(tmp_path / "port")
    fork.commit({"forksync.toml": "verify.index_limit = 1\n"})
    fork.edit(PATH, "q + 1", "q.missing")
    assert statuses(forksync.verify(fork, upstream, since="HEAD")) == {"z/main.cu": "broken"}


def test_an_error_is_laid_at_the_function_that_it_names(nvcc, tmp_path):
    header = "namespace lib {\nstruct Half {};\ntemplate <class> struct Limits;\n%s\nvoid f(Half%s);\n}\n"
    client = "#include <lib.h>\nint main() { lib::f(lib::Half{}); }\n"
    base = write_tree(tmp_path / "base", {PATH: header % ("", ""), "examples/a.cu": client})
    fork = write_tree(tmp_path / "port", {PATH: header % ("template <> struct Limits<lib::Half> {};", ", int more")})
    (result,) = forksync.verify(fork, base, all=True).results
    assert [(cause.symbol, cause.line) for cause in result.causes] == [("lib::f", 5)]


def test_what_the_host_compiler_inlines_is_no_difference(nvcc, tmp_path):
    header, client = "%s inline int f(int n) { return 3 * n; }\n", "#include <lib.h>\nint g(int n) { return f(n); }\n"
    base = write_tree(tmp_path / "base", {PATH: header % "", "examples/a.cu": client})
    fork = write_tree(tmp_path / "port", {PATH: header % "__attribute__((noinline))"})
    (result,) = forksync.verify(fork, base, all=True).results
    assert result.status == "identical"


def test_a_string_in_a_table_is_part_of_the_code(nvcc, tmp_path):
    header = 'inline char const* name(int n) { static char const* const all[] = {"a", "%s"}; return all[n]; }\n'
    client = "#include <lib.h>\nchar const* f(int n) { return name(n); }\n"
    base = write_tree(tmp_path / "base", {PATH: header % "b", "examples/a.cu": client})
    fork = write_tree(tmp_path / "port", {PATH: header % "c"})
    assert statuses(forksync.verify(fork, base)) == {"a.cu": "differs"}


def test_the_fork_s_own_clients_answer_for_its_own_code(fork, no_nvcc, monkeypatch, tmp_path):
    monkeypatch.setenv("FORKSYNC_DPCPP", str(tmp_path / "nothing"))
    own = {
        "include/xe.h": "template <class T> int lanes(T t) {\n  return t;\n}\n",
        "samples/uses.cpp": "#include <xe.h>\nint main() { return lanes(1); }\n",
        "samples/other.cpp": "#include <xe.h>\nint main() {}\n",
    }
    fork.commit(own | {"forksync.toml": 'verify.fork.sources = ["samples/*.cpp"]\n'})
    (result,) = forksync.verify(fork.edit("include/xe.h", "return t;", "return t.count;"), since="HEAD").results
    assert (result.client, result.status, result.causes[0].line) == ("samples/uses.cpp", "broken", 2)


def test_without_nvcc_libclang_compiles_and_nothing_is_called_the_same(fork, no_nvcc, tmp_path):
    done = run_cli("verify", "--all", "--format", "json", cwd=fork.edit(PATH, *WRONG))
    assert (done.status, done.json["verdict"]) == (0, "COMPILES")
    assert sorted(result["status"] for result in done.json["results"]) == ["broken-in-base", *["compiles"] * 4]
    assert forksync.verify(fork, all=True, run=True).exit_status == 2

    also = ("--also", f"junit={tmp_path}/r.xml", "--also", f"markdown={tmp_path}/r.md")
    done = run_cli("verify", "--all", *also, cwd=fork.edit(PATH, *HIDING))
    assert done.status == 1 and done.stdout.count("lib::Tiled::with") == 1
    assert len(ElementTree.parse(tmp_path / "r.xml").findall(".//failure")) == 2
    assert f"{PATH}:16" in (tmp_path / "r.md").read_text()


def test_shards_share_out_every_client_once(fork, no_nvcc):
    shards = [list(statuses(forksync.verify(fork, all=True, shard=f"{number}/2"))) for number in (1, 2)]
    assert all(shards) and sorted(shards[0] + shards[1]) == sorted(statuses(forksync.verify(fork, all=True)))


def test_a_client_that_does_not_exist_is_an_error(fork, no_nvcc):
    with pytest.raises(forksync.ForksyncError, match="No client matches nothing"):
        forksync.verify(fork, clients=["nothing"])


def test_a_compiler_that_hangs_is_no_pass(fork, monkeypatch, tmp_path):
    script = '#!/bin/sh\n[ "$1" = --version ] && echo V12.9 || sleep 60\n'
    (write_tree(tmp_path, {"bin/nvcc": script}) / "bin/nvcc").chmod(0o755)
    monkeypatch.setenv("FORKSYNC_NVCC", str(tmp_path))
    write_tree(fork.path, {"forksync.toml": "verify.build_timeout = 0.3\n"})
    report = forksync.verify(fork, clients=["examples/host.cu"])
    assert (statuses(report), report.exit_status) == ({"host.cu": "not-run"}, 2)


def test_a_bundle_runs_both_builds_and_compares_their_output(fork, nvcc, tmp_path):
    clients, bundle = ["examples/host.cu", "examples/tiled.cu"], tmp_path / "clients.zip"
    forksync.verify(fork.edit(PATH, *WRONG), clients=clients, bundle=bundle)
    host, tiled = forksync.verify(run=True, bundle=bundle).results
    assert (host.status, host.output.splitlines()[1:]) == ("differs", ["-5", "+-4"])
    assert (tiled.status, tiled.ran) == ("identical", True)
    assert forksync.verify(run=True, bundle=bundle, launcher="false").results[1].status == "not-run"


@pytest.mark.parametrize(("builtin", "status"), [("threadIdx.x", "identical"), ("threadIdx.y", "differs")])
def test_a_wrapper_is_excused_only_if_it_does_what_its_builtin_does(nvcc, tmp_path, builtin, status):
    header = "#pragma once\n%s\n__device__ inline void fill(int* x) { x[%s] = 1; }\n"
    client = "#include <lib.h>\n__global__ void kernel(int* x) { fill(x); }\n"
    base = Repo.create(tmp_path / "base", {PATH: header % ("", "threadIdx.x"), "examples/a.cu": client})
    wrapper = f"#pragma once\n__device__ inline unsigned Lane() {{ return {builtin}; }}\n"
    files = {PATH: header % ('#include "lane.h"', "Lane()"), "include/lane.h": wrapper}
    files["include/lane.h"] += "#ifdef XE\ninline int Lane(int unknown) { return 0; }\n#endif\n"
    files["include/port_only.h"] = "#include <backend.h>\ninline int Lane() { return 0; }\n"
    fork = write_tree(
        tmp_path / "port",
        files | {"forksync.toml": 'wrappers = { "Lane()" = "threadIdx.x" }\napi.backend_macros = ["XE"]\n'},
    )
    report = forksync.verify(fork, base, all=True)
    assert (statuses(report), report.notes) == ({"a.cu": status}, ())


@pytest.mark.real
def test_a_real_example_compiles_against_upstream_and_names_what_breaks_it_in_the_fork():
    trees = "pypi:sycl-tla==0.9.1", "pypi:nvidia-cutlass==4.2.0.0"
    (result,) = forksync.verify(*trees, clients=["examples/cute/tutorial/tiled_copy.cu"]).results
    assert result.status == "broken" and "sycl/sycl.hpp" in result.reason
    assert [(cause.path, cause.line) for cause in result.causes] == [("include/cute/tensor.hpp", 35)]
    (result,) = forksync.verify(trees[1], trees[1], clients=["examples/cute/tutorial/tiled_copy.cu"]).results
    assert result.status in ("identical", "compiles")


REACHED_BY_ONE = {
    "a function that a macro defines": (
        "#define ATOM(T) \\\ntemplate <class V> V atom(T, V v) { \\\n  return v + 1; \\\n}\nATOM(int)\n",
        "atom(1, 2)",
    ),
    "a macro in a function": (
        "#define NEXT(v) \\\n  (v + 1)\ntemplate <class V> V f(V v) { return NEXT(v); }\n",
        "f(1)",
    ),
    "a macro in a macro": (
        "#define NEXT(v) (v + 1)\n#define TWICE(v) 2 * NEXT(v)\ntemplate <class V> V f(V v) { return TWICE(v); }\n",
        "f(1)",
    ),
    "a macro that the client names": (
        "#define NEXT(v) (v + 1)\ntemplate <class V> V f(V v) { return NEXT(v); }\n",
        "[](int v) { return NEXT(v); }(1)",
    ),
    "a macro that only a client names": ("#define NEXT(v) (v + 1)\n", "[](int v) { return NEXT(v); }(1)"),
    "a branch that others discard": (
        "template <class V> V common(V v, V) {\n  if constexpr (sizeof(V) == 8) {\n    return v + 1;\n  }\n"
        "  return v;\n}\n",
        "common(1L, 1L)",
    ),
    "a branch on one line": (
        "template <class V> V common(V v, V) {\n  if constexpr (sizeof(V) == 4) return v; else return v + 1;\n}\n",
        "common(1L, 1L)",
    ),
    "a branch without braces": (
        "template <class V> V common(V v, V) {\n  if constexpr (sizeof(V) == 8)\n    return v + 1;\n  return v;\n}\n",
        "common(1L, 1L)",
    ),
    "the condition of a later branch": (
        "template <class V> V common(V v, V) {\n  if constexpr (sizeof(V) == 4) {\n    v++;\n"
        "  } else if constexpr (sizeof(v + 1) == 8) {\n    v--;\n  }\n  return v;\n}\n",
        "common(1L, 1L)",
    ),
    "a branch of a generic lambda": (
        "template <class V> V common(V w, V) {\n  return [](auto v) {\n    if constexpr (sizeof(v) == 8) {\n"
        "      return v + 1;\n    }\n    return v;\n  }(w);\n}\n",
        "common(1L, 1L)",
    ),
    "one of two functions that a macro defines": (
        "#define BOTH(V) \\\ntemplate <class V> V common(V v, V) { return v; } \\\n"
        "template <class V> V f(V v) { return v + 1; }\nBOTH(V)\n",
        "f(1)",
    ),
}


@pytest.mark.parametrize(("code", "use"), REACHED_BY_ONE.values(), ids=REACHED_BY_ONE)
def test_including_an_edit_is_not_reaching_it(code, use, no_nvcc, tmp_path):
    header = "template <class V> V common(V v, V);\n" + code
    files = {f"examples/{name}/main.cu": "#include <lib.h>\nint main() { return common(1, 1); }\n" for name in "abcd"}
    files["examples/z/main.cu"] = f"#include <lib.h>\nint main() {{ return common(1, 1) + {use}; }}\n"
    base = write_tree(tmp_path / "base", files | {PATH: header})
    fork = write_tree(tmp_path / "port", {PATH: header.replace("v + 1", "v.missing")})
    assert statuses(forksync.verify(fork, base)) == {"z/main.cu": "broken"}


BRANCHES = """template <class V> V f(V v) {
  if constexpr (sizeof(V) == 1) {
    return v;
  } else if constexpr (sizeof(V) == 2) {
  } else {
    return v;
  }
  return v;
}
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("sizeof(V) == 2", "V::missing"),
        ("== 2) {\n", "== 2) {\n    v.missing();\n"),
        ("  } else if", "  } else if constexpr (V::missing) {\n  } else if"),
    ],
    ids=["a later condition", "an empty branch", "a new branch"],
)
def test_an_edit_between_branches_is_not_taken_for_one_of_the_branch_above(old, new, no_nvcc, tmp_path):
    files = {f"examples/{t}.cu": f"#include <lib.h>\nint main() {{ return f<{t}>(1); }}\n" for t in ("char", "short")}
    base = write_tree(tmp_path / "base", files | {PATH: BRANCHES})
    fork = write_tree(tmp_path / "port", {PATH: BRANCHES.replace(old, new)})
    assert statuses(forksync.verify(fork, base))["short.cu"] == "broken"


def test_a_new_macro_is_tried_on_the_code_that_tests_it(no_nvcc, tmp_path):
    header = "template <class V> V f(V v) {\n#ifdef FAST\n  v.missing();\n#endif\n  return v;\n}\n"
    files = {f"examples/{name}.cu": "#include <lib.h>\nint main() {}\n" for name in "abcd"}
    files["examples/z.cu"] = "#include <lib.h>\nint main() { return f(1); }\n"
    base = write_tree(tmp_path / "base", files | {PATH: header})
    fork = write_tree(tmp_path / "port", {PATH: "#define FAST\n" + header})
    assert statuses(forksync.verify(fork, base)) == {"z.cu": "broken"}


def test_a_macro_that_nobody_names_is_tried_on_a_client_that_includes_it(no_nvcc, tmp_path):
    files = {"examples/a.cu": "#include <lib.h>\nint main() {}\n", PATH: "struct A {};\n"}
    base = write_tree(tmp_path / "base", files)
    fork = write_tree(tmp_path / "port", {PATH: "#define bucket_count 1\nstruct A {};\n"})
    assert list(statuses(forksync.verify(fork, base))) == ["a.cu"]
