"""The edits that a sync makes on top of its merge."""

from forksync.commands.accept.baseline import Recording, record
from forksync.commands.common.policy_files import PolicyFiles
from forksync.commands.merging.verdict import Judge
from forksync.merge.hunks import is_crlf, with_line_ends
from forksync.merge.trial.store import as_text
from forksync.policy import baseline as baselines


def pruned_baseline(judge: Judge, commit: str) -> tuple[str, str] | None:
    """The path and the text of the branch's baseline without what the merge has fixed. None if that is nothing."""
    now, _ = judge.inputs(commit)
    files = PolicyFiles.find(now.fork, now.config, judge.record.config, None)
    earlier = files.read().baseline
    if earlier is None or files.baseline_path is None:
        return None
    pruned = record(
        now, earlier, Recording(prune=True, profiles=judge.record.profiles, jobs=judge.jobs), judge.progress
    )
    if pruned == earlier:
        return None
    old = as_text(judge.fork.run("cat-file", "blob", f"{commit}:{files.baseline_path}").stdout)
    return files.baseline_path, with_line_ends(baselines.dumps(pruned), crlf=is_crlf(old))
