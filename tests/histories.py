"""Random histories of a fork and its upstream, with a model of what each side changed.

A file is a row of slots. A change gives one slot a value that occurs nowhere else, so the right merge is known without
git: the fork's own value where it has one, and else upstream's last.
"""

import copy
import random
from dataclasses import dataclass, field
from pathlib import Path

from workbench import Repo, write_tree

SLOTS = 6


@dataclass
class File:
    path: str
    values: dict[int, str] = field(default_factory=dict)
    """An empty value is a slot whose line is deleted or not yet there."""
    crlf: bool = False

    def text(self, name: str) -> str:
        lines = []
        for slot in range(SLOTS):
            lines += [f"// {name}, part {slot}, line {row}" for row in range(4)]
            lines += [self.line(name, slot)] if self.values.get(slot) else []
        return "".join(line + ("\r\n" if self.crlf else "\n") for line in lines)

    def line(self, name: str, slot: int) -> str:
        return f"constexpr int {name}_{slot} = {self.values[slot]};"


Files = dict[str, File]


@dataclass(frozen=True)
class Step:
    """One change of one file: `add`, `set`, `rename`, `delete` or `crlf`."""

    kind: str
    name: str
    slot: int = 0
    value: str = ""

    def apply(self, files: Files) -> None:
        if self.kind == "add":
            files.setdefault(self.name, File(self.value, dict.fromkeys(range(0, SLOTS, 2), "0")))
        elif self.kind == "delete":
            files.pop(self.name, None)
        elif (file := files.get(self.name)) and self.kind == "set":
            file.values[self.slot] = self.value
        elif file and self.kind == "rename":
            file.path = self.value
        elif file:
            file.crlf = True


class History:
    def __init__(self, seed: int, folder: Path) -> None:
        self._random, self._counter = random.Random(seed), 0
        self.upstream_files: Files = {}
        for _ in range(8):
            self._addition().apply(self.upstream_files)
        # These stay, so that no side is left without headers or without a folder.
        anchors = {"include/lib.h": "int lib();\n", "src/main.cpp": "int main() {}\n"}
        self.upstream = Repo.create(folder / "upstream", anchors | render(self.upstream_files))
        self.fork, self.fork_files = self.upstream.clone(folder / "fork"), copy.deepcopy(self.upstream_files)
        self.upstream_steps: list[list[Step]] = []
        self.fork_steps: list[Step] = []
        commits = []
        for _ in range(self._random.randint(3, 6)):
            steps = (self._step(self.upstream_files) for _ in range(self._random.randint(1, 5)))
            self.upstream_steps.append(list({(step.kind, step.name, step.slot): step for step in steps}.values()))
            commits.append(self._commit(self.upstream, self.upstream_files, self.upstream_steps[-1]))
        self.upstream.git("tag", "v2.0.0")
        self.fork.git("fetch", "--quiet", "origin")
        self._taken: set[Step] = set()
        for _ in range(self._random.randint(2, 5)):
            self._work_on_the_fork(commits)

    def _work_on_the_fork(self, commits: list[str]) -> None:
        way = self._random.choice(["own", "own", "cherry-pick", "squash", "headers", "some", "merge"])
        upto = self._random.randrange(len(commits) - (way == "merge"))
        steps = [
            step for commit in self.upstream_steps[upto if way == "cherry-pick" else 0 : upto + 1] for step in commit
        ]
        if way == "own":
            steps = [self._step(self.fork_files) for _ in range(self._random.randint(1, 3))]
            self.fork_steps += steps
        else:
            steps = [step for step in steps if self._wants(way, step) and self._can_take(step)]
        if way == "merge":
            self.fork.git("merge", "--strategy=ours", "--no-commit", "--no-ff", commits[upto])
        self._commit(self.fork, self.fork_files, steps)

    def _wants(self, way: str, step: Step) -> bool:
        file = self.fork_files.get(step.name)
        is_header = (file.path if file else step.value).startswith("include/")
        return is_header if way == "headers" else way != "some" or self._random.random() < 0.8

    def _can_take(self, step: Step) -> bool:
        """Not twice, not over a later change, not before the file is there, and not over the fork's own."""
        order = [earlier for commit in self.upstream_steps for earlier in commit]
        later = (other for other in order[order.index(step) :] if other in self._taken)
        adding = next((other for other in order if (other.kind, other.name) == ("add", step.name)), step)
        if any(_collide(step, other) for other in (*later, *self.fork_steps)) or adding not in {step, *self._taken}:
            return False
        self._taken.add(step)
        return True

    def _addition(self) -> Step:
        self._counter += 1
        name = f"f{self._counter}"
        return Step(
            "add", name, value=self._random.choice([f"include/{name}.h", f"include/{name}.h", f"src/{name}.cpp"])
        )

    def _step(self, files: Files) -> Step:
        kind = self._random.choice(["set"] * 10 + ["clear", "add", "add", "rename", "delete", "crlf"])
        name, slot = self._random.choice(sorted(files)), self._random.randrange(SLOTS)
        self._counter += 1
        if kind in ("set", "clear"):
            return Step(
                "set", name, slot, str(self._counter) if kind == "set" or not files[name].values.get(slot) else ""
            )
        if kind == "rename":
            return Step(kind, name, value=files[name].path.replace("/", f"/moved{self._counter}_"))
        return self._addition() if kind == "add" else Step(kind, name)

    def _commit(self, repo: Repo, files: Files, steps: list[Step]) -> str:
        before = render(files)
        for step in steps:
            step.apply(files)
        write_tree(repo.path, dict.fromkeys(before))
        return repo.commit(render(files), f"Work on the {repo.path.name}")

    def contested(self) -> set[str]:
        """The files in which the two sides' changes exclude each other."""
        theirs = [step for commit in self.upstream_steps for step in commit]
        return {own.name for own in self.fork_steps if any(_collide(own, step) for step in theirs)}

    def expected(self) -> Files:
        """The right merge. Where the sides collide, the fork wins."""
        files = copy.deepcopy(self.upstream_files)
        for step in self.fork_steps:
            step.apply(files)
        return files


def _collide(first: Step, second: Step) -> bool:
    same_place = (first.kind, first.slot) == (second.kind, second.slot)
    return first.name == second.name and (same_place or "delete" in (first.kind, second.kind))


def render(files: Files) -> dict[str, str]:
    return {file.path: file.text(name) for name, file in files.items()}


class Picking:
    """A history in which each upstream commit sets one slot, which either side may then take, edit or revert."""

    CLOSED = "// SPDX-License-Identifier: LicenseRef-Closed\n"

    def __init__(self, seed: int, folder: Path) -> None:
        draw = random.Random(seed)
        paths = {"f1": "include/f1.h", "f2": "include/f2.h", "f3": "src/f3.cpp", "f4": "src/f4.cpp", "f5": "src/f5.cpp"}
        start = {name: File(path, dict.fromkeys(range(SLOTS), "0")) for name, path in paths.items()}
        self.upstream = Repo.create(folder / "upstream", render(start))
        self.fork = self.upstream.clone(folder / "fork")
        theirs, ours = copy.deepcopy(start), copy.deepcopy(start)
        ours["f1"].values[0] = "99"
        waiver = '[[waiver]]\nsymbol = "f1_0"\nreason = "meant"\n'
        config = f'[merge]\ndropped_licences = ["LicenseRef-Closed"]\n{waiver}'
        self.fork.commit({"forksync.toml": config, **render(ours)})
        self.right: dict[tuple[str, int], str | None] = {("f1", 0): "99"}
        """Each slot's value in the right merge, or None where the sides collide."""
        self.undone_by_fork = set()
        slots = draw.sample([(name, slot) for name in ("f1", "f2", "f3", "f4") for slot in range(1, SLOTS)], 5)
        commits = [self._set(self.upstream, theirs, place, str(number)) for number, place in enumerate(slots, 1)]
        self.fork.git("fetch", "--quiet", "origin")
        for number, (place, commit) in enumerate(zip(slots, commits, strict=True), 1):
            own, later = draw.choice([None, "", "", f"{number}7", "0"]), draw.choice(["", "0", "0", f"{number}8"])
            if own is not None:
                self._set(self.fork, ours, place, str(number), f"Pick\n\nTaken-early: {commit}")
            if own:
                self._set(self.fork, ours, place, own)
            if later:
                self._set(self.upstream, theirs, place, later)
            is_edited = own not in (None, "", "0")
            self.right[place] = (None if later else own) if is_edited else later or str(number)
            self.undone_by_fork |= {place} if own == "0" else set()
        if draw.random() < 0.5:
            self.fork.git("merge", "--strategy=ours", "--no-edit", draw.choice(commits))
        if draw.random() < 0.5:
            self.upstream.commit({paths["f5"]: None, "src/moved_f5.cpp": self.CLOSED + theirs["f5"].text("f5")})
        self.right["f5", 0] = "0"
        self.upstream.git("tag", "v2.0.0")

    @staticmethod
    def _set(repo: Repo, files: Files, place: tuple[str, int], value: str, message: str = "Set") -> str:
        Step("set", *place, value).apply(files)
        return repo.commit(render({place[0]: files[place[0]]}), message)
