"""The message of a merge's or a pick's commit."""

from collections.abc import Sequence

from forksync.merge.outcome import Conflict, by_resolver
from forksync.merge.sync.record import Record
from forksync.trees.picks import TRAILER
from forksync.trees.repository import Repository


def commit_message(fork: Repository, record: Record, conflicts: Sequence[Conflict]) -> str:
    commit = record.target_commit
    blocks = [f"Merge upstream {record.target}", f"Merged {commit} from the base {record.base}."]
    if record.is_pick:
        blocks = [fork.run("log", "-1", "--format=%B", commit).text.strip()]
    if settled := by_resolver(conflicts):
        blocks.append("\n  ".join(["Files resolved by forksync:", *(f"{name}: {n}" for name, n in settled.items())]))
    if left := [conflict.path for conflict in conflicts if conflict.resolver is None]:
        blocks.append("\n  ".join(["Files resolved by hand:", *left]))
    if record.is_pick:
        blocks.append(f"(cherry picked from commit {commit})\n{TRAILER}: {commit}")
    return "\n\n".join(blocks) + "\n"
