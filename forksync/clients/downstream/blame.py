"""Finds the change of the fork that is behind a new compiler error in a downstream project."""

from collections.abc import Iterator, Sequence

from forksync.api.model.change import shorten
from forksync.api.model.diagnostics import Diagnostic
from forksync.clients.coverage.edits import AS_WRITTEN, CodeEdit, find_edits, plain_name
from forksync.clients.downstream.compiling import ForkChange, Place
from forksync.clients.downstream.mentions import Break, Mention
from forksync.clients.downstream.project import Project, shown
from forksync.clients.programs.causes import edit_behind
from forksync.cxx.directives import Header
from forksync.cxx.tokens import mentions
from forksync.lazy import cached_property
from forksync.policy.classify import digest
from forksync.policy.finding import Category, Finding
from forksync.policy.rules import get_rule

RULE = "fork_api_broken"


class Blamer:
    def __init__(self, project: Project, change: ForkChange, breaks: Sequence[Break], uses: Sequence[Mention]) -> None:
        self._project, self._change, self._breaks, self._uses = project, change, breaks, uses

    def cause_of(self, place: Place, errors: Sequence[Diagnostic], profiles: Sequence[str]) -> tuple[Finding, int]:
        """Return the finding, and the line on which the use starts."""
        here = [use for use in self._uses if use.path == place[0] and use.line <= place[1] <= use.last_line]
        if use := max(here, key=lambda use: _names(errors, use.subject.name), default=None):
            return use.subject.finding, use.line
        if named := next((one for one in self._breaks if _names(errors, one.name)), None):
            return named.finding, place[1]
        read = self._project.graph.routes(self._project.graph.includers(place[0]))
        edits = [edit for edit in self._edits if edit.path in read]
        edit = edit_behind(errors[0], edits, self._change.after, self._project.files)
        if edit is None and len({(one.path, one.symbol) for one in edits}) == 1:
            edit = edits[0]
        if finding := next(self._findings_of(edit, errors), None):
            return finding, place[1]
        return self._own_finding(edit, place, errors[0], edits, profiles), place[1]

    def is_named(self, finding: Finding, errors: Sequence[Diagnostic]) -> bool:
        return any(_names(errors, one.name) for one in self._breaks if one.finding is finding)

    @cached_property
    def _edits(self) -> list[CodeEdit]:
        headers = self._change.config.headers
        return find_edits(self._change.before, self._change.after, AS_WRITTEN, headers.include_dirs or headers.roots)

    def _findings_of(self, edit: CodeEdit | None, errors: Sequence[Diagnostic]) -> Iterator[Finding]:
        for one in self._breaks:
            finding = one.finding
            if edit is None:
                is_behind_it = _names(errors, one.owner)
            else:
                is_inside = edit.scope[0] <= finding.line <= edit.scope[1] and edit.symbol != ""
                is_behind_it = finding.path == edit.path and (
                    is_inside or plain_name(finding.symbol) == plain_name(edit.symbol)
                )
            if is_behind_it:
                yield finding

    def _own_finding(
        self, edit: CodeEdit | None, place: Place, error: Diagnostic, edits: Sequence[CodeEdit], profiles: Sequence[str]
    ) -> Finding:
        """Make a finding for a break that no comparison of declarations shows."""
        after = self._change.after
        if edit:
            path, lines, symbol, mark = edit.path, edit.lines, edit.symbol or edit.path, edit.fingerprint
            message = "a program that uses it no longer compiles"
        elif error.path in after.blobs:
            path, lines, symbol, mark = error.path, (error.line, error.line), error.path, error.fingerprint
            message = "a program that uses this line no longer compiles"
        else:
            path, lines = (edits[0].path if edits else min(after.blobs)), (1, 1)
            symbol, mark = f"{self._project.name}: {shown(place[0])}", digest(self._change.before.digest, after.digest)
            message = "it no longer compiles, and which of the fork's edits is the cause is not known"
        is_located = path in after.blobs and (edit is not None or error.path == path)
        text = "\n".join(Header(after.text(path)).lines[lines[0] - 1 : lines[1]]) if is_located else ""
        rule, subject = get_rule(RULE), digest(RULE, path, symbol)
        return Finding(
            id=digest(subject, mark),
            rule=RULE,
            severity=rule.severity,
            category=Category.BACKEND,
            symbol=symbol,
            path=path,
            line=lines[0],
            profiles=tuple(profiles),
            message=message,
            after=shorten(text),
            mend=rule.mend,
            subject=subject,
            marks=(digest(mark),),
            blame=((path, *lines),) if is_located else (),
        )


def _names(errors: Sequence[Diagnostic], name: str) -> bool:
    return bool(name) and any(mentions(error.message, name) for error in errors)
