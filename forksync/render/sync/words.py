"""What every format says of a sync, in plain words."""

import itertools
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from forksync.merge.outcome import Adjustment, Folder, by_resolver
from forksync.merge.sync.omission import Omission, Reason, Side
from forksync.merge.sync.result import OfferedPatch, SyncResult
from forksync.policy.finding import Finding, Severity, Status
from forksync.policy.machine_code import code_summary
from forksync.render.check import summary
from forksync.render.text import at_commit, count

Row = tuple[str, str]
"""A place, and what is said of it."""
_FEW = 3
_LISTED_PLACES = 12
_REASONS = {
    Reason.ACCEPTED: "accepted as lost",
    Reason.BY_HAND: "in a conflict that was resolved by hand",
    Reason.REWRITTEN: "rewritten in the merge",
    Reason.CHANGED_BY_FORK: "at places that the fork had changed itself",
    Reason.KEPT: "in files that `keep_fork` names",
    Reason.DROPPED: "in files that stay out of the fork",
    Reason.SUPERSEDED: "taken from upstream earlier, and changed by upstream since",
}
OWNERS = {Side.FORK: "the fork", Side.UPSTREAM: "upstream"}


def headline(result: SyncResult) -> str:
    record = result.record
    names = [*(step.target.name for step in record.earlier if record.is_pick), record.target]
    done = f"{', '.join(names)} {'are' if names[1:] else 'is'} {'picked' if record.is_pick else 'merged'}"
    settled = sum(by_resolver(record.conflicts).values())
    tally = f"; {settled:,} of {count(len(record.conflicts), 'conflicted file')} resolved automatically"
    tally = tally if record.conflicts else ""
    failure = f"it loses {count(len(result.lost), 'change')}" if result.lost else "the check fails"
    left = [f"{count(len(result.remaining), 'file')} left for a person"] if result.remaining else []
    if result.licences:
        left.append(f"{count(len(result.licences), 'new licence')} to accept or drop")
    if result.folders:
        left.append(f"{count(len(result.folders), 'new folder')} to accept or drop")
    stopped = f"{record.target}: {' and '.join(left)}{tally}"
    return {
        "up-to-date": f"The fork already has {record.target}. Nothing was done.",
        "aborted": f"The merge of {record.target} is dropped, with its branch and worktree.",
        "conflicts": stopped,
        "new-licence": stopped,
        "new-folder": stopped,
        "check-failed": f"FAIL  {done} on {record.branch}, but {failure}{tally}",
        "merged": f"PASS  {done} on {record.branch}{_caveat(result)}{_xe_verdict(result)}{tally}",
    }[result.status]


def _caveat(result: SyncResult) -> str:
    errors = (finding for finding in result.semantic or () if finding.profiles and finding.severity is Severity.ERROR)
    if waived := sum(finding.status is Status.WAIVED for finding in errors):
        return f", but only with {count(waived, 'compiler error')} waived"
    if not result.compiled:
        return ", but no program was compiled against it"
    return ", but not every program was compiled" if result.not_checked else ""


def _xe_verdict(result: SyncResult) -> str:
    programs = result.check.machine_code if result.check else ()
    if any(code.not_made for code in programs):
        return "; no Xe machine code was made"
    said = code_summary(code.rows for code in programs)
    return f"; on Xe, {said}" if said else ""


def facts(result: SyncResult) -> Iterator[Row]:
    record = result.record
    yield "merge", f"{at_commit(record.target, record.target_commit)}, from the base {record.base}"
    for step in record.earlier:
        yield "done", f"{step.target.name}, at {step.branch or step.result[:9]}"
    if record.later:
        yield "to come", ", ".join(target.name for target in record.later)
    if result.check:
        yield "check", summary.verdict(result.check)
    if result.compiled:
        yield "compiled" if result.passed else "tried", ", ".join(result.compiled)
    yield from (("not checked", text) for text in result.not_checked)
    yield from (("note", note) for note in record.notes)


def next_step(result: SyncResult) -> str:
    record = result.record
    if result.status == "aborted" and result.commit:
        return f"To get the worktree's files back: git branch RESCUED {result.commit[:12]}"
    again = f"cd {shlex.quote(record.worktree)}, then: {record.command} --continue  (or --abort)"
    if result.lost:
        accept = f"--accept-loss {shlex.quote(result.lost[0].path)}"
        return f"Put the lost changes back, or add {accept} for each file where that is meant. {again}"
    decide = f"Run one of the two commands for each decision, in {shlex.quote(record.worktree)}."
    landing = (
        "keep each commit's `Taken-early` line in the message"
        if record.is_pick
        else "land it with a merge commit: a squash would lose upstream's parent"
    )
    return {
        "conflicts": f"Resolve the files above. {again}",
        "new-licence": decide,
        "new-folder": decide,
        "check-failed": f"Fix or waive the findings above. {again}",
        "merged": f"Review {record.branch}, and {landing}.",
    }.get(result.status, "")


def decision_commands(result: SyncResult, kind: str, name: str) -> Iterator[str]:
    for verb in ("accept", "drop"):
        yield f"{verb}: {result.record.command} --continue --{verb}-{kind} {shlex.quote(name)}"


def keep_command(result: SyncResult) -> str:
    """The command that keeps the fork's side of the files in which an earlier merge kept it."""
    options = [f"--keep-fork {shlex.quote(path)}" for path in result.remaining if path in result.record.kept_before]
    return f"{result.record.command} --continue {' '.join(options)}" if options else ""


def patch_command(result: SyncResult, patch: OfferedPatch) -> str:
    """After a pass no `--continue` will commit the patch, so the command does."""
    git = f"git -C {shlex.quote(result.record.worktree)}"
    apply = f"{git} apply {shlex.quote(str(patch.file))}"
    return f"{apply} && {git} commit -am 'Give the copies {patch.commit[:9]}'" if result.passed else apply


def small_edits(result: SyncResult) -> Iterator[tuple[str, str]]:
    """Yield a sentence and a diff for each long conflict of which one side changes only a few lines."""
    for conflict in (conflict for conflict in result.record.conflicts if conflict.path in result.remaining):
        for hunk in (hunk for hunk in conflict.hunks if not hunk.resolver):
            if edit := hunk.upstreams_edit or hunk.forks_edit:
                who = "upstream" if hunk.upstreams_edit else "the fork"
                yield f"In a long conflict of {conflict.path}, {who} changes only this:", edit


def by_folder(rows: Sequence[Row], unit: str = "file") -> list[Row]:
    """Fold the rows into one for each folder of which more than a few files have the same remark."""
    sizes = Counter((_area(path), remark) for path, remark in rows)
    files = Counter((_area(path), remark) for path, remark in {(path.partition(":")[0], text) for path, text in rows})
    folded: dict[Row, None] = {}
    for path, remark in rows:
        key = _area(path), remark
        folded[(f"{key[0]} ({count(sizes[key], unit)})", remark) if files[key] > _FEW else (path, remark)] = None
    return list(folded)


def folder_rows(folders: Sequence[Folder]) -> list[Row]:
    return [(f"{folder.path}/", f"{count(folder.files, 'file')}, {folder.bytes / 1000:,.0f} kB") for folder in folders]


def new_findings(result: SyncResult) -> list[Finding]:
    """The errors and warnings that the merge adds, worst first."""
    if result.check:
        return summary.Sections.of(result.check).new
    return [f for f in result.semantic or () if f.status is Status.NEW and f.severity is not Severity.NOTE]


def resolutions(result: SyncResult) -> dict[str, list[Row]]:
    """Every automatic resolution, by resolver. Dropped files are counted by folder."""
    record = result.record
    listed: dict[str, list[Row]] = {}
    for conflict in record.conflicts:
        if conflict.resolver:
            listed.setdefault(conflict.resolver, []).append((conflict.path, conflict.explanation))
    for adjustment in adjustments(result):
        listed.setdefault(adjustment.resolver, []).append((place(adjustment), adjustment.explanation))
    if dropped := listed.pop("dropped", None):
        sizes = Counter(_area(path) for path, _ in dropped)
        folders = [
            (f"{size:,} files in {folder}", "the fork dropped them, or their folder")
            for folder, size in sizes.items()
            if size > _FEW
        ]
        listed["dropped"] = sorted(folders + [row for row in dropped if sizes[_area(row[0])] <= _FEW])
    return listed


def _area(path: str) -> str:
    return "".join(f"{part}/" for part in path.split("/")[:-1][:2]) or path


def adjustments(result: SyncResult) -> list[Adjustment]:
    return [*(item for step in result.record.earlier for item in step.resolved), *result.record.adjustments]


def omissions(result: SyncResult) -> list[Omission]:
    return [*(item for step in result.record.earlier for item in step.omissions), *(result.omissions or ())]


def left(result: SyncResult, in_full: bool) -> list[Row]:
    why = {conflict.path: conflict.explanation for conflict in result.record.conflicts}
    for path in why.keys() & result.record.kept_before:
        why[path] += "; the last merge kept the fork's side"
    for path in result.record.offered:
        why[path] += "; your earlier resolution of some is in place"
    again = "your earlier resolution is in place; `--continue` takes it, and `git checkout -m FILE` undoes it"
    why |= dict.fromkeys(result.offered, again)
    rows = [(path, why.get(path, "unmerged")) for path in result.remaining]
    return rows if in_full or len(rows) <= _LISTED_PLACES else by_folder(rows)


def offered(result: SyncResult) -> list[Row]:
    return [(path, "an earlier resolution of the same conflict") for path in result.record.offered]


def raw_builtins(result: SyncResult) -> list[Row]:
    return [(place(builtin), builtin.explanation) for builtin in result.record.left_raw]


def place(item: Adjustment | Omission) -> str:
    return item.path + (f":{item.line}" if item.line else "")


def explained(result: SyncResult) -> list[Row]:
    """The files with changes that are absent for a reason. A long list is counted by folder."""
    rows = []
    for (reason, why), side in itertools.product(_REASONS.items(), Side):
        paths = Counter(item.path for item in omissions(result) if (item.reason, item.side) == (reason, side))
        title = f"{count(paths.total(), 'change')} of {OWNERS[side]}, {why}"
        if reason is Reason.SUPERSEDED and len(paths) > _LISTED_PLACES:
            rows.append((count(len(paths), "file"), title))
        elif reason is Reason.DROPPED and len(paths) > _LISTED_PLACES:
            rows += [(f"{folder} ({size:,})", title) for folder, size in Counter(map(_area, paths)).items()]
        else:
            rows += [(path + (f" ({size:,})" if size > 1 else ""), title) for path, size in paths.items()]
    return rows
