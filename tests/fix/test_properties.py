"""On random edits a real preprocessor gives upstream's users base's tokens, and the backend those that it had."""

import itertools
import random
import re
import shutil
import subprocess

import pytest

from forksync.fixes.choice.kept import Kept
from forksync.fixes.choice.places import DifferingPlaces
from forksync.fixes.round import for_the_rest
from forksync.fixes.text.patch import FileChange
from forksync.gate.inputs import open_inputs
from forksync.parse.reading import Reader

pytestmark = pytest.mark.skipif(not shutil.which("cpp"), reason="needs a C preprocessor")
GUARDS = [
    "#if defined(XE)",
    "#ifdef XE",
    "#ifndef XE",
    "#if !defined(XE) && \\\n    ARCH > 1",
    "#if ARCH > 1 || defined(XE)",
]


def item(chance, names, depth=0):
    """A statement: a text, or an opening, the statements inside and a closing."""
    name, kind = f"n{next(names)}", chance.randrange(9 if depth < 3 else 6)
    if kind < 6:
        return [
            f"int {name};",
            f"int {name}(int a,\n    int b); // {name}",
            f"#define {name.upper()}(x) \\\n  (x + 1)\nint {name} = {name.upper()}(1);",
            f"/* {name}\n#endif */ int {name};",
            f'auto {name} = R"(\n}} #else\n)";',
            f"// {name}\nint {name};\n",
        ][kind]
    inner = [item(chance, names, depth + 1) for _ in range(chance.randint(1, 3))]
    return [
        (f"struct {name} {{", inner, "};"),
        (f"namespace {name}\n{{", inner, "}"),
        ("#if ARCH > 1", inner, "#endif"),
    ][kind - 6]


def edited(items, chance, names):
    result = []
    for old in items:
        new = old if isinstance(old, str) else (old[0], edited(old[1], chance, names), old[2])
        fresh, guard = item(chance, names, 2), chance.choice(GUARDS)
        choices = [[], [fresh], [new, fresh], [(guard, [new], "#endif")], [(guard, [fresh, "#else", new], "#endif")]]
        result += chance.choice(choices) if chance.random() < 0.3 else [new]
    return result


def text_of(items):
    return "".join(f"{i}\n" if isinstance(i, str) else f"{i[0]}\n{text_of(i[1])}{i[2]}\n" for i in items)


def tokens(data, *defines):
    return re.findall(
        rb"\w+|\S", subprocess.run(["cpp", "-P", "-w", *defines], input=data, capture_output=True, check=True).stdout
    )


@pytest.mark.parametrize("seed", range(60))
def test_each_audience_gets_its_tokens(pair, seed):
    chance, names = random.Random(seed), itertools.count()
    items, end = [item(chance, names) for _ in range(6)], chance.choice(["\n", "\r\n"])
    old, new = (f"#pragma once\n{text_of(side)}" for side in (items, edited(items, chance, names)))
    old, new = old.encode(), new.replace("\n", end).encode()
    pair.write(old, new)
    inputs = open_inputs(pair.fork, pair.base)
    reader, trees = Reader(inputs.config.headers), (inputs.base_tree, inputs.fork_tree)
    done = for_the_rest(DifferingPlaces.of(inputs.config, reader, trees), Kept(), [], [], everything=True)
    fixed = done.files.get("include/lib.h", new)
    assert not done.left
    for arch in ("-DARCH=1", "-DARCH=2"):
        assert tokens(fixed, arch) == tokens(old, arch)
        assert tokens(fixed, arch, "-DXE") == tokens(new, arch, "-DXE")
    assert set(re.findall(rb"\r?\n", fixed)) == {end.encode()}
    if fixed != new:
        pair.apply(FileChange("include/lib.h", new, fixed).diff)
        assert (pair.fork / "include/lib.h").read_bytes() == fixed
