"""Whatever the projection calls identical has equal tokens for a real preprocessor, under any macros."""

import random
import re
import subprocess
from dataclasses import replace

import pytest
from workbench import write_tree

from forksync.cxx.directives import Header
from forksync.cxx.includes import Resolver
from forksync.cxx.projection.differences import differences
from forksync.cxx.projection.facts import MacroFacts
from forksync.cxx.projection.lines import Projector, project
from forksync.cxx.projection.statements import Projection, places
from forksync.cxx.tokens import tokenize
from forksync.cxx.wrappers import Wrappers

PROJECTOR = Projector(frozenset(["XE"]), frozenset(["ARCH"]), Wrappers({}))
VALUES = {"A": [None, 0, 1], "B": [None, 0, 1], "ARCH": [None, 700, 900], "OWN": [None, 2]}
OTHERS = {
    "sets.h": "#undef A\n#define A 1\n",
    "clears.h": "#undef A\n#undef OWN\n",
    "macros.h": "#define STR(...) #__VA_ARGS__\n#define TEXT(x) STR(x)\n#define EITHER B || A\n"
    "#define FIRST(a, b) #a b\n",
}
TESTS = [
    *("defined(A)", "!defined(A)", "A", "!A", "B", "A > 0", "A + B > 1", "defined(OWN)", "OWN == 2", "ARCH >= 800"),
    *("defined(XE)", "!defined(XE)", "EITHER", "defined(XE) && EITHER", "-1 > 0u", "0", "1"),
]
DIRECTIVES = [
    *('#include "sets.h"', '#include "clears.h"', "#undef OWN", "#undef OWN\n#define OWN 2", "#undef B"),
    *('#pragma push_macro("OWN")', '#pragma pop_macro("OWN")', "#undef NAME\n#define NAME f<1,2>"),
]
CODE = ["STR(a,b);", "TEXT(NAME);", "FIRST(a+b,c+d);", "f(a,b);", "x = 1;", "y = 2;"]
ODDITIES = ["// note \\", "// note \\ ", "don't /*", "/* */", "/* *\\\n/", "z \\", "z /*\n*/", "/*\n*/", "\\"]


def random_lines(rng, depth=2):
    lines = []
    for _ in range(rng.randint(1, 4)):
        kind = rng.random()
        if depth and kind < 0.45:
            lines += [f"#if {rng.choice(TESTS)}", *random_lines(rng, depth - 1)]
            if rng.random() < 0.4:
                lines += ["#else", *random_lines(rng, depth - 1)]
            lines.append("#endif")
        else:
            lines.append(rng.choice(DIRECTIVES if kind < 0.7 else CODE))
    return lines


def mutated(rng, lines):
    """An edit that is likely to look harmless."""
    at = rng.randrange(len(lines))
    before, line, after = lines[:at], lines[at], lines[at + 1 :]
    tests = [other for other in before if other.startswith("#if ")]
    way = rng.randrange(7)
    if way == 0 and tests:
        return [*before, "#endif", tests[-1], line, *after]
    if way == 1 and not line.startswith(("#if", "#e")):
        test = rng.choice(TESTS)
        return [
            *before,
            f"#if {test}",
            line,
            *rng.choice([["#else"], ["#endif", f"#if !({test})"]]),
            line,
            "#endif",
            *after,
        ]
    if way == 2:
        return [
            *before,
            rng.choice(tests or ["#if 0"]).replace("#if ", "#if !(") + ")",
            "hidden;",
            "#endif",
            line,
            *after,
        ]
    if way == 3:
        return [
            *before,
            re.sub("([,+])", rng.choice([r"\1 ", r"\1/**/", "\\1\\\\\n"]), line, count=rng.randint(1, 3)),
            *after,
        ]
    if way == 4:
        return [*before, f"#if {rng.choice(TESTS[10:])}", "hidden;", "#endif", line, *after]
    if way == 5:
        odd = rng.choice(ODDITIES)
        return [*before, "#ifdef XE", odd + rng.choice("\n ") + "#else", "hidden;", "/* */", "#endif", line, *after]
    return [*before, rng.choice(ODDITIES[:2]), line, *after]


def is_identical(old, new):
    trees = [{"lib.h": Header(text)} | {name: Header(other) for name, other in OTHERS.items()} for text in (old, new)]
    projector, resolve = replace(PROJECTOR, facts=MacroFacts.of(trees)), Resolver(trees[0], ["."])
    by_lines = differences(*(project("lib.h", tree["lib.h"], projector, resolve) for tree in trees))
    by_statements = places(*(Projection("lib.h", tree["lib.h"], projector, resolve) for tree in trees))
    return not by_lines or not by_statements


def real_tokens(folder, count, values):
    """Each header is a file of its own, so that one's unpaired `#if` or comment cannot spill into the next."""
    reset = '#pragma pop_macro("OWN")\n' * 8 + "#undef NAME\n"
    reset += "".join(f"#undef {k}\n" + (f"#define {k} {v}\n" if v is not None else "") for k, v in values.items())
    source = '#include "macros.h"\n' + "".join(f'{reset}#include "{n}.h"\nA B OWN NAME @\n' for n in range(count))
    command = ["g++", "-E", "-P", "-w", "-std=c++17", "-xc++", f"-I{folder}", "-"]
    output = subprocess.run(command, input=source, capture_output=True, text=True).stdout
    return [tokenize(part) for part in output.split("@")[:-1]]


@pytest.mark.parametrize("seed", [22, 23])
def test_identical_headers_have_equal_tokens(tmp_path, seed):
    rng = random.Random(seed)
    olds = [random_lines(rng) for _ in range(700)]
    pairs = [tuple("\n".join(lines) + "\n" for lines in (old, mutated(rng, old))) for old in olds]
    same = [pair for pair in pairs if pair[0] != pair[1] and is_identical(*pair)]
    assert 100 < len(same) < 600
    texts = [text for pair in same for text in pair]
    folder = write_tree(tmp_path, OTHERS | {f"{number}.h": text for number, text in enumerate(texts)})
    for _ in range(20):
        values = {name: rng.choice(choices) for name, choices in VALUES.items()}
        real = real_tokens(folder, len(texts), values)
        assert len(real) == len(texts)
        for pair, old, new in zip(same, real[::2], real[1::2], strict=True):
            assert old == new, f"{values}\n{pair[0]}----\n{pair[1]}"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('#ifndef A\n#include "sets.h"\n#endif\n#ifndef A\nx;\n#endif', '#ifndef A\n#include "sets.h"\nx;\n#endif'),
        ('#define OWN 1\n#include "clears.h"\n#ifndef OWN\nx;\n#endif', '#define OWN 1\n#include "clears.h"'),
        ('#undef OWN\n#pragma pop_macro("OWN")\n#ifdef OWN\nx;\n#endif', '#undef OWN\n#pragma pop_macro("OWN")'),
        ("STR(a,b)", "STR(a, b)"),
        ("#define NAME f<1,2>\nTEXT(NAME)", "#define NAME f<1, 2>\nTEXT(NAME)"),
        ("#ifndef LIB_A_H\n#define LIB_A_H\nx;\n#endif", "#ifndef LIB_B_H\n#define LIB_B_H\nx;\n#endif"),
        ("#pragma once\nx;", "#ifdef XE\n#pragma once\n#endif\nx;"),
        ("x;", "x;\n#if defined(XE) && EITHER\ny;\n#endif"),
        ("x;", "x;\n#if 0x7fffffffffffffff + 1 < 0\ny;\n#endif"),
        ("x;", "#ifdef XE\ny;\n#elifndef XE\nx;\n#endif"),
        ("x;", "x;\n#ifdef XE\n#el\\\nse\ny;\n#endif"),
        ("int ab;", "int a\\\n b;"),
    ],
)
def test_not_identical(old, new):
    assert not is_identical(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("FIRST(a+b,c+d)", "FIRST( a+b , c + d )"),
        ("#define F(a,b) a+b", "#define F(a, b) \\\n  a + b"),
        ('#if A\n#include "sets.h"\n#else\nx;\n#endif', '#if !A\nx;\n#else\n#include "sets.h"\n#endif'),
        ("#if EITHER\nx;\n#endif", "#if EITHER || defined(XE)\nx;\n#endif"),
        ("#if A\nx;\n#endif", '#ifdef XE\n#include "sets.h"\n#endif\n#if A\nx;\n#endif'),
    ],
)
def test_identical(old, new):
    assert is_identical(old, new)


def test_a_new_include_is_the_only_difference_that_it_makes():
    text = "#if A\nx;\n#endif\n#if B\n@y;\n#endif\n#if A\nz;\n#endif\n"
    sides = (Header(text.replace("@", line)) for line in ("", "#include <new>\n"))
    hunks = differences(*(project("lib.h", header, PROJECTOR, Resolver([], [])) for header in sides))
    assert [case.after for hunk in hunks for case in hunk.cases] == ["# include < new >"]
