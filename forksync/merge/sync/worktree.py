"""The branch and the worktree in which a sync's merge is finished."""

import contextlib
import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from forksync.config import CONFIG_NAME
from forksync.errors import ForksyncError
from forksync.files import write_atomically
from forksync.merge.hunks import marker_lines
from forksync.merge.outcome import shown
from forksync.merge.releases import is_ancestor
from forksync.merge.sync.record import Record
from forksync.merge.trial.dropped import folders_of
from forksync.merge.trial.merger import Trial
from forksync.merge.trial.store import IDENTITY, Store, as_bytes, as_text
from forksync.trees.picks import TRAILER, recorded_picks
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
    write_atomically(git.git_path(_MARK), record.branch)
    # It has inherited the patterns of a sparse clone, and a conflict may lie outside them.
    git.git_path("info/sparse-checkout").unlink(missing_ok=True)
    _check_out(git, record, trial, message)


def advance_worktree(folder: Path, record: Record, trial: Trial, message: str) -> None:
    """Put the next merge into a worktree once the last is committed. This is safe to repeat and overwrites no work."""
    git = Repository(folder)
    if git.find("HEAD") != record.fork_commit:
        raise ForksyncError(
            f"{record.branch} has moved since its last step was checked. Save your commits on another branch and run "
            f"`git reset --hard {record.fork_commit[:12]}` in {folder}, or `{record.command} --abort`."
        )
    before, after = (entries_of(git, tree) for tree in (record.fork_commit, trial.tree))
    changed = {path for path, _ in before.items() ^ after.items()}
    others = set(listing(git, "ls-files", "-z", "--others")) - before.keys() - after.keys()
    in_the_way = {path for path in others if changed & folders_of([path])} | (others & folders_of(after))
    # Only a file that git sees as edited, or does not track, needs a closer look.
    git.attempt(*_EVERY_PATH, "update-index", "-q", "--refresh")
    unsure = changed - before.keys() | changed & set(listing(git, "diff-index", "-z", "--name-only", "HEAD"))
    in_the_way |= {path for path in unsure if not _is_one_of(git, path, before.get(path), after.get(path))}
    if in_the_way:
        raise ForksyncError(
            f"{record.target} would overwrite {shown(', '.join(sorted(in_the_way)))} in {folder}. "
            f"Move that away, and run `{record.command} --continue`."
        )
    for path in changed - after.keys():
        remove_file(folder / path)
    _check_out(git, record, trial, message, changed)


def entries_of(git: Repository, tree: str) -> dict[str, str]:
    rows = (row.split("\t", 1) for row in listing(git, "ls-tree", "-r", "-z", tree))
    return {path: head for head, path in rows}


def _is_one_of(git: Repository, path: str, *entries: str | None) -> bool:
    """Whether the path holds no file, or a file with the content of one of `entries`."""
    file, blobs = git.path / path, [entry.split()[2] for entry in entries if entry]
    if file.is_symlink():
        return os.fsencode(file.readlink()) in git.objects(blobs).values()
    if not file.is_file():
        return True
    versions = (git.attempt("cat-file", "--filters", f"--path={path}", blob).stdout for blob in blobs)
    return file.read_bytes() in git.objects(blobs).values() or file.read_bytes() in versions


def _check_out(
    git: Repository, record: Record, trial: Trial, message: str, only: Collection[str] | None = None
) -> None:
    git.run("read-tree", trial.tree)
    rows = (row.split("\t", 1) for row in listing(git, "ls-files", "-z", "--stage"))
    staged = {path: head for head, path in rows}
    blobs = {path: head.split()[1] for path, head in staged.items() if not head.startswith("160000")}
    git.prefetch(record.fork_commit, blobs.values())
    present = git.sizes(blobs.values())
    # Some clones lack large blobs. Such a file stays in the merge, and out of the folder.
    lacking = {path for path, blob in blobs.items() if blob not in present}
    update_index(git, ["--skip-worktree"], lacking)
    wanted = (path for path in staged if path not in lacking and (only is None or path in only))
    git.run("checkout-index", "--force", "--index", "-z", "--stdin", stdin=nul_terminated(wanted))
    git.attempt(*_EVERY_PATH, "update-index", "-q", "--refresh")
    mark_conflicts(git, trial, trial.stages)
    write_atomically(git.git_path("MERGE_MSG"), as_bytes(message))
    if record.is_pick:  # in a reftable this is no file, though MERGE_HEAD always is one
        git.run("update-ref", "CHERRY_PICK_HEAD", record.target_commit)
    else:
        write_atomically(git.git_path("MERGE_MODE"), "no-ff")
        write_atomically(git.git_path("MERGE_HEAD"), f"{record.target_commit}\n")


def mark_conflicts(git: Repository, trial: Trial, paths: Collection[str]) -> None:
    rows = [f"0 {'0' * len(trial.tree)}\t{path}" for path in paths]
    for path in paths:
        rows += [f"{entry.mode} {entry.blob} {stage}\t{path}" for stage, entry in trial.stages[path].items()]
    git.run("update-index", "-z", "--index-info", stdin=nul_terminated(rows))


def remove_file(file: Path) -> None:
    """Remove a file or a link, and the folders that this leaves empty."""
    if file.is_symlink() or file.is_file():
        file.unlink()
        with contextlib.suppress(OSError):
            os.removedirs(file.parent)


def _pending_ref(record: Record) -> str:
    return "CHERRY_PICK_HEAD" if record.is_pick else "MERGE_HEAD"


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
    """A sync's worktree. The constructor checks that it exists and is on its branch."""

    def __init__(self, record: Record, path: Path | None) -> None:
        if path is None:
            raise ForksyncError(
                f"The worktree {record.worktree} is gone. If it was moved, run this again inside it. "
                f"Otherwise run `{record.command} --abort --branch {record.branch}`."
            )
        self._record, self.path, self._git = record, path, Repository(path)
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
        """Return the files that git neither tracks nor ignores."""
        return listing(self._git, "ls-files", "-z", "--others", "--exclude-standard")

    def edited(self) -> set[str]:
        """Return the files that are not as the merge left them."""
        changed = listing(self._git, "diff", "-z", "--name-only", "--no-renames", self._record.tree or "HEAD", "--")
        return {*changed, *self.new_files()}

    def has_edits_beside_conflicts(self) -> bool:
        by_hand = {conflict.path for conflict in self._record.conflicts if conflict.resolver is None}
        leftovers = (".orig", "~", ".swp", CONFIG_NAME)
        return any(shown(path) not in by_hand and not path.endswith(leftovers) for path in self.edited())

    def read(self, path: str) -> str | None:
        file = self.path / path
        return as_text(file.read_bytes()) if file.is_file() and not file.is_symlink() else None

    def write(self, path: str, text: str) -> None:
        write_atomically(self.path / path, as_bytes(text))

    def marked_files(self) -> dict[str, str]:
        """The files with conflicting hunks, as the merge left them."""
        record = self._record
        left = {conflict.path for conflict in record.conflicts if conflict.resolver is None and conflict.hunks}
        paths = [path for path in entries_of(self._git, record.tree) if shown(path) in left] if record.tree else []
        return {path: as_text(self._git.attempt("cat-file", "blob", f"{record.tree}:{path}").stdout) for path in paths}

    def tracked(self, paths: Collection[str]) -> list[str]:
        """Return the files in the index whose printable names, as a record stores them, are in `paths`."""
        return [path for path in dict.fromkeys(listing(self._git, "ls-files", "-z")) if shown(path) in paths]

    def has_folder(self, name: str) -> bool:
        return any(shown(path).startswith(f"{name}/") for path in listing(self._git, "ls-files", "-z"))

    def takes(self, patch: str) -> bool:
        return not self._git.attempt("apply", "--check", stdin=as_bytes(patch)).status

    def commit(self, new_files: Sequence[str], subject: str | None = None, only: Sequence[str] = ()) -> str:
        """Commit the merge, or later edits on top of it, with those of `new_files` that exist. Returns the head.

        With `only`, other files are left as they are: a person may have gone on working while the checks ran.
        """
        git, record = self._git, self._record
        head = git.resolve("HEAD")
        if not is_ancestor(git, record.fork_commit, head):
            raise ForksyncError(
                f"{record.branch} no longer has the fork's history: it was reset or rebased. "
                f"Undo that (`git reflog` shows where it was), or run `{record.command} --abort` and start again."
            )
        first_message = self._first_message(head)
        message = first_message or f"{subject or f'Fix the merge of {record.target}'}\n".encode()
        parents = ["-p", record.target_commit] if first_message and not record.is_pick else []
        tracked = set(listing(git, "ls-files", "-z"))
        if only:
            update_index(git, ["--add"], only)
        else:
            stage_edits(git, [path for path in new_files if path not in tracked and (self.path / path).is_file()])
        tree = git.run("write-tree", "--missing-ok").text
        if first_message or tree != git.run("rev-parse", "HEAD^{tree}").text:
            # Unlike `git commit`, `git commit-tree` does not read this setting.
            signing = ["-S"] if git.attempt("config", "--type=bool", "commit.gpgsign").text == "true" else []
            who = {**identity(git), **(self._author() if first_message and record.is_pick else {})}
            new = git.run("commit-tree", tree, *signing, "-p", head, *parents, stdin=message, env=who).text
            git.run("update-ref", "-m", f"{record.command} {record.target}", "HEAD", new, head, env=who)
            head = new
        git.run("merge", "--quit")
        if record.is_pick:
            git.run("cherry-pick", "--quit")
        return head

    def _first_message(self, head: str) -> bytes | None:
        """Return the commit message for the merge or the pick, or None if that is committed already."""
        git, record = self._git, self._record
        if record.is_pick and record.target_commit in recorded_picks(git, head, f"^{record.fork_commit}"):
            return None
        if not record.is_pick and is_ancestor(git, record.target_commit, head):
            return None
        if git.find(_pending_ref(record)) == record.target_commit:
            return git.git_path("MERGE_MSG").read_bytes()
        if record.is_pick and head != record.fork_commit:  # committed with a message of the person's own
            return f"Record the pick of {record.target}\n\n{TRAILER}: {record.target_commit}\n".encode()
        raise ForksyncError(
            f"The merge in {self.path} was given up with git. Run `{record.command} --abort` and start again."
        )

    def _author(self) -> dict[str, str]:
        fields = self._git.run("log", "-1", "--format=%an%x00%ae%x00%aI", self._record.target_commit).text.split("\0")
        return dict(zip(("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"), fields, strict=True))

    def _has_markers(self, path: str) -> bool:
        """Whether the file still has conflict markers. Look-alike lines that a side already had do not count."""
        file = self.path / path
        markers = marker_lines(as_text(file.read_bytes())) if file.is_file() else Counter()
        if markers:
            for commit in (self._record.fork_commit, self._record.target_commit):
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
    if rows := nul_terminated(paths):
        git.run(*_EVERY_PATH, "update-index", "-z", *options, "--stdin", stdin=rows, env=env)


def listing(git: Repository, *arguments: str, env: Mapping[str, str] | None = None) -> list[str]:
    """Run a git command whose arguments include `-z`, and split its output."""
    return as_text(git.run(*arguments, env=env).stdout).split("\0")[:-1]


def identity(git: Repository) -> Mapping[str, str]:
    """The environment that lets git commit, if the user has given it no name."""
    is_known = all(not git.attempt("var", f"GIT_{role}_IDENT").status for role in ("AUTHOR", "COMMITTER"))
    return {} if is_known else IDENTITY


def nul_terminated(rows: Iterable[str]) -> bytes:
    return as_bytes("".join(f"{row}\0" for row in rows))


def _line(file: Path) -> str:
    return as_text(file.read_bytes()).removesuffix("\n") if file.is_file() else ""
