"""Finds the upstream commit behind a semantic conflict."""

import re
from collections.abc import Sequence

from forksync.trees.repository import Repository


class Culprits:
    """Searches the commits that the target has and base has not."""

    def __init__(self, repository: Repository, base: str, target: str) -> None:
        self._repository = repository
        self._range: tuple[str, ...] = (target, f"^{base}")

    def of_line(self, path: str, line: int) -> str | None:
        options = ("--porcelain", "-w", "--no-textconv", "--no-ignore-revs-file", f"-L{line},{line}")
        blamed = self._repository.attempt("blame", *options, *self._range, "--", path).text
        return blamed.split()[0] if blamed and "\nboundary\n" not in blamed else None

    def of_text(self, text: str, paths: Sequence[str]) -> str | None:
        """Find the newest commit that added or removed a line with `text`, or else the newest that changed `paths`."""
        pattern = "[[:space:]]*".join(
            re.sub(r"[^\w]", r"[\g<0>]", word) for word in re.findall(r"\w+|[^\w\s^\]]", text)
        )
        for search in ([f"-G{pattern}"] if pattern else []), []:
            options = ("-1", "--format=%H", "--no-textconv", "--no-follow", *search)
            if commit := self._repository.attempt("log", *options, *self._range, "--", *paths).text:
                return commit
        return None


class PickedCulprits(Culprits):
    """Searches only the commits that were picked, whose lines are not where upstream has them."""

    def __init__(self, repository: Repository, picks: Sequence[str]) -> None:
        self._repository, self._range = repository, ("--no-walk", *picks)

    def of_line(self, path: str, line: int) -> str | None:
        return self.of_text("", [path])
