"""What a person answers with `--continue`: losses that are meant, and licences."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import tomlkit

from forksync.config import CONFIG_NAME
from forksync.cxx.tokens import mentions
from forksync.errors import ForksyncError
from forksync.files import decode
from forksync.merge.hunks import is_crlf, with_line_ends
from forksync.merge.outcome import Licence, shown
from forksync.merge.sync.omission import Omission, Reason
from forksync.merge.sync.record import Record
from forksync.merge.sync.worktree import Worktree
from forksync.merge.trial.licences import licences_of
from forksync.merge.trial.store import as_bytes
from forksync.policy.finding import Status
from forksync.policy.result import CheckResult


@dataclass(frozen=True)
class Answers:
    resume: bool = False
    abort: bool = False
    accept_loss: Sequence[str] = ()
    accept_licence: Sequence[str] = ()
    drop_licence: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.resume and self.abort:
            raise ForksyncError("--continue and --abort exclude each other. Give one of them.")
        if self.accept_loss and not self.resume:
            raise ForksyncError("--accept-loss answers the audit of a merge that is under way. Add --continue.")
        if (self.accept_licence or self.drop_licence) and not self.resume:
            raise ForksyncError(
                "--accept-licence and --drop-licence answer a merge that has stopped. Add --continue, or decide "
                f"beforehand with `accepted_licences` or `dropped_licences` under [merge] in {CONFIG_NAME}."
            )


def open_licences(worktree: Worktree, record: Record) -> tuple[Licence, ...]:
    """Each new licence that is not accepted, with the files that still state it."""

    def states(path: str, licence: Licence) -> bool:
        return licence.id in licences_of(path, worktree.read(path) or "")

    left = (
        Licence(licence.id, tuple(shown(path) for path in worktree.tracked(licence.paths) if states(path, licence)))
        for licence in record.licences_in_question
    )
    return tuple(licence for licence in left if licence.paths)


def with_licences_decided(worktree: Worktree, record: Record, answers: Answers) -> Record:
    offered = {licence.id: licence for licence in record.incoming.licences}
    for name in (*answers.accept_licence, *answers.drop_licence):
        if name not in offered:
            new = f"The new ones are: {', '.join(offered)}." if offered else "It brings none."
            raise ForksyncError(f"{name} is not a licence that this merge brings in. {new}")
        if name in answers.accept_licence and name in answers.drop_licence:
            raise ForksyncError(f"{name} cannot be both accepted and dropped. Give one of the two.")
    notes = list(record.notes)
    for name in answers.drop_licence:
        worktree.put_back(worktree.tracked(offered[name].paths))
        notes.append(_drop_for_good(worktree, record, name))
    accepted = (name for name in (*record.accepted_licences, *answers.accept_licence))
    kept = tuple(dict.fromkeys(name for name in accepted if name not in answers.drop_licence))
    return replace(record, accepted_licences=kept, notes=tuple(dict.fromkeys(notes)))


def _drop_for_good(worktree: Worktree, record: Record, licence: str) -> str:
    """Put the licence in the branch's config, if it has one. Returns a note that says what was done."""
    text = None if record.config else worktree.read(CONFIG_NAME)
    try:
        document = tomlkit.parse(decode(as_bytes(text))) if text is not None else None
    except tomlkit.exceptions.TOMLKitError:
        document = None
    if text is None or document is None:
        return (
            f"To keep {licence} out of later merges too, add it to `dropped_licences` under [merge] in {CONFIG_NAME}."
        )
    names = document.setdefault("merge", tomlkit.table()).setdefault("dropped_licences", tomlkit.array())
    if licence not in names:
        names.append(licence)
    worktree.write(CONFIG_NAME, with_line_ends(tomlkit.dumps(document), crlf=is_crlf(text)))
    return f"{licence} is now among the `dropped_licences` of {CONFIG_NAME}, so later merges leave it out too."


def with_losses_accepted(record: Record, paths: Sequence[str], omissions: Sequence[Omission]) -> Record:
    """Record `--accept-loss`. A folder in `paths` stands for the files in it that lack changes now."""
    accepted = list(record.accepted)
    for path in map(posixpath.normpath, paths):
        if not (files := [omission.path for omission in omissions if f"{omission.path}/".startswith(f"{path}/")]):
            raise ForksyncError(
                f"No change of {path} is lost. Give --accept-loss a path as `{record.command} --continue` lists it."
            )
        accepted += files
    return replace(record, accepted=tuple(dict.fromkeys(accepted)))


def excused(omissions: Sequence[Omission], record: Record, checked: CheckResult | None) -> Iterator[Omission]:
    """Mark as accepted each loss whose file was accepted, or whose declaration has a waived finding."""
    waived = [finding for finding in (checked.findings if checked else ()) if finding.status is Status.WAIVED]
    for omission in omissions:
        names = (finding.symbol.rpartition("::")[2] for finding in waived if finding.path == omission.path)
        is_accepted = omission.path in record.accepted or any(
            name and mentions(omission.change, name) for name in names
        )
        yield replace(omission, reason=Reason.ACCEPTED) if is_accepted and not omission.reason else omission
