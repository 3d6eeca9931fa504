"""The edits that a sync makes on top of its merge."""

from dataclasses import replace

from forksync.files import decode
from forksync.fixes.text.draft import Draft
from forksync.gate.policy_files import PolicyFiles
from forksync.gate.recording import Recording, record
from forksync.merge.hunks import is_crlf, with_line_ends
from forksync.merge.outcome import FIXED, Adjustment, shown
from forksync.merge.semantic.repairs import Repair, applied
from forksync.merge.sync.record import Record
from forksync.merge.sync.verdict import MergeJudge
from forksync.merge.sync.worktree import Worktree
from forksync.merge.trial.store import as_bytes, as_text
from forksync.policy import baseline as baselines


def repair(judge: MergeJudge, worktree: Worktree, commit: str) -> tuple[Record, str]:
    """Commit one round of repairs. Each is made only once, so that a person can undo it."""
    made = {(item.path, item.explanation) for item in judge.record.adjustments if item.resolver == FIXED}
    by_path: dict[str, list[Repair]] = {}
    for item in judge.repairs(commit):
        if (shown(item.path), shown(item.explanation)) not in made:
            by_path.setdefault(item.path, []).append(item)
    edits: list[Adjustment] = []
    for path, repairs in list(by_path.items()):
        data = as_bytes(worktree.read(path) or "")
        if decode(data) != decode(judge.fork.run("cat-file", "blob", f"{commit}:{path}").stdout):
            del by_path[path]  # a person is at work on it
            continue
        before = Draft.of(path, data)
        after = applied(before, repairs)
        worktree.write(path, as_text(after.data))
        lines = {line.origin: number for number, line in enumerate(after.lines, 1)}
        edits += (
            Adjustment(
                path=shown(path), resolver=FIXED, explanation=shown(r.explanation), line=lines.get(r.lines.start)
            )
            for r in repairs
        )
    if not edits:
        return judge.record, commit
    settled = {(shown(path), line) for path, repairs in by_path.items() for item in repairs for line in item.lines}
    raw = tuple(item for item in judge.record.left_raw if (item.path, item.line) not in settled)
    commit = worktree.commit((), f"Keep the backend building after {judge.record.target}", only=list(by_path))
    return replace(judge.record, adjustments=(*judge.record.adjustments, *edits), left_raw=raw), commit


def pruned_baseline(judge: MergeJudge, commit: str) -> tuple[str, str] | None:
    """Return the baseline's path and its text without the findings that the merge fixed, or None if it fixed none."""
    now, _ = judge.inputs(commit)
    files = PolicyFiles.find(now.fork, now.config, judge.record.config, None)
    earlier = files.read().baseline
    if earlier is None or files.baseline_path is None:
        return None
    pruned = record(judge.context, now, earlier, Recording(prune=True, profiles=judge.record.profiles))
    if pruned == earlier:
        return None
    old = as_text(judge.fork.run("cat-file", "blob", f"{commit}:{files.baseline_path}").stdout)
    return files.baseline_path, with_line_ends(baselines.dumps(pruned), crlf=is_crlf(old))
