"""The branch and the worktree in which a sync's merge is finished."""

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from forksync import cache
from forksync.errors import ForksyncError
from forksync.files import write_atomically
from forksync.merge.hunks import has_markers
from forksync.merge.releases import is_ancestor
from forksync.merge.sync.record import Record
from forksync.merge.trial.merger import Trial
from forksync.merge.trial.store import IDENTITY, Store, as_bytes, as_text
from forksync.trees.base import git_path
from forksync.trees.repository import Repository


def copy_objects(store: Store, fork: Repository, record: Record, trial: Trial) -> None:
    """Bring upstream's history and the merged files into the fork's repository. No ref moves."""
    merged = store.commit(trial.tree, record.fork_commit, record.target_commit)
    loose = {entry.blob for stages in trial.stages.values() for entry in stages.values() if entry.mode != "160000"}
    wanted = [merged, record.base_commit, *sorted(loose), f"^{record.fork_commit}", ""]
    options = ("--revs", "--stdout", "--quiet", "--missing=allow-any")
    pack = store.repository.run("pack-objects", *options, stdin="\n".join(wanted).encode()).stdout
    fork.run("index-pack", "--stdin", stdin=pack)


class Worktree:
    def __init__(self, fork: Repository, record: Record) -> None:
        self._fork, self._record = fork, record
        self.path = Path(record.worktree)
        self.repository = Repository(self.path)

    def create(self, trial: Trial, message: str) -> None:
        """Leave the worktree as `git merge` would, so that every git tool works in it."""
        record, git = self._record, self.repository
        self._fork.run(
            "worktree", "add", "--no-checkout", "-b", record.branch, "--", record.worktree, record.fork_commit
        )
        git.run("read-tree", trial.tree)
        files = git.entries(trial.tree)
        blobs = {entry.blob for entry in files.values()}
        git.prefetch(record.fork_commit, blobs)
        present = git.sizes(blobs)
        # Some clones lack large blobs. Such a file stays in the merge, and out of the folder.
        absent = [path for path, entry in files.items() if entry.blob not in present]
        git.run("update-index", "-z", "--skip-worktree", "--stdin", stdin=_listed(absent))
        git.run("checkout-index", "--all", "--force", "--index")
        nothing = "0" * len(trial.tree)
        rows = [f"0 {nothing}\t{path}" for path in trial.stages]
        for path, stages in trial.stages.items():
            rows += [f"{entry.mode} {entry.blob} {stage}\t{path}" for stage, entry in stages.items()]
        git.run("update-index", "-z", "--index-info", stdin=_listed(rows))
        for name, text in (
            ("MERGE_MSG", message),
            ("MERGE_MODE", "no-ff"),
            ("MERGE_HEAD", record.target_commit + "\n"),
        ):
            write_atomically(git_path(git, name), text)

    def require(self) -> None:
        """Check that it is still there and on its branch."""
        branch = self._record.branch
        if not (self.path / ".git").is_file():
            raise ForksyncError(f"The worktree {self.path} is gone. Run `forksync sync --abort --branch {branch}`.")
        if self.repository.attempt("symbolic-ref", "HEAD").text != f"refs/heads/{branch}":
            raise ForksyncError(f"{self.path} has left its branch. Run `git switch {branch}` there.")

    def unsettled(self) -> list[str]:
        """Stage the files whose markers are gone, and return those that still need a person."""
        git = self.repository
        unmerged = {row.split("\t", 1)[1] for row in _fields(git.run("ls-files", "-z", "--unmerged").stdout)}
        conflicts = [conflict for conflict in self._record.conflicts if conflict.resolver is None]
        had_markers = {conflict.path for conflict in conflicts if any(h.resolver is None for h in conflict.hunks)}
        marked = {path for path in had_markers if self._has_markers(path)}
        settled = (unmerged & had_markers) - marked
        git.run("update-index", "-z", "--add", "--remove", "--stdin", stdin=_listed(settled))
        return sorted(marked | (unmerged - settled))

    def commit(self) -> str:
        """Commit the merge, or later edits on top of it. Returns the branch's head."""
        git, record = self.repository, self._record
        head, parents = git.resolve("HEAD"), []
        message = f"Mend the merge of {record.target}\n".encode()
        if not is_ancestor(git, record.target_commit, head):
            if git.find("MERGE_HEAD") != record.target_commit:
                raise ForksyncError(
                    f"The merge in {self.path} was given up with git. Run `forksync sync --abort` and start again."
                )
            parents, message = ["-p", record.target_commit], git_path(git, "MERGE_MSG").read_bytes()
        git.run("add", "--update")
        tree = git.run("write-tree", "--missing-ok").text
        if parents or tree != git.run("rev-parse", "HEAD^{tree}").text:
            new = git.run("commit-tree", tree, "-p", head, *parents, stdin=message, env=self._identity()).text
            git.run("update-ref", "-m", f"forksync sync --to {record.target}", "HEAD", new, head, env=self._identity())
            head = new
        git.run("merge", "--quit")
        return head

    def save_edits(self) -> str | None:
        """A commit on no branch that holds the folder as it is, so that an abort can be regretted."""
        git = self.repository
        if not (self.path / ".git").is_file():
            return self._fork.find(f"refs/heads/{self._record.branch}")
        with cache.scratch() as folder:
            index = {"GIT_INDEX_FILE": str(folder / "index")}
            git.run("read-tree", "HEAD", env=index)
            git.run("add", "--all", env=index)
            tree = git.run("write-tree", "--missing-ok", env=index).text
        message = f"The aborted merge of {self._record.target}"
        return git.run("commit-tree", tree, "-p", "HEAD", "-m", message, env=self._identity()).text

    def remove(self, git_folder: Path) -> None:
        """Works on a worktree that a killed run left half made, which `git worktree remove` refuses."""
        branch = self._record.branch
        for entry in (git_folder / "worktrees").glob("*"):
            link = entry / "gitdir"
            points_at = link.read_text().strip() if link.is_file() else ""
            if Path(points_at).parent == self.path or (not points_at and entry.name == self.path.name):
                shutil.rmtree(entry)
        if (self.path / ".git").is_file():
            shutil.rmtree(self.path)
        (git_folder / "refs/heads" / f"{branch}.lock").unlink(missing_ok=True)
        head = self._fork.find(f"refs/heads/{branch}")
        if head and (self._record.phase != "preparing" or head == self._record.fork_commit):
            self._fork.run("branch", "--delete", "--force", "--", branch)

    def _has_markers(self, path: str) -> bool:
        file = self.path / path
        return file.is_file() and has_markers(as_text(file.read_bytes()))

    def _identity(self) -> Mapping[str, str]:
        known = all(not self.repository.attempt("var", f"GIT_{role}_IDENT").status for role in ("AUTHOR", "COMMITTER"))
        return {} if known else IDENTITY


def _listed(rows: Iterable[str]) -> bytes:
    return as_bytes("".join(f"{row}\0" for row in rows))


def _fields(data: bytes) -> list[str]:
    return as_text(data).split("\0")[:-1]
