"""What `fix` says about its patch, and its JSON."""

from forksync.fixes.result import FixResult
from forksync.policy.finding import Finding
from forksync.render.json import document, finding_json
from forksync.render.text import count, cut, one_line

_THE_OTHER_WAY = (
    "If one of these edits is a fix that upstream's users would want, the other way is to keep it "
    "with `forksync waive ID` and send it upstream."
)
_XE_COMMAND = "forksync kernels build --target sycl-intel-gpu --since HEAD"


def as_json(result: FixResult) -> str:
    """Write the result as JSON, in which a byte of the patch that is not UTF-8 becomes a question mark."""
    return document(
        passed=result.passed,
        written=result.written,
        patch=result.patch.encode(errors="replace").decode(),
        fixes=result.fixes,
        left=result.left,
        findings=[finding_json(finding) for finding in result.findings],
        backend_only=[finding_json(finding) for finding in result.backend_only],
    )


def summary(result: FixResult) -> str:
    by_id, left = {finding.id: finding for finding in result.findings}, {item.id for item in result.left}
    strategies: dict[str, list[str]] = {}
    for fix in result.fixes:
        for name in fix.findings:
            strategies.setdefault(name, []).append(fix.strategy)
    fixed = {name: used for name, used in strategies.items() if name not in left}
    lines = [_headline(result, len(fixed))]
    lines += [f"  {_title(by_id[name])}: {', '.join(dict.fromkeys(used))}" for name, used in fixed.items()]
    if notes := result.for_backend:
        lines += ["", "Review what changes for the backend:", *(f"  {one_line(note)}" for note in notes)]
    elif result.changes and result.has_backend:
        lines += ["", "The backend compiles the same tokens as before."]
    if any(fix.strategy in ("both-versions", "restore") for fix in result.fixes):
        lines += ["", _THE_OTHER_WAY]
    if result.backend_only:
        lines += ["", "Now the backend's alone. `check` reports these; `forksync waive ID` accepts one:"]
        lines += [f"  {_title(finding)}" for finding in result.backend_only]
    if result.left:
        lines += ["", f"Left for a person: {len(result.left):,}"]
        for item in result.left:
            lines += [
                f"  {_title(by_id[item.id]) if item.id in by_id else one_line(item.id)}",
                f"    {one_line(item.reason)}",
            ]
    if result.changes and not result.written:
        lines += ["", "Apply the patch with `git apply`, or run this again with --write."]
    if result.changes and result.has_xe_kernels:
        lines += [
            "",
            "Before you commit, this shows whether the Xe kernels keep their machine code:",
            f"  {_XE_COMMAND}",
        ]
    return "\n".join(lines) + "\n"


def _headline(result: FixResult, fixed: int) -> str:
    if not result.changes:
        return "Nothing could be fixed." if result.left else "There is nothing to fix."
    added, removed = (sum(change.added for change in result.changes), sum(change.removed for change in result.changes))
    size = f"{count(len(result.changes), 'header')}, {count(added, 'line')} added and {removed:,} removed"
    what = count(fixed, "finding") if fixed else "what differs from base"
    return f"{'Fixed' if result.written else 'The patch fixes'} {what}: {size}."


def _title(finding: Finding) -> str:
    return one_line(f"{finding.id} {finding.rule} {cut(finding.symbol, 80)} ({finding.path}:{finding.line})")
