"""Finds the upstream revision that a fork last took in. Forks squash their merges, so content decides."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from forksync import cache
from forksync.files import decode
from forksync.trees.git_source import GitSource
from forksync.trees.picks import pending_picks, without_picks
from forksync.trees.repository import Repository
from forksync.trees.source import Source
from forksync.trees.tree import Tree, is_source_file

HEADS = ("HEAD", "main", "master")
"""The names under which a remote's default branch is looked for."""
_FINALISTS = 24
# A later revision is the base only if the fork has this many of its changed lines for each that it lacks.
# Anything less is a cherry-pick, and calling it the base would make the fork look as if it had reverted the rest.
TAKEN_PER_MISSING = 3


@dataclass(frozen=True)
class Base:
    source: Source
    method: str
    """`pinned`, `content`, or `upstream` when there is no history to search."""
    evidence: str
    tag: str | None = None
    merge_base: str | None = None
    """What `git merge-base` says, where the fork and upstream share commits."""
    picks: tuple[str, ...] = ()
    """The later commits that the fork took early."""


def find_base(fork: Source, upstream: Source, roots: Sequence[str], fork_tree: Tree | None = None) -> Base:
    """Search upstream's history, release branches included, for the revision closest to the fork's headers."""
    repository, head = upstream.repository, upstream.commit
    if repository is None or head is None:
        return Base(upstream, "upstream", "upstream has no history to search")
    tree = fork_tree or fork.tree(roots)
    if upstream.directory and tree.blobs == upstream.tree(roots).blobs:
        return Base(upstream, "content", f"all {len(tree.blobs)} headers are identical")
    tips = _upstream_tips(fork, repository, head)
    merge_base, cut = _merge_base(fork, repository, tips), repository.shallow_commits()
    merged = [merge_base] if merge_base else []
    picks = pending_picks(fork.repository, fork.commit, repository, merged) if fork.repository and fork.commit else []
    # The fork's commit is no part of this key, so that a commit which touches no header costs no search.
    key = cache.digest("base", cache.code_digest(__name__), tree.digest, merge_base, tips, roots, cut, picks)
    equals, evidence = cache.remember(
        key, tuple[list[str], str], lambda: _search_past_picks(tree, repository, tips, roots, merge_base, picks)
    )
    commit = cache.remember(
        cache.digest(key, fork.commit), str, lambda: _among_equals(fork, repository, equals, merge_base)
    )
    tag = repository.tag_of(commit)
    if merge_base and merge_base != commit:
        evidence += f"; git's merge base {merge_base[:9]} disagrees, as it does after a squashed merge"
    if cut:
        evidence += "; upstream's clone is shallow, so the true base may be missing (`git fetch --unshallow --tags`)"
    return Base(GitSource(repository, commit, tag or commit[:9]), "content", evidence, tag, merge_base)


def shared_commit(fork: Source, upstream: Source) -> str | None:
    """The newest commit that the fork and upstream both have."""
    if upstream.repository is None or upstream.commit is None:
        return None
    return _merge_base(fork, upstream.repository, _upstream_tips(fork, upstream.repository, upstream.commit))


def moved_back(now: Base, then: Base, fork_now: Tree, fork_then: Tree, roots: Sequence[str]) -> bool:
    """Tells whether a change moved the base to an older revision, by undoing upstream's work and taking none new."""
    repository, new, old = now.source.repository, now.source.commit, then.source.commit
    branch_point = repository.merge_base(old, new) if repository and old and new else None
    if repository is None or branch_point is None or branch_point == old:
        return False
    if branch_point == new or now.method == "pinned":
        return branch_point == new
    older = GitSource(repository, branch_point, "upstream").files(roots, is_source_file).blobs
    newer = now.source.tree(roots).blobs
    taken_now, taken_then = (_Lines(repository, fork).uptake(older, newer)[0] for fork in (fork_now, fork_then))
    return taken_now <= taken_then


def upstream_refs(fork: Source, repository: Repository, head: str) -> dict[str, str]:
    """Upstream's tags and release branches with their commits. The fork's own may lie in the same repository."""
    rows = repository.lines("for-each-ref", "--format=%(refname) %(*objectname) %(objectname)")
    refs = {words[0]: words[1] for words in map(str.split, rows)}
    prefixes = _branch_prefixes(fork, repository, refs, head)
    patterns = ["refs/tags", *(prefix + name for prefix in prefixes for name in ("release*", "release/*"))]
    # Whatever is built on a commit of the fork's is the fork's too, and what is built on the head comes later.
    filters = [f"--no-contains={commit}" for commit in _first_own_commits(fork, repository, refs, prefixes, head)]
    later = set(repository.lines("for-each-ref", "--format=%(refname)", f"--contains={head}", *patterns))
    names = repository.lines("for-each-ref", "--format=%(refname)", *filters, *patterns)
    return {name: refs[name] for name in names if name not in later or refs[name] == head}


def _first_own_commits(
    fork: Source, repository: Repository, refs: Mapping[str, str], prefixes: tuple[str, ...], head: str
) -> list[str]:
    """The commits at which the fork's branches leave upstream's history."""

    def tips(*starts: str) -> list[str]:
        return [commit for name, commit in refs.items() if name.startswith(starts)]

    commits = _first_parents(repository, tips("refs/heads/", "refs/remotes/"), [head, *tips(*prefixes)])
    if fork.commit and repository.find(fork.commit):
        releases = tips(*(f"{prefix}release" for prefix in prefixes))
        commits |= _first_parents(repository, [fork.commit], [head, *releases])
    return [commit for commit, parent in commits.items() if parent not in commits]


def _branch_prefixes(fork: Source, repository: Repository, refs: Mapping[str, str], head: str) -> tuple[str, ...]:
    """Where this repository keeps upstream's branches."""
    if any(name.startswith("refs/remotes/upstream/") for name in refs):
        return ("refs/remotes/upstream/",)
    at_head = (name.split("/") for name, commit in refs.items() if commit == head)
    remotes = tuple({f"refs/remotes/{parts[2]}/" for parts in at_head if parts[1] == "remotes" and parts[-1] in HEADS})
    if fork.repository and fork.repository.git_path("objects") == repository.git_path("objects"):
        return remotes
    return ("refs/heads/", "refs/remotes/origin/", *remotes)


def _first_parents(repository: Repository, tips: Sequence[str], without: Sequence[str]) -> dict[str, str]:
    """The commits made on these branches, as opposed to merged into them, each with its first parent."""
    wanted = "\n".join([*tips, *(f"^{commit}" for commit in without)])
    rows = repository.run("rev-list", "--first-parent", "--parents", "--stdin", stdin=wanted.encode()).text
    return {words[0]: "".join(words[1:2]) for words in map(str.split, rows.splitlines())}


def is_upstreams(commit: str, fork: Source, upstream: Source) -> bool:
    """Whether upstream made this commit. Its repository may hold the fork's too."""
    repository = upstream.repository
    if repository is None or upstream.commit is None or not repository.find(commit):
        return False
    if fork.repository is None or fork.repository.git_path("objects") != repository.git_path("objects"):
        return True
    branches = repository.lines("for-each-ref", "--format=%(objectname)", "refs/remotes/upstream/")
    tips = (*_upstream_tips(fork, repository, upstream.commit), *branches)
    return not repository.lines("rev-list", "--max-count=1", commit, *(f"^{tip}" for tip in tips))


def _upstream_tips(fork: Source, repository: Repository, head: str) -> list[str]:
    return [head, *sorted(set(upstream_refs(fork, repository, head).values()) - {head})]


def _search_past_picks(
    tree: Tree, repository: Repository, tips: list[str], roots: Sequence[str], merge_base: str | None, picks: list[str]
) -> tuple[list[str], str]:
    """Searches for the base with the picks undone, since a pick does not show that the fork has earlier commits."""
    found = _search(tree, repository, tips, roots, merge_base)
    if not picks:
        return found
    undone = without_picks(tree, repository, picks, roots)
    equals, evidence = _search(undone, repository, tips, roots, merge_base)
    older, newer = (
        GitSource(repository, commits[0], "upstream").files(roots, is_source_file).blobs
        for commits in (equals, found[0])
    )
    taken, missing = (
        _Lines(repository, undone).uptake(older, newer)[0],
        _Lines(repository, tree).uptake(older, newer)[1],
    )
    if taken > TAKEN_PER_MISSING * missing:
        return found
    earlier = [commit for commit in equals if all(repository.merge_base(pick, commit) != pick for pick in picks)]
    return earlier or equals, f"{evidence}, apart from the commits that were taken early ({len(picks)})"


def _search(
    tree: Tree, repository: Repository, tips: list[str], roots: Sequence[str], merge_base: str | None
) -> tuple[list[str], str]:
    """The commits that have the best-fitting headers, and the evidence for them."""
    # What git knows to be merged is merged, even if the merge lost some of it.
    floor = [f"^{parent}" for parent in repository.lines("rev-parse", f"{merge_base}^@")] if merge_base else []
    commits = repository.run("rev-list", "--date-order", "--reverse", "--stdin", stdin="\n".join(tips + floor).encode())
    versions: dict[tuple[str, ...], list[str]] = {}
    for commit, folders in _root_folders(repository, commits.text.split(), roots).items():
        versions.setdefault(folders, []).append(commit)
    scorer = _Scorer(repository, tree.blobs, roots, list(versions))
    distance = {folders: scorer.distance(folders) for folders in versions}
    close = set(sorted(versions, key=distance.__getitem__)[:_FINALISTS])
    finalists = [versions[folders] for folders in versions if folders in close]

    listings = [GitSource(repository, group[0], "upstream").files(roots, is_source_file).blobs for group in finalists]
    lines = _Lines(repository, tree)
    best = min(range(len(finalists)), key=lambda index: (not listings[index], index))
    for index in range(best + 1, len(finalists)):
        taken, missing = lines.uptake(listings[best], listings[index])
        if taken > TAKEN_PER_MISSING * missing or merge_base in finalists[index]:
            best = index
    same = sum(tree.blobs.get(path) == blob for path, blob in listings[best].items())
    evidence = f"{same} of its {len(listings[best])} headers are identical in the fork"
    evidence += f", the best fit of {len(versions)} upstream revisions"
    return finalists[best], evidence


def _merge_base(fork: Source, repository: Repository, tips: list[str]) -> str | None:
    """The newest shared commit, found without needing both histories in one repository."""
    if fork.repository is None or fork.commit is None:
        return None
    ours = set(fork.repository.lines("rev-list", fork.commit))
    theirs = repository.run("rev-list", "--date-order", "--stdin", stdin="\n".join(tips).encode()).text.split()
    return next((commit for commit in theirs if commit in ours), None)


def _root_folders(repository: Repository, commits: list[str], roots: Sequence[str]) -> dict[str, tuple[str, ...]]:
    names = [f"{commit}:{repository.prefix}{'' if root == '.' else root}" for commit in commits for root in roots]
    rows = repository.run("cat-file", "--batch-check", stdin="\n".join(names).encode()).text.splitlines()
    ids = [row.split()[0] if " tree " in row and not row.endswith("missing") else "" for row in rows]
    return {commit: tuple(ids[at * len(roots) : (at + 1) * len(roots)]) for at, commit in enumerate(commits)}


def _among_equals(fork: Source, repository: Repository, commits: list[str], merge_base: str | None) -> str:
    """Picks among commits with equal headers: by the other files that the fork shares, then merge base, tag and age."""
    tagged = {row.split()[0] for row in repository.lines("tag", "--format=%(*objectname) %(objectname)")}
    ours = fork.repository.entries(fork.commit) if fork.repository and fork.commit and len(commits) > 1 else {}

    def fit(commit: str) -> tuple[int, bool, bool]:
        shared = len(repository.entries(commit).items() & ours.items()) if ours else 0
        return shared, commit == merge_base, commit in tagged

    return max(commits, key=fit)


class _Scorer:
    """Counts the headers in which a revision and the fork differ. Each folder version is read once."""

    def __init__(
        self, repository: Repository, fork: Mapping[str, str], roots: Sequence[str], versions: list[tuple[str, ...]]
    ) -> None:
        self._fork, self._prefixes = fork, ["" if root == "." else root + "/" for root in roots]
        self._gains: dict[tuple[str, str], int] = {}
        self._folders: dict[str, list[tuple[bool, str, str]]] = {"": []}
        pending = {folder for folders in versions for folder in folders}
        while pending := pending - self._folders.keys():
            read = {folder: _rows(data, len(folder) // 2) for folder, data in repository.objects(pending).items()}
            self._folders |= {folder: read.get(folder, []) for folder in pending}
            pending = {child for rows in read.values() for is_folder, _, child in rows if is_folder}

    def distance(self, folders: tuple[str, ...]) -> int:
        return len(self._fork) - sum(map(self._gain, self._prefixes, folders))

    def _gain(self, prefix: str, folder: str) -> int:
        if (prefix, folder) not in self._gains:
            gain = 0
            for is_folder, name, child in self._folders[folder]:
                if is_folder:
                    gain += self._gain(f"{prefix}{name}/", child)
                elif prefix + name in self._fork:
                    gain += self._fork[prefix + name] == child
                else:
                    gain -= is_source_file(prefix + name)
            self._gains[prefix, folder] = gain
        return self._gains[prefix, folder]


def _rows(data: bytes, id_length: int) -> list[tuple[bool, str, str]]:
    rows, position = [], 0
    while position < len(data):
        end = data.index(b"\0", position)
        mode, _, name = data[position:end].partition(b" ")
        position = end + 1 + id_length
        rows.append((mode == b"40000", name.decode(errors="replace"), data[end + 1 : position].hex()))
    return rows


class _Lines:
    """Measures how much of an upstream change the fork has, in files that the fork may have edited too."""

    def __init__(self, repository: Repository, fork: Tree) -> None:
        self._repository, self._fork = repository, fork
        self._texts: dict[str, Counter[str]] = {"": Counter()}

    def uptake(self, older: Mapping[str, str], newer: Mapping[str, str]) -> tuple[float, float]:
        """Counts the changed files that the fork has and lacks. One that it edited counts by its share of lines."""
        taken = missing = 0.0
        edited = []
        for path in {path for path, _ in older.items() ^ newer.items()}:
            ours = self._fork.blobs.get(path)
            if ours == newer.get(path):
                taken += 1
            elif ours == older.get(path):
                missing += 1
            elif ours:
                edited.append(path)
        self._read(edited, older, newer)
        for path in sorted(edited):
            before, after, now = (self._texts[side.get(path, "")] for side in (older, newer, self._fork.blobs))
            changed = {line: after[line] - before[line] for line, _ in before.items() ^ after.items()}
            # Of each line's change in count, the part that the fork's count has followed.
            has = sum(abs(sorted((0, now[line] - before[line], count))[1]) for line, count in changed.items())
            total = sum(map(abs, changed.values()))
            taken += has / (total or 1)
            missing += (total - has) / (total or 1)
        return taken, missing

    def _read(self, paths: list[str], *sides: Mapping[str, str]) -> None:
        blobs = {side.get(path, "") for side in sides for path in paths} - self._texts.keys()
        texts = dict.fromkeys(blobs, "")
        if blobs:
            texts |= {blob: decode(data) for blob, data in self._repository.objects(blobs).items()}
        ours = self._fork.read(path for path in paths if self._fork.blobs[path] not in self._texts)
        texts |= {self._fork.blobs[path]: text for path, text in ours.items()}
        self._texts |= {blob: Counter(map(str.strip, text.splitlines())) for blob, text in texts.items()}
