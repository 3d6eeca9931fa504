"""The edits that a sync makes on top of its merge."""

from dataclasses import replace
from pathlib import Path

from forksync.config import CONFIG_NAME, Config
from forksync.files import decode
from forksync.fixes.text.draft import Draft
from forksync.gate.policy_files import PolicyFiles
from forksync.gate.recording import Recording, record
from forksync.merge.hunks import is_crlf, with_line_ends
from forksync.merge.outcome import FIXED, Adjustment, shown
from forksync.merge.semantic.repairs import Repair, applied
from forksync.merge.sync.decisions import edit_config
from forksync.merge.sync.record import Record
from forksync.merge.sync.verdict import MergeJudge, config_of
from forksync.merge.sync.worktree import Worktree
from forksync.merge.trial.store import as_bytes, as_text
from forksync.policy import baseline as baselines
from forksync.policy.result import CheckResult
from forksync.policy.since import Known
from forksync.trees.repository import Repository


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


def settle(
    judge: MergeJudge, worktree: Worktree, commit: str, checked: CheckResult, plain: CheckResult
) -> tuple[str, list[str]]:
    """Bring the baseline and the pinned base up to date with a merge that `checked` passes. Return the head, and notes.

    Nothing is recorded if the `plain` check fails on something that `checked` has not judged.
    """
    failing, known = plain.failing, Known(checked.findings)
    if not all(map(known.covers, failing)):
        return commit, []
    now, _ = judge.inputs(commit)
    files = PolicyFiles.find(now.fork, now.config, judge.record.config, None)
    earlier, written, notes = files.read().baseline, list[str](), list[str]()
    if (path := files.baseline_path) and (earlier or failing):
        baseline = record(judge.context, now, earlier, Recording(profiles=judge.record.profiles))
        if baseline != earlier:
            worktree.write(path, with_line_ends(baselines.dumps(baseline), crlf=is_crlf(worktree.read(path) or "")))
            written.append(path)
        old = Known(earlier.findings if earlier else ())
        if added := sum(not old.covers(entry) for entry in baseline.findings):
            notes.append(f"{path} has new entries, for old findings and for the merge's warnings: {added:,}.")
    if _has_an_old_pin(judge, now.config):
        target = judge.record.target_commit
        pin = Repository(Path(judge.record.upstream)).tag_of(target) or target
        if edit_config(worktree, judge.record, lambda document: document.update(base=pin)):
            written.append(CONFIG_NAME)
    if written:
        commit = worktree.commit((), f"Bring the baseline up to date with {judge.record.target}", only=written)
    return commit, notes


def _has_an_old_pin(judge: MergeJudge, config: Config) -> bool:
    return bool(config.base) and not judge.record.is_pick and config.base == config_of(judge.before, judge.record).base
