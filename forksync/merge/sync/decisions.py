"""What a person answers with `--continue`: losses that are meant, licences, folders and files to keep."""

import glob
import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import tomlkit
from msgspec.structs import replace as replace_keys

from forksync.config import CONFIG_NAME, Config
from forksync.errors import ForksyncError
from forksync.files import decode
from forksync.merge.hunks import is_crlf, with_line_ends
from forksync.merge.outcome import Folder, Licence, shown
from forksync.merge.settings import MergeSettings, merge_settings
from forksync.merge.sync.omission import Omission, Reason
from forksync.merge.sync.record import Record
from forksync.merge.sync.worktree import Worktree
from forksync.merge.trial.dropped import matches
from forksync.merge.trial.licences import licences_of, name_of_text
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
    accept_folder: Sequence[str] = ()
    drop_folder: Sequence[str] = ()
    keep_fork: Sequence[str] = ()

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
        if (self.accept_folder or self.drop_folder or self.keep_fork) and not self.resume:
            raise ForksyncError(
                "--accept-folder, --drop-folder and --keep-fork answer a merge that has stopped. Add --continue, or "
                f"decide beforehand with `accepted_folders`, `dropped` or `keep_fork` under [merge] in {CONFIG_NAME}."
            )


def open_licences(worktree: Worktree, record: Record) -> tuple[Licence, ...]:
    """Each new licence that is not accepted, with the files that still state it."""

    def states(path: str, licence: Licence) -> bool:
        text = worktree.read(path) or ""
        return licence.id in (*licences_of(path, text), name_of_text(text))

    left = (
        Licence(licence.id, tuple(shown(path) for path in worktree.tracked(licence.paths) if states(path, licence)))
        for licence in record.licences_in_question
    )
    return tuple(licence for licence in left if licence.paths)


def open_folders(worktree: Worktree, record: Record, settings: MergeSettings) -> tuple[Folder, ...]:
    """Each new top-level folder that is still in the merge, and that nobody has accepted or dropped."""
    decided = (*map(glob.escape, record.accepted_folders), *settings.accepted_folders, *settings.dropped)
    folders = (folder for folder in record.incoming.folders if "/" not in folder.path)
    undecided = (one for one in folders if not any(matches(f"{one.path}/", pattern) for pattern in decided))
    return tuple(folder for folder in undecided if worktree.has_folder(folder.path))


def with_decisions(config: Config, record: Record) -> Config:
    """Add the answers that the record keeps to the config's lists."""
    settings = merge_settings(config)
    lists = {key: [*getattr(settings, key), *names] for key, names in record.decided.items()}
    return replace_keys(config, merge={**config.merge, **lists}) if lists else config


def with_answers(worktree: Worktree, record: Record, answers: Answers, settings: MergeSettings) -> Record:
    """Check the answers and keep them: for good in the branch's config, or else in the record."""
    licences = [licence.id for licence in record.incoming.licences]
    _require("licence", answers.accept_licence, answers.drop_licence, licences, settings.dropped_licences)
    folders = [folder.path for folder in record.incoming.folders if "/" not in folder.path]
    accepted, dropped = (list(map(posixpath.normpath, names)) for names in (answers.accept_folder, answers.drop_folder))
    _require("folder", accepted, dropped, folders, [pattern.rstrip("/") for pattern in settings.dropped])
    kept = list(map(posixpath.normpath, answers.keep_fork))
    known = {*(conflict.path for conflict in record.conflicts), *map(shown, worktree.tracked(kept))}
    if unknown := [path for path in kept if path not in known]:
        raise ForksyncError(f"{unknown[0]} is no file of this merge. Give --keep-fork a path from the worktree's top.")
    lists = {
        "dropped_licences": answers.drop_licence,
        "dropped": [f"{glob.escape(name)}/" for name in dropped],
        "keep_fork": list(map(glob.escape, kept)),
    }
    for key, names in lists.items():
        if names:
            record = _with_listed(worktree, record, key, names)
    licences = [
        name for name in (*record.accepted_licences, *answers.accept_licence) if name not in answers.drop_licence
    ]
    return replace(
        record,
        accepted_licences=tuple(dict.fromkeys(licences)),
        accepted_folders=tuple(dict.fromkeys((*record.accepted_folders, *accepted))),
    )


def _require(
    kind: str, accepted: Sequence[str], dropped: Sequence[str], offered: Sequence[str], gone: Sequence[str]
) -> None:
    """`gone` are those that were dropped already, so that a command can be given again."""
    for name in (*accepted, *dropped):
        if name in accepted and name in dropped:
            raise ForksyncError(f"{name} cannot be both accepted and dropped. Give one of the two.")
        if name not in offered and not (name in dropped and name in gone):
            new = f"The new ones are: {', '.join(offered)}." if offered else "It brings none."
            raise ForksyncError(f"{name} is not a {kind} that this merge brings in. {new}")


def _with_listed(worktree: Worktree, record: Record, key: str, names: Sequence[str]) -> Record:
    def add(document: tomlkit.TOMLDocument) -> None:
        listed = document.setdefault("merge", tomlkit.table()).setdefault(key, tomlkit.array())
        listed.extend(name for name in dict.fromkeys(names) if name not in listed)

    if edit_config(worktree, record, add):
        note = f"`{key}` in {CONFIG_NAME} now has {', '.join(names)}, for later merges too."
    else:
        note = f"For later merges too, add {', '.join(names)} to `{key}` under [merge] in {CONFIG_NAME}."
        record = replace(record, decided=record.decided | {key: (*record.decided.get(key, ()), *names)})
    return replace(record, notes=tuple(dict.fromkeys((*record.notes, note))))


def edit_config(worktree: Worktree, record: Record, edit: Callable[[tomlkit.TOMLDocument], None]) -> bool:
    """Edit the branch's config, and return False if the sync uses none."""
    if record.config or (text := worktree.read(CONFIG_NAME)) is None:
        return False
    edit(document := tomlkit.parse(decode(as_bytes(text))))
    worktree.write(CONFIG_NAME, with_line_ends(tomlkit.dumps(document), crlf=is_crlf(text)))
    return True


def with_losses_accepted(record: Record, paths: Sequence[str], omissions: Sequence[Omission]) -> Record:
    """Record `--accept-loss`. It covers the losses that were shown for a file or folder, or else those it has now."""
    accepted, lost = list(record.accepted_losses), [omission for omission in omissions if omission.reason is None]
    for path in map(posixpath.normpath, paths):
        inside = [omission for omission in omissions if f"{omission.path}/".startswith(f"{path}/")]
        if not inside:
            raise ForksyncError(
                f"No change of {path} is lost. Give --accept-loss a path as `{record.command} --continue` lists it."
            )
        keys = [omission.key for omission in inside if omission.reason is None]
        accepted += [key for key in keys if key in record.shown_losses] or keys
    shown_now = tuple(omission.key for omission in lost)
    return replace(record, accepted_losses=tuple(dict.fromkeys(accepted)), shown_losses=shown_now)


def excused(omissions: Sequence[Omission], record: Record, checked: CheckResult | None) -> Iterator[Omission]:
    """Mark as accepted each loss that a person accepted, or whose declarations all have a waived finding."""
    findings = checked.findings if checked else ()
    waived = {(finding.path, finding.symbol) for finding in findings if finding.status is Status.WAIVED}
    for omission in omissions:
        is_waived = bool(omission.symbols) and all((omission.path, name) in waived for name in omission.symbols)
        is_accepted = is_waived or omission.key in record.accepted_losses or omission.path in record.accepted
        yield replace(omission, reason=Reason.ACCEPTED) if is_accepted and not omission.reason else omission
