"""A finding is folded into its cause by the symbol that a name resolves to, never by the name alone."""

import pytest
from workbench import write_tree

import forksync

# Each header has an old fault, and a new one that has only a name in common with it.
NAMESAKES = {
    "a member of another class": (
        "struct A { static constexpr int value = 1; };\nstruct B { int value; };\nint f(B b);",
        "struct A {};\nstruct B { int value; };\nstruct C {};\nint f(B b);\ninline int g() { return C::value; }",
    ),
    "a function of another namespace": (
        "namespace a { int load(); }\nnamespace b { inline int f() { return 0; } }",
        "namespace a {}\nnamespace b { inline int f() { return load(); } }",
    ),
    "a word in an assertion": (
        "struct A { static constexpr int value = 1; };\ntemplate <int N> struct T { static constexpr int value = N; };",
        "struct A { static constexpr int value = 2; };\ntemplate <int N> struct T { static constexpr int value = N; };"
        "\nstatic_assert(T<2>::value == 3);",
    ),
    "an alias that failed elsewhere": (
        "struct A {};\nstruct B {};",
        "struct A {\nusing Shape = Missing;\n};\nstruct B {\nShape shape();\n};",
    ),
    "a constant that a probe finds": (
        "namespace a { constexpr int tile = 1; }\nstruct X { float x; }; struct Y { float y; };\n"
        "struct Both : X, Y { int tile; };",
        "namespace a { constexpr int tile = 2; }\nstruct X { float x; }; struct Y { float y; };\n"
        "struct Both : Y, X { int tile; };",
    ),
}
CONSEQUENCES = {
    "a removed member": (
        "struct A { static constexpr int value = 1; };\ninline int f() { return A::value; }",
        "struct A {};\ninline int f() { return A::value; }",
    ),
    "a removed member of a base": (
        "struct A { int size(); };\nstruct B : A {};\ninline int f(B b) { return b.size(); }",
        "struct A {};\nstruct B : A {};\ninline int f(B b) { return b.size(); }",
    ),
    "a removed function behind a using-directive": (
        "namespace a { int load(); int kept(); }\nusing namespace a;\ninline int f() { return load(); }",
        "namespace a { int kept(); }\nusing namespace a;\ninline int f() { return load(); }",
    ),
    "an overload that takes other arguments": (
        "struct A { int at(int); int at(); };\ninline int f(A a) { return a.at(1); }",
        "struct A { int at(int, int); int at(); };\ninline int f(A a) { return a.at(1); }",
    ),
    "an alias that failed": (
        "struct A {};",
        "struct A {\nusing Shape = Missing<4>;\nShape shape();\n};\nA::Shape first();",
    ),
}
CASES = list({**NAMESAKES, **CONSEQUENCES}.items())


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    folder = tmp_path_factory.mktemp("causes")
    trees = [
        write_tree(
            folder / str(side),
            {
                f"include/c{n}.h": f"#pragma once\nnamespace c{n} {{\n{case[side]}\n}}\n"
                for n, (_, case) in enumerate(CASES)
            },
        )
        for side in (0, 1)
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FORKSYNC_CACHE_DIR", str(folder / "cache"))
        findings = [finding for finding in forksync.diff(*trees).findings if finding.severity == "error"]
    return {name: [f.message for f in findings if f.path == f"include/c{n}.h"] for n, (name, _) in enumerate(CASES)}


@pytest.mark.parametrize("name", NAMESAKES)
def test_a_namesake_explains_nothing(errors, name):
    assert len(errors[name]) == 2, errors[name]


@pytest.mark.parametrize("name", CONSEQUENCES)
def test_what_follows_is_folded(errors, name):
    assert len(errors[name]) == 1, errors[name]
