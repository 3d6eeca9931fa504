"""Ids that baselines and waivers hold must never change. ids.toml pins one for every released rule.

test_rules.py checks the pins of the rules that have an example. The other rules are provoked here.
"""

import json
import tomllib
from pathlib import Path

from workbench import PROJECT, Repo, write_tree

import forksync
from forksync.api.diff import scopes
from forksync.api.diff.declarations import values
from forksync.clients.gate import client_findings
from forksync.clients.results import Cause, ClientResult, ClientStatus, VerifyReport
from forksync.kernels.gate import kernel_findings
from forksync.kernels.results import AgainstBase, KernelReport, KernelResult, KernelStatus
from forksync.policy.machine_code import BuildCost, BuildCosts, CodeStatus, KernelCode, KernelRow
from forksync.policy.rules import get_rule, rule_ids
from forksync.run.targets import Target

PINS = tomllib.loads(Path(__file__).with_name("ids.toml").read_text())
WITHOUT_EXAMPLE = {rule for rule in rule_ids() if get_rule(rule).example.harm == "none"}
POLICY = {"baseline_stale", "fork_api_broken", "policy_edited", "waiver_expired", "waiver_stale"}
KERNELS = {rule for rule in WITHOUT_EXAMPLE if rule.startswith("kernel_")}
RATCHET = {"upstream_code_added", "upstream_code_edited"}
CLIENTS = {"client_broken", "client_differs"}
MERGES = {rule for rule in WITHOUT_EXAMPLE if rule.startswith("merge_")}
CLEAN_MERGES = {"merge_enumerators_collide", "merge_members_lost"}


def assert_pinned(rules, findings):
    assert {(rule, PINS["rules"][rule]) for rule in rules} <= {(finding.rule, finding.id) for finding in findings}


def test_every_released_rule_has_a_pin_that_a_test_checks():
    released = json.loads((PROJECT / "tests/released/surface.json").read_text())["rules"]["ids"]
    assert set(released) <= PINS["rules"].keys() <= set(rule_ids())
    assert POLICY | RATCHET | KERNELS | CLIENTS | MERGES | {"declaration_not_compared"} == WITHOUT_EXAMPLE


def test_policy(upstream, tmp_path):
    fork = upstream.clone(tmp_path / "fork")
    fork.edit("include/lib.h", "kTile = 16;", "kTile = 32;\nint own();").commit()
    forksync.baseline(fork, upstream)
    fork.commit()
    fork.git("checkout", "-b", "change")
    waivers = """
[[waiver]]
symbol = "lib::area"
reason = "old"
expires = 2020-01-01
[[waiver]]
symbol = "lib::twice"
reason = "unused"
"""
    fork.edit("include/lib.h", "kTile = 32;\nint own();", "kTile = 16;").commit({"forksync.toml": waivers})
    assert_pinned(POLICY, forksync.check(fork, upstream, since="main").findings)


def test_the_ratchet(fork):
    start = fork.commit(
        {"forksync.toml": 'profiles = ["cxx", "xe"]\nprofile.xe = { against = "cxx", defines = ["XE"] }'}
    )
    fork.edit("include/lib.h", "2 * value", "value + value").edit("include/lib.h", "= 16;", "= 16;\nint own();")
    assert_pinned(RATCHET, forksync.check(fork, since=start).findings)


def test_kernels():
    target, ptx = Target("cuda"), AgainstBase(base_status=KernelStatus.PASSED, ptx="different")
    code = KernelCode(spill_bytes=512, registers=128, instructions=9, local_bytes=0, private_bytes=0)
    spills = KernelRow(device="bmg-g21", kernel="Gemm<4>", status=CodeStatus.REGRESSED, after=code, held_against=0)
    build = BuildCosts(BuildCost(10, 1 << 30), BuildCost(90, 1 << 30), has_risen=True)
    results = (
        KernelResult(kernel="d", target=target, status=KernelStatus.REGRESSED, machine_code=(spills,), build=build),
        KernelResult(kernel="a", target=target, status=KernelStatus.BUILD_FAILED, reason="no member named 'x'"),
        KernelResult(kernel="b", target=target, status=KernelStatus.FAILED, reason="wrong result"),
        KernelResult(kernel="c", target=target, status=KernelStatus.PASSED, drop_in=ptx),
    )
    assert_pinned(KERNELS, kernel_findings(KernelReport(results=results)))


def test_clients():
    results = tuple(
        ClientResult(client="a.cu", status=status, causes=(Cause(path="lib.h", line=3, key="k", breaks=breaks),))
        for status, breaks in ((ClientStatus.BROKEN, True), (ClientStatus.DIFFERS, False))
    )
    assert_pinned(CLIENTS, client_findings(VerifyReport(results=results), ())[0])


def test_merges(tmp_path):
    config = """
profiles = ["native", "port"]
wrappers = { "Lane()" = "threadIdx.x" }
profile.native = { defines = ["NATIVE"] }
profile.port = { defines = ["PORT"], against = "native" }
merge.trend_months = 0
"""
    builtins = "#pragma once\n#if defined(NATIVE)\nextern struct { int x; } threadIdx;\nint raw();\n#endif\n"
    lane = "inline int Lane() {\n#if defined(NATIVE)\nreturn threadIdx.x;\n#else\nreturn 0;\n#endif\n}\n"
    api = '#pragma once\n#include "builtins.h"\ninline int area(int w) { return w; }\nconstexpr int kTile = 4;\n'
    twin = "inline int clusters(int size) {\n  int cores = 8;\n  int spare = 0;\n  return cores / size - spare;\n}\n"
    guarded = f"#if defined(PORT)\ninline int clusters(int size) {{ return 0; }}\n#else\n{twin}#endif\n"
    fork_only = (
        '#pragma once\n#include "api.h"\ninline int square() { return area(2); }\ninline int extra() { return 1; }\n'
    )
    files = {
        "builtins.h": builtins,
        "api.h": api + "int gone(int);\n",
        "k.h": "#pragma once\nconst int kOld = 1;\n",
        "twin.h": "#pragma once\n" + twin,
    }
    upstream = Repo.create(tmp_path / "upstream", {f"include/{name}": text for name, text in files.items()})
    upstream.commit({"project.toml": "a = 1\nb = 2\n"})
    fork = upstream.clone(tmp_path / "fork")
    files = {"builtins.h": builtins + lane, "twin.h": "#pragma once\n" + guarded, "own.h": fork_only}
    files["check.h"] = '#pragma once\n#include "api.h"\nstatic_assert(sizeof(char[kTile]) == 4, "four");\n'
    files["k.h"] = "#pragma once\nconst int kNew = 1;\n"
    write_tree(fork.path / "include", files)
    write_tree(fork.path, {"project.toml": "c = 0\na = 1\nb = 2\n"})
    write_tree(upstream.path, {"project.toml": "a = 1\nb = 2\nc = 3\n"})
    fork.commit({"forksync.toml": config, "examples/demo.cpp": "int main() { return gone(3); }\n"})
    added = "inline int pack() { return raw(); }\ninline int lane() { return threadIdx.x; }\n"
    added += "inline int extra() { return 2; }\n"
    write_tree(upstream.path, {"include/user.h": '#pragma once\n#include "k.h"\nconst int kUse = kOld;\n'})
    upstream.edit("include/twin.h", "cores = 8", "cores = 16")
    upstream.commit({"include/api.h": api.replace("int w)", "int w, int h)").replace("= 4", "= 8") + added})
    (merge,) = forksync.report(fork, upstream).merges
    assert_pinned(MERGES - CLEAN_MERGES, merge.semantic)


def test_merges_that_compile(upstream, fork):
    enum, limits = "enum Id {\n%s  a = 1,\n  b,\n  c,\n%s};\n", "struct Limits {\n%s  int most;\n};\n"
    upstream.commit({"include/id.h": enum % ("", "")})
    fork.git("pull", "--quiet", "upstream", "main")
    fork.commit({"include/id.h": enum % ("  own = 4,\n", ""), "include/own.h": limits % "  int least;\n"})
    upstream.commit({"include/id.h": enum % ("", "  d,\n"), "include/limits.h": limits % ""})
    Path(forksync.sync("main", fork, upstream).record.worktree, "include/own.h").unlink()
    assert_pinned(CLEAN_MERGES, forksync.sync(fork=fork, resume=True).semantic)


def diff(folder, old, new):
    config = {"forksync.toml": '[profile.cxx]\nflags = ["-std=c++20"]\n'}
    trees = (write_tree(folder / name, {"include/lib.h": text} | config) for name, text in (("old", old), ("new", new)))
    return forksync.diff(*trees).findings


def test_a_declaration_that_is_not_compared(tmp_path, monkeypatch, cold_cache):
    monkeypatch.setattr(values, "_compare_values", lambda pair, *_: [scopes._not_compared([pair.old], [pair.new], "")])
    assert_pinned(["declaration_not_compared"], diff(tmp_path, "const int k = 1;\n", "const int k = 2;\n"))


FROZEN_PHRASES = [
    ("constexpr int a() { return 1; }", "consteval int a() { return 1; }"),
    ("constexpr int b() { return 1; }", "inline int b() { return 1; }"),
    ("inline int c() { return 1; }", "constexpr int c() { return 1; }"),
    ("struct D { int f(); static int g(); };", "struct D { static int f(); int g(); };"),
    ("struct E { E(int); explicit E(char*); };", "struct E { explicit E(int); E(char*); };"),
    ("struct F { virtual int f(); virtual int g(); };", "struct F { virtual int f() = 0; int g(); };"),
    ("struct G { virtual int f(); };", "struct G final { virtual int f() final; };"),
    ("inline int h() { return 1; } inline int i() { return 1; }", "int h(); int i() { return 1; }"),
    ("struct J { int x; }; union K { int x; };", "union J { int x; }; struct K { int x; };"),
    ("inline int l = 1; constexpr int m = 1;", "inline const int l = 1; inline int m = 1;"),
    (
        "inline int n = 1; extern int o; extern thread_local int p;",
        "int n = 1; extern thread_local int o; extern int p;",
    ),
    ("struct Q { mutable int a; int b : 3; int c; };", "struct Q { int a; int b; int c : 2; };"),
    (
        "struct R { R(); };",
        "struct R { R() = delete; R(R const&) = delete; void operator=(R) = delete; ~R() = delete; };",
    ),
    ("struct S { S(); };", "struct S { S(); ~S(); };"),
    ("struct T { T(); };", "struct T { T(); virtual void f(); };"),
    ("struct Owner { ~Owner(); }; class U { int x; };", "struct Owner { ~Owner(); }; class U { Owner x; };"),
    ("class V {};", "class V : Owner {};"),
    ("struct W { int x; };", "struct alignas(16) W { int x; };"),
    ("class X { int x; };", "class X { long x; };"),
    ("template <template <class...> class L> int y(L<int>);", "template <template <class...> class L> long y(L<int>);"),
]


def test_every_frozen_phrase(tmp_path):
    old, new = ("namespace lib {\n" + "\n".join(side) + "\n}\n" for side in zip(*FROZEN_PHRASES, strict=True))
    assert set(PINS["frozen_phrases"]) <= {finding.id for finding in diff(tmp_path, old, new)}
