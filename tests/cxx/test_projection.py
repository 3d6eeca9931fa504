"""The projection, against a real preprocessor."""

import random
import shutil
import subprocess

import pytest

from forksync.cxx.directives import Header
from forksync.cxx.includes import Resolver
from forksync.cxx.projection.conditions import FALSE, TRUE, UNDEFINED, show, terms
from forksync.cxx.projection.differences import differences
from forksync.cxx.projection.expressions import Macros
from forksync.cxx.projection.lines import Projector, project
from forksync.cxx.wrappers import Wrappers

PROJECTOR = Projector(frozenset(["XE"]), frozenset(["ARCH"]), Wrappers({"Lane()": "thread.x"}))
VALUES = {"A": [None, 0, 1, 2], "B": [None, 0, 1], "ARCH": [None, 700, 750, 900], "OWN": [None, 3]}


def lines(text):
    return project("lib.h", Header(text), PROJECTOR, Resolver([], []))


def when(old, new):
    return sorted({case.when[0] for hunk in differences(lines(old), lines(new)) for case in hunk.cases})


def holds(condition, values):
    while condition.variable:
        value = values.get(condition.variable.text)
        condition = condition.given(condition.variable, UNDEFINED if value is None else value)
    return condition is TRUE


def expression(rng, depth=2):
    name = rng.choice([*VALUES, "XE"])
    if not depth or rng.random() < 0.3:
        bound = rng.choice([700, 750, 800] if name == "ARCH" else [0, 1, 2])
        comparison = rng.choice(["<", "<=", ">", ">=", "==", "!="])
        return rng.choice(
            [
                f"defined({name})",
                f"defined {name}",
                name,
                f"{name} {comparison} {bound}",
                f"{bound} {comparison} {name}",
            ]
        )
    left, right = expression(rng, depth - 1), expression(rng, depth - 1)
    return rng.choice([f"({left}) && ({right})", f"{left} || {right}", f"{left} && {right}", f"!({left})"])


def random_lines(rng, depth=2):
    text = []
    for _ in range(rng.randint(1, 3)):
        if depth and rng.random() < 0.7:
            text += [
                rng.choice([f"#if {expression(rng)}", f"#ifdef {rng.choice('AB')}", "#ifndef XE"]),
                *random_lines(rng, depth - 1),
            ]
            text += [f"#elif {expression(rng)}", *random_lines(rng, depth - 1)] * (rng.random() < 0.3)
            text += [*["#else", *random_lines(rng, depth - 1)] * (rng.random() < 0.5), "#endif"]
        else:
            text += rng.choice([[f"t{rng.randrange(999)};"]] * 4 + [["#undef OWN", f"#define OWN {rng.randrange(3)}"]])
    return text


def mutated(rng, text):
    index = rng.choice(
        [number for number, line in enumerate(text) if line.startswith(("#if ", "t", "#ifdef", "#undef"))]
    )
    line = text[index]
    if line.startswith("#if "):
        changed = [rng.choice([f"#if {expression(rng)}", f"#if ({line[4:]}) || defined(XE)", f"#if !!({line[4:]})"])]
    else:
        changed = [f"#if {expression(rng)}", "extra;", "#endif", line]
    return [*text[:index], *changed, *text[index + 1 :]]


def preprocessed(texts, values):
    """One run of the preprocessor for all the texts."""
    reset = "".join(
        f"#undef {name}\n" + f"#define {name} {value}\n" * (value is not None) for name, value in values.items()
    )
    source = "".join(f"{reset}{text}\n@\n" for text in texts)
    output = subprocess.run(["cpp", "-P", "-w"], input=source, capture_output=True, text=True, check=True).stdout
    return [part.split() for part in output.split("@")]


@pytest.mark.skipif(not shutil.which("cpp"), reason="needs a C preprocessor")
def test_a_real_preprocessor_agrees_in_random_configurations():
    rng = random.Random(14)
    olds = [["t;", *random_lines(rng)] for _ in range(120)]
    texts = ["\n".join(text) for old in olds for text in (old, mutated(rng, old))]
    projections = list(map(lines, texts))
    hunks = [differences(old, new) for old, new in zip(projections[::2], projections[1::2], strict=True)]
    assert 10 < sum(not found for found in hunks) < 110
    for _ in range(40):
        values = {name: rng.choice(choices) for name, choices in VALUES.items()}
        real = preprocessed(texts, values)
        taken = [[line for line in projection if holds(line.when, values)] for projection in projections]
        assert [[line.text for line in side if not line.is_directive] for side in taken] == real[:-1]
        for index, found in enumerate(hunks):
            old, new = ({line.number for line in side}.__contains__ for side in taken[2 * index : 2 * index + 2])
            is_met = any(hunk.is_met(case, old, new) for hunk in found for case in hunk.cases)
            assert is_met or real[2 * index] == real[2 * index + 1], (values, *texts[2 * index : 2 * index + 2])


@pytest.mark.parametrize(
    "new",
    [
        "#if defined(ARCH) && ARCH >= 800 || defined(XE)\nf(Lane());\n#else\ng();\n#endif",
        "#if ARCH < 800\ng();\n#else\nf(thread.x);\n#endif",
        "#ifdef XE\nh();\n#elif ARCH > 799\nf( thread.x\n) ; // moved\n#else\ng();\n#endif",
        "#ifdef ARCH\n#if !(ARCH < \\\n 800)\nf(thread.x);\n#else\ng();\n#endif\n#else\ng();\n#endif",
    ],
)
def test_equivalent_conditions_are_identical(new):
    assert when("#if ARCH >= 800\nf(thread.x);\n#else\ng();\n#endif", new) == []


@pytest.mark.parametrize(
    ("old", "new", "conditions"),
    [
        ("#if ARCH >= 750\nf();\n#endif", "#if ARCH > 750\nf();\n#endif", ["ARCH == 750"]),
        ("#ifdef A\nf();\n#endif", "#if A\nf();\n#endif", ["defined(A) && A == 0"]),
        ("#ifdef ARCH\nf(1);\n#endif", "#ifdef ARCH\nf(2);\n#endif", ["defined(ARCH)"]),
        ("f();", "#ifndef XE\nf(1);\n#endif", [""]),
        ("#define F(x) x", "#define F (x) x", [""]),
        ('puts("a  b");', 'puts("a b");', [""]),
    ],
)
def test_a_difference_has_its_condition(old, new, conditions):
    assert when(old, new) == conditions


def test_a_test_that_is_not_looked_into_stays_symbolic():
    condition = Macros().condition("__has_include(<a.h>) && A + B > 1")
    assert condition not in (TRUE, FALSE)
    assert "__has_include" in show(terms(condition)[0])
