"""An accepted divergence covers that one change: a later break inside it is new, under --since and in a baseline."""

import pytest
from workbench import Repo

import forksync
from forksync.policy.finding import Status

MEMBERS = "{ int kept() { return 1; } int later(); };"
# What base has and what the fork made of it, before a change removes `later` and edits a body.
CASES = {
    "template": (f"struct S {MEMBERS}", f"template <class T> struct S {MEMBERS}"),
    "longer_head": (f"template <class T> struct S {MEMBERS}", f"template <class T, int N> struct S {MEMBERS}"),
    "union_": (f"struct S {MEMBERS}", f"union S {MEMBERS}"),
    "moved": (f"namespace a {{ struct S {MEMBERS} }}", f"namespace b {{ struct S {MEMBERS} }}"),
    "alias": (f"struct S {MEMBERS}", f"template <class T> struct Basic {MEMBERS} using S = Basic<int>;"),
    "split": (f"struct S {MEMBERS}", f"template <class T> struct Base {MEMBERS} struct S : Base<int> {{}};"),
    "parameter": ("inline int f(int) { return 1; } int later();", "inline int f(int, int) { return 1; } int later();"),
    "macro": (f"#define LIB_M(N) struct N {MEMBERS}\nLIB_M(S)", f"#define LIB_M(N) struct N final {MEMBERS}\nLIB_M(S)"),
    "renamed": (f"struct S {MEMBERS}", f"struct S {MEMBERS}"),
}


def headers(side):
    return {f"include/{name}.h": f"namespace {name}_ {{\n{texts[side]}\n}}\n" for name, texts in CASES.items()}


@pytest.mark.parametrize("gate", ["since", "baseline"])
def test_a_later_break_is_new(tmp_path, gate):
    upstream = Repo.create(tmp_path / "upstream", headers(0))
    fork = upstream.clone(tmp_path / "fork")
    files = headers(1)
    files["include/other.h"] = files.pop("include/renamed.h")
    fork.commit(files | {"include/renamed.h": None})
    if gate == "baseline":
        forksync.baseline(fork, upstream)
        fork.commit()
    fork.git("checkout", "-b", "change")
    edits = {path: text.replace("int later();", "").replace("return 1", "return 2") for path, text in files.items()}
    fork.commit(edits)
    findings = forksync.check(fork, upstream, since="main" if gate == "since" else None).findings
    new = {(finding.symbol.partition("::")[0], finding.rule) for finding in findings if finding.status is Status.NEW}
    for name in CASES:
        assert (f"{name}_", "function_removed") in new
        assert (("LIB_M", "macro_body_changed") if name == "macro" else (f"{name}_", "body_changed")) in new


def test_a_renamed_header_that_loses_a_declaration(tmp_path):
    upstream = Repo.create(
        tmp_path / "upstream", {"include/a.h": "int f();\nint g();\n", "include/gone.h": "int h();\n"}
    )
    fork = upstream.clone(tmp_path / "fork")
    fork.commit({"include/a.h": None, "include/gone.h": None, "include/b.h": "int g();\n"})
    errors = {(f.rule, f.symbol) for f in forksync.diff(upstream, fork).findings if f.severity == "error"}
    assert errors == {("header_removed", "a.h"), ("header_removed", "gone.h"), ("function_removed", "f")}
