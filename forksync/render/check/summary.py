"""What every report of a check says, in plain words."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from forksync.api.model.coverage import Coverage, Parity
from forksync.policy import ratchet
from forksync.policy.baseline import is_about_clients, is_about_kernels
from forksync.policy.finding import Category, Finding, Origin, Severity, Status
from forksync.policy.result import CheckResult, TreeInfo
from forksync.render.difference import code_lines, text_of
from forksync.render.document import Grid, Paragraph, PlaceList, Section, section
from forksync.render.text import at_commit, count

_USES = 24
ACCEPTED = (Status.BASELINED, Status.WAIVED)
PARITY_MEANS = (
    "Parity counts upstream's declarations that compile, and are not stubs, under a backend. "
    "It does not say that they run, or that they compute the same."
)
_COMPILE_ERRORS = frozenset(
    (
        *("header_broken", "header_not_standalone", "conflict_marker", "instantiation_broken"),
        *("backend_header_broken", "client_broken", "kernel_build_failed"),
    )
)


@dataclass(frozen=True)
class Sections:
    """The findings of a result, sorted into the report's sections. Each is in exactly one."""

    new: list[Finding]
    """What fails the gate, then the other new errors and warnings. At each level, compile errors come first."""
    known: list[Finding]
    """Errors and warnings that are existing, baselined or waived."""
    policy: list[Finding]
    """Notes about the config, the baseline and the waivers."""
    notes: list[Finding]
    lag: list[Finding]

    @staticmethod
    def of(result: CheckResult) -> "Sections":
        sections, failing = Sections([], [], [], [], []), {finding.id for finding in result.failing}
        for finding in result.findings:
            if finding.id in failing:
                sections.new.append(finding)
            elif finding.severity is not Severity.NOTE:
                (sections.new if finding.status is Status.NEW else sections.known).append(finding)
            elif finding.category is Category.POLICY:
                sections.policy.append(finding)
            else:
                (sections.lag if finding.origin is Origin.UPSTREAM else sections.notes).append(finding)
        sections.new.sort(key=lambda finding: (finding.severity.rank, not is_compile_error(finding)))
        return sections


def is_compile_error(finding: Finding) -> bool:
    return finding.rule in _COMPILE_ERRORS or bool(finding.include_chain)


def open_findings(result: CheckResult) -> list[Finding]:
    """What a service that tracks findings across runs should hold: the new first, and nothing accepted."""
    sections = Sections.of(result)
    return sections.new + [finding for finding in sections.known if finding.status not in ACCEPTED]


def by_severity(findings: Iterable[Finding], adjective: str = "") -> str:
    counts = Counter(finding.severity for finding in findings)
    return ", ".join(count(counts[level], f"{adjective} {level}".strip()) for level in Severity if counts[level])


def verdict(result: CheckResult) -> str:
    sections = Sections.of(result)
    is_gate = "since" in result.trees or any(finding.status is not Status.NEW for finding in result.findings)
    adjective = "new" if is_gate else ""
    parts = [by_severity(sections.new, adjective) or " ".join(f"no {adjective} errors or warnings".split())]
    statuses = Counter(finding.status for finding in sections.known)
    known = [f"{statuses[status]:,} {status}" for status in Status if statuses[status]]
    if known:
        parts.append(", ".join(known))
    if result.mended:
        parts.append(f"{len(result.mended):,} fixed")
    return "; ".join(parts) + (f" (fail on: {result.fail_on})" if result.fail_on != "error" else "")


def drop_in_line(result: CheckResult) -> str | None:
    now, before = result.drop_in, result.drop_in_before
    if now is None:
        return None
    line = f"drop-in: {now.identical:,} of {count(now.headers, 'header')} identical for {now.users}"
    if before is None:
        return line
    lost, regained = set(now.differing) - set(before.differing), set(before.differing) - set(now.differing)
    parts = [f"{verb} {_some(sorted(paths))}" for verb, paths in (("loses", lost), ("regains", regained)) if paths]
    return f"{line}; this change {' and '.join(parts) or 'loses none'}"


def _some(paths: Sequence[str]) -> str:
    return f"{len(paths):,} ({', '.join(path.rpartition('/')[2] for path in paths[:3])}{', …' * (len(paths) > 3)})"


def tree_rows(result: CheckResult) -> Iterator[tuple[str, str]]:
    roles = {"old": "base", "new": "fork"} if result.command == "diff" else {role: role for role in result.trees}
    for shown, role in roles.items():
        tree = result.trees[role]
        evidence = f"; {_how_found(tree)}" if tree.method and result.command == "check" else ""
        yield shown, _name(tree) + evidence
    if line := not_checked_line(result):
        yield "not checked", line


def public_tree_rows(result: CheckResult) -> Iterator[tuple[str, str]]:
    """Describe the trees without local paths, for a page that others read."""
    names = {role: result.trees["fork" if role == "fork" else "upstream"].project for role in result.trees}
    trees = {role: replace(tree, label=names[role]) for role, tree in result.trees.items()}
    return tree_rows(replace(result, trees=trees, not_checked=()))


def _name(tree: TreeInfo) -> str:
    name = f"{tree.label} {tree.tag}" if tree.tag and tree.tag not in tree.label else tree.label
    edits = " with uncommitted edits" if tree.dirty else ""
    return f"{at_commit(name, tree.commit)}{edits}, {count(tree.headers, 'header')}"


def _how_found(tree: TreeInfo) -> str:
    lead = {"content": "found by content: ", "upstream": "taken to be upstream: "}.get(tree.method or "", "")
    return f"{lead}{tree.evidence}"


def coverage_line(seen: Coverage) -> str:
    line = f"{seen.parsed:,} of {seen.headers:,} headers"
    if seen.declarations:
        line += f", {count(seen.declarations, 'declaration')}"
    if seen.not_compared:
        line += f"; {len(seen.not_compared):,} not compared"
        if seen.broken_in_base:
            line += f" ({seen.broken_in_base:,} broken in base)"
    return line


def coverage_rows(result: CheckResult) -> Iterator[tuple[str, str]]:
    """Summarise coverage in one row, and add rows for a profile that saw nothing or a header that an error hides."""
    for profile, seen in list(result.coverage.items())[:1]:
        others = f"; and {count(len(result.coverage) - 1, 'more profile')}" if len(result.coverage) > 1 else ""
        yield "coverage", f"{profile}: {coverage_line(replace(seen, declarations=0))}{others}"
    if empty := [profile for profile, seen in result.coverage.items() if seen.headers and not seen.parsed]:
        yield "not compared", f"any header under {listed(empty)}"
    errors = (finding for finding in Sections.of(result).new if finding.severity is Severity.ERROR)
    broken = {(profile, error.path) for error in errors if is_compile_error(error) for profile in error.profiles}
    paths = sorted(
        {
            path
            for profile, seen in result.coverage.items()
            for path in seen.not_compared
            if (profile, path) in broken or path in seen.stood_in
        }
    )
    if paths:
        yield "not compared", f"{listed(paths)}; a compile error may hide other faults there"


def listed(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def overall_parity(areas: Sequence[Parity]) -> Parity:
    columns = ("total", "missing", "different", "stubbed", "broken")
    return Parity("all", *(sum(getattr(area, column) for area in areas) for column in columns))


def by_rule(findings: Iterable[Finding], top: int = 5) -> str:
    ranked = sorted(Counter(finding.rule for finding in findings).items(), key=lambda row: (-row[1], row[0]))
    rest = sum(number for _, number in ranked[top:])
    return ", ".join([f"{number:,} {rule}" for rule, number in ranked[:top]] + ([f"{rest:,} others"] if rest else []))


def lag_line(lag: Sequence[Finding]) -> str:
    breaking = sum(finding.impact is Severity.ERROR for finding in lag)
    return f"{count(len(lag), 'upstream change')} since the base, {breaking:,} of them breaking"


def place(finding: Finding) -> str:
    return f"{finding.path}:{finding.line}"


def facts(finding: Finding) -> list[tuple[str, str]]:
    """A finding's details other than its message and its code."""
    rows = [
        ("via", " → ".join(finding.include_chain) if len(finding.include_chain) > 1 else ""),
        ("affects", listed(finding.affected) if finding.affected != (finding.path,) else ""),
        ("programs", finding.evidence),
        *_downstream(finding),
        ("waived", finding.waiver or ""),
        ("fix", finding.mend + " `forksync fix` can do it." * finding.fixable),
    ]
    return [(name, text) for name, text in rows if text]


def _downstream(finding: Finding) -> Iterator[tuple[str, str]]:
    for doubtful, label in ((False, "breaks"), (True, "may break")):
        uses = [use for use in finding.downstream if use.doubtful is doubtful]
        for name in dict.fromkeys(use.name for use in uses):
            places = [f"{use.path}:{use.line}" for use in uses if use.name == name]
            yield label, f"{name}: {listed(places, _USES)}"
    if error := next((use.error for use in finding.downstream if use.error), None):
        yield "error", error


def projects(result: CheckResult, is_folded: bool) -> Iterator[Section]:
    """How much of each downstream project was judged."""
    for one in result.downstream:
        reach = f"Of {count(one.use_the_fork, 'file')} using the fork, {one.reach_the_change:,} can reach the change"
        rest = f", and {len(one.not_judged):,} could not be judged in full:" if one.not_judged else "."
        files = PlaceList(list(one.not_judged.items()), _USES)
        yield from section(f"Downstream: {one.name}", Paragraph(reach + rest), files, is_folded=is_folded)


def provenance(finding: Finding) -> str:
    whose = "upstream's" if finding.category is Category.LAG else "the fork's"
    parts = [f"id {finding.id}", finding.commit and f"{whose} commit {finding.commit[:9]}", finding.proof]
    return " · ".join(filter(None, [*parts, ", ".join(finding.profiles)]))


def plain(finding: Finding) -> str:
    """A finding as a few lines of text."""
    code = [f"{sign} {text_of(line)}" for sign, line in code_lines(finding.before, finding.after, 8, 400)]
    details = [f"{name}: {text}" for name, text in facts(finding)]
    return "\n".join([finding.message, *code, *details, provenance(finding)])


def first_waive_command(result: CheckResult, options: Sequence[str] = ()) -> str | None:
    commands = (waive_command(result, finding, options) for finding in Sections.of(result).new)
    return next(filter(None, commands), None)


def waive_command(result: CheckResult, finding: Finding, options: Sequence[str] = ()) -> str | None:
    """The command that accepts a finding, if it fails the gate. It has the merge base, so it works in any clone."""
    if result.command != "check" or finding.category is Category.POLICY or finding not in result.failing:
        return None
    since = result.trees.get("since")
    same_change = f" --since {since.commit[:12]}" if since and since.commit else ""
    pairs = zip(options[::2], options[1::2], strict=True)
    trees = "".join(f" {shlex.join(pair)}" for pair in pairs if pair[0] in ("--fork", "--upstream", "--config"))
    return f'forksync waive {finding.id}{trees}{same_change}{_builds(result, finding)} --reason "…"'


def _builds(result: CheckResult, finding: Finding) -> str:
    """The options without which a check would not have the finding."""
    words = []
    if result.clients is not None and (is_about_clients(finding.rule) or is_about_kernels(finding.rule)):
        words.append("--verify")
    if result.kernels and is_about_kernels(finding.rule):
        words += ["--kernels", *dict.fromkeys(f"--target {outcome.target}" for outcome in result.kernels)]
    return "".join(f" {word}" for word in words)


def not_checked_line(result: CheckResult) -> str | None:
    others = result.not_checked
    return f"{count(len(others), 'changed file')} outside the headers: {listed(others)}" if others else None


def concerns(result: CheckResult) -> Iterator[tuple[str, list[Finding]]]:
    """Group the new errors and warnings by whom they concern, each group with its title."""
    users = result.drop_in.users if result.drop_in else "upstream's users"
    titles = {
        "broken": f"breaks programs of {users}",
        "edited": f"edits the code that {users} compile",
        "backend": "breaks the backend's build, or takes upstream's API from it",
        "own": "breaks the fork's own API",
        "other": "needs a look",
    }
    groups: dict[str, list[Finding]] = {key: [] for key in titles}
    for finding in Sections.of(result).new:
        if finding.rule in ratchet.RULES:
            groups["edited"].append(finding)
        elif finding.rule == "fork_api_broken":
            groups["own"].append(finding)
        elif finding.severity is not Severity.ERROR or finding.category is Category.POLICY:
            groups["other"].append(finding)
        else:
            groups["backend" if finding.category is Category.BACKEND else "broken"].append(finding)
    return ((titles[key], group) for key, group in groups.items() if group)


def programs(result: CheckResult, is_folded: bool) -> Iterator[Section]:
    """What became of the kernels and the clients."""
    runs = sorted(result.kernels, key=lambda run: "failed" not in run.status)
    kernels = [(run.kernel, run.device or run.target, run.status, run.reason or "") for run in runs]
    yield from section("Kernels", Grid(("kernel", "device", "status", "reason"), kernels), is_folded=is_folded)
    clients = [(run.client, run.status, run.reason) for run in result.clients or ()]
    yield from section("Clients", Grid(("client", "status", "reason"), clients), is_folded=is_folded)
