"""The branch and the worktree in which a sync's merge is finished."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from forksync.errors import ForksyncError
from forksync.files import write_atomically
from forksync.merge.hunks import marker_lines
from forksync.merge.outcome import shown
from forksync.merge.releases import is_ancestor
from forksync.merge.sync.record import Record
from forksync.merge.trial.merger import Trial
from forksync.merge.trial.store import IDENTITY, Store, as_bytes, as_text
from forksync.trees.base import git_path
from forksync.trees.repository import Repository

# A file in the worktree's folder under .git/worktrees. It follows a move, and goes when git removes the worktree.
_MARK = "forksync-branch"
_EVERY_PATH = ("-c", "core.sparseCheckout=false")


def copy_objects(store: Store, fork: Repository, record: Record, trial: Trial) -> None:
    """Bring upstream's history and the merged files into the fork's repository. No ref moves."""
    merged = store.commit(trial.tree, record.fork_commit, record.target_commit)
    loose = {entry.blob for stages in trial.stages.values() for entry in stages.values() if entry.mode != "160000"}
    wanted = [merged, record.base_commit, *filter(None, [record.origin]), *sorted(loose), f"^{record.fork_commit}", ""]
    options = ("--revs", "--stdout", "--quiet", "--missing=allow-any")
    pack = store.repository.run("pack-objects", *options, stdin="\n".join(wanted).encode()).stdout
    fork.run("index-pack", "--stdin", stdin=pack)


def create_worktree(fork: Repository, record: Record, trial: Trial, message: str) -> None:
    """Leave the worktree as `git merge` would, so that every git tool works in it."""
    git = Repository(Path(record.worktree))
    fork.run("worktree", "add", "--no-checkout", "-b", record.branch, "--", record.worktree, record.fork_commit)
    write_atomically(git_path(git, _MARK), record.branch)
    # It has inherited the patterns of a sparse clone, and a conflict may lie outside them.
    git_path(git, "info/sparse-checkout").unlink(missing_ok=True)
    git.run("read-tree", trial.tree)
    rows = (row.split("\t", 1) for row in listing(git, "ls-files", "-z", "--stage"))
    blobs = {path: head.split()[1] for head, path in rows if not head.startswith("160000")}
    git.prefetch(record.fork_commit, blobs.values())
    present = git.sizes(blobs.values())
    # Some clones lack large blobs. Such a file stays in the merge, and out of the folder.
    update_index(git, ["--skip-worktree"], (path for path, blob in blobs.items() if blob not in present))
    git.run("checkout-index", "--all", "--force", "--index")
    conflicts = [f"0 {'0' * len(trial.tree)}\t{path}" for path in trial.stages]
    for path, stages in trial.stages.items():
        conflicts += [f"{entry.mode} {entry.blob} {stage}\t{path}" for stage, entry in stages.items()]
    git.run("update-index", "-z", "--index-info", stdin=_nul_terminated(conflicts))
    for name, text in (("MERGE_MSG", message), ("MERGE_MODE", "no-ff"), ("MERGE_HEAD", record.target_commit + "\n")):
        write_atomically(git_path(git, name), text)


def registration(git_folder: Path, record: Record) -> Path | None:
    """The folder under .git/worktrees of the worktree that this sync made, if git still knows it."""
    for folder in sorted((git_folder / "worktrees").glob("*")):
        head = _line(folder / "HEAD")
        if _line(folder / _MARK) == record.branch:
            return folder
        if record.phase == "preparing":  # killed before the mark was written, perhaps before HEAD was
            is_at_path = Path(_line(folder / "gitdir")).parent == Path(record.worktree)
            is_unlinked = not _line(folder / "gitdir") and folder.name == Path(record.worktree).name
            if (is_at_path or is_unlinked) and (head == f"ref: refs/heads/{record.branch}" or not head.strip("0")):
                return folder
        elif record.tree is None and head == f"ref: refs/heads/{record.branch}":
            return folder
    return None


def locate(git_folder: Path, record: Record, here: Path | None) -> Path | None:
    """Where the sync's worktree is now. If it or the clone was moved without git, their links are repaired."""
    if (registered := registration(git_folder, record)) is None:
        return None
    last_known = (registered / _line(registered / "gitdir")).parent
    beside_clone = git_folder.parent.parent / last_known.name
    for folder in map(Path.resolve, filter(None, (last_known, here, beside_clone))):
        if not (link := _line(folder / ".git").removeprefix("gitdir: ")):
            continue
        points_at = (folder / link).resolve()
        is_dangling = points_at.name == registered.name and not points_at.exists()
        if is_dangling:
            write_atomically(folder / ".git", as_bytes(f"gitdir: {registered}\n"))
        if is_dangling or points_at == registered.resolve():
            if folder != last_known.resolve():
                write_atomically(registered / "gitdir", as_bytes(f"{folder / '.git'}\n"))
            return folder
    return None


class Worktree:
    """A sync's worktree, which is there and on its branch."""

    def __init__(self, record: Record, path: Path | None) -> None:
        if path is None:
            raise ForksyncError(
                f"The worktree {record.worktree} is gone. If it was moved, run this again inside it. "
                f"Otherwise run `forksync sync --abort --branch {record.branch}`."
            )
        self._record, self._path, self._git = record, path, Repository(path)
        if self._git.attempt("symbolic-ref", "HEAD").text != f"refs/heads/{record.branch}":
            raise ForksyncError(f"{path} has left its branch. Run `git switch {record.branch}` there.")

    def unsettled(self) -> list[str]:
        """Stage the files whose markers are gone, and return those that still need a person."""
        git = self._git
        unmerged = {row.split("\t", 1)[1] for row in listing(git, "ls-files", "-z", "--unmerged")}
        by_hand = {conflict.path: conflict for conflict in self._record.conflicts if conflict.resolver is None}
        conflicted = {path: by_hand[shown(path)] for path in listing(git, "ls-files", "-z") if shown(path) in by_hand}
        marked = set(filter(self._has_markers, conflicted))
        had_markers = {path for path, conflict in conflicted.items() if conflict.hunks}
        settled = (unmerged & had_markers) - marked
        update_index(git, ["--add", "--remove"], settled)
        return sorted(map(shown, marked | (unmerged - settled)))

    def new_files(self) -> list[str]:
        """Those that git neither tracks nor ignores."""
        return listing(self._git, "ls-files", "-z", "--others", "--exclude-standard")

    def commit(self, new_files: Sequence[str]) -> str:
        """Commit the merge, or later edits on top of it, with those of `new_files` that exist. Returns the head."""
        git, record = self._git, self._record
        head, parents = git.resolve("HEAD"), []
        message = f"Fix the merge of {record.target}\n".encode()
        if not is_ancestor(git, record.fork_commit, head):
            raise ForksyncError(
                f"{record.branch} no longer has the fork's history: it was reset or rebased. "
                "Undo that (`git reflog` shows where it was), or run `forksync sync --abort` and start again."
            )
        if not is_ancestor(git, record.target_commit, head):
            if git.find("MERGE_HEAD") != record.target_commit:
                raise ForksyncError(
                    f"The merge in {self._path} was given up with git. Run `forksync sync --abort` and start again."
                )
            parents, message = ["-p", record.target_commit], git_path(git, "MERGE_MSG").read_bytes()
        tracked = set(listing(git, "ls-files", "-z"))
        stage_edits(git, [path for path in new_files if path not in tracked and (self._path / path).is_file()])
        tree = git.run("write-tree", "--missing-ok").text
        if parents or tree != git.run("rev-parse", "HEAD^{tree}").text:
            # Unlike `git commit`, `git commit-tree` does not read this setting.
            signing = ["-S"] if git.attempt("config", "--type=bool", "commit.gpgsign").text == "true" else []
            who = identity(git)
            new = git.run("commit-tree", tree, *signing, "-p", head, *parents, stdin=message, env=who).text
            git.run("update-ref", "-m", f"forksync sync --to {record.target}", "HEAD", new, head, env=who)
            head = new
        git.run("merge", "--quit")
        return head

    def _has_markers(self, path: str) -> bool:
        """A line that looks like a marker and that a side has of its own is none."""
        file = self._path / path
        markers = marker_lines(as_text(file.read_bytes())) if file.is_file() else Counter()
        for commit in (self._record.fork_commit, self._record.target_commit) if markers else ():
            markers -= marker_lines(as_text(self._git.attempt("cat-file", "blob", f"{commit}:{path}").stdout))
        return bool(markers)


def stage_edits(git: Repository, new_files: Iterable[str], env: Mapping[str, str] | None = None) -> None:
    """Stage these new files, and the tracked files that were edited.

    `git add --update` would also convert the line ends of files that nobody touched, if it happens to read them.
    """
    flags = (row.split(" ", 1) for row in listing(git, "ls-files", "-z", "-v", env=env))
    hidden = [path for flag, path in flags if (flag == "S" or flag.islower()) and os.path.lexists(git.path / path)]
    for option in ("--no-skip-worktree", "--no-assume-unchanged"):
        update_index(git, [option], hidden, env)
    git.attempt(*_EVERY_PATH, "update-index", "-q", "--unmerged", "--refresh", env=env)
    rows = listing(git, "diff-files", "-z", "--raw", "--no-abbrev", "--ignore-submodules=dirty", env=env)
    changed = {path: head for head, path in zip(rows[::2], rows[1::2], strict=True)}
    # Without force, git does not remove a file that became a folder, or one whose folder became a link.
    gone = {path for path, head in changed.items() if head.endswith(" D")}
    edited = (path for path, head in changed.items() if path not in gone and not _is_as_checked_out(git, head, path))
    update_index(git, ["--force-remove"], gone, env)
    update_index(git, ["--add", "--replace"], [*edited, *new_files], env)


def _is_as_checked_out(git: Repository, diff_row: str, path: str) -> bool:
    old_mode, new_mode, blob, _, status = diff_row.removeprefix(":").split()
    if status != "M" or old_mode != new_mode or not old_mode.startswith("100"):
        return False
    return git.attempt("cat-file", "--filters", f"--path={path}", blob).stdout == (git.path / path).read_bytes()


def update_index(
    git: Repository, options: Sequence[str], paths: Iterable[str], env: Mapping[str, str] | None = None
) -> None:
    if rows := _nul_terminated(paths):
        git.run(*_EVERY_PATH, "update-index", "-z", *options, "--stdin", stdin=rows, env=env)


def listing(git: Repository, *arguments: str, env: Mapping[str, str] | None = None) -> list[str]:
    """The fields of a command that was given `-z`."""
    return as_text(git.run(*arguments, env=env).stdout).split("\0")[:-1]


def identity(git: Repository) -> Mapping[str, str]:
    """The environment that lets git commit, if the user has given it no name."""
    is_known = all(not git.attempt("var", f"GIT_{role}_IDENT").status for role in ("AUTHOR", "COMMITTER"))
    return {} if is_known else IDENTITY


def _nul_terminated(rows: Iterable[str]) -> bytes:
    return as_bytes("".join(f"{row}\0" for row in rows))


def _line(file: Path) -> str:
    return as_text(file.read_bytes()).removesuffix("\n") if file.is_file() else ""
