"""Takes a committed merge through its repairs, its audit and its checks."""

from dataclasses import dataclass, replace

from forksync.gate.context import Context
from forksync.merge.sync.decisions import (
    Answers,
    excused,
    with_losses_accepted,
)
from forksync.merge.sync.record import Record, Records
from forksync.merge.sync.result import SyncResult
from forksync.merge.sync.upkeep import repair, settle
from forksync.merge.sync.verdict import MergeJudge, with_plain_check
from forksync.merge.sync.worktree import Worktree
from forksync.trees.repository import Repository

_REPAIR_ROUNDS = 4


@dataclass(frozen=True)
class CommitJudge:
    fork: Repository
    records: Records
    context: Context

    def judged(self, result: SyncResult, worktree: Worktree, answers: Answers) -> SyncResult:
        record, commit = result.record, str(result.commit)
        if not (record.is_pick and record.later):
            record, commit = self._repaired(record, worktree, commit)
        judge, result = MergeJudge(self.fork, record, self.context), replace(result, commit=commit)
        omissions = judge.omissions(commit)
        record = self.records.save(with_losses_accepted(record, answers.accept_loss, omissions))
        result = replace(result, record=record, omissions=tuple(excused(omissions, record, None)))
        if record.is_pick and record.later:  # picks are checked together, after the last
            return replace(result, status="check-failed" if result.lost else "merged")
        judged = judge.judge(commit)
        record, checked = self.records.save(replace(record, failed_clients=judged.failed_clients)), judged.check
        result = replace(result, omissions=tuple(excused(omissions, record, checked)))
        if checked.passed and not result.lost:
            plain = judge.plain_check(commit)
            settled, notes = settle(judge, worktree, commit, checked, plain)
            if settled != commit:
                commit, plain = settled, judge.plain_check(settled)
            record, checked = replace(record, notes=(*record.notes, *notes)), with_plain_check(checked, plain)
        return replace(
            result,
            status="merged" if checked.passed and not result.lost else "check-failed",
            record=record,
            commit=commit,
            check=checked,
            semantic=judged.semantic,
            compiled=judged.compiled,
            not_checked=judged.not_checked,
        )

    def _repaired(self, record: Record, worktree: Worktree, commit: str) -> tuple[Record, str]:
        """Commit repairs in several rounds, since one compiler error can hide the next."""
        for _ in range(_REPAIR_ROUNDS):
            record, repaired = repair(MergeJudge(self.fork, record, self.context), worktree, commit)
            if repaired == commit:
                break
            record, commit = self.records.save(record), repaired
        return record, commit
