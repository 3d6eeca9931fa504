"""Lists of names for the pages that the library's users read."""

from collections.abc import Sequence

from forksync.api.model.change import short
from forksync.policy.finding import Category, Finding
from forksync.render.text import code, cut

ADDITIONS = (
    *("header_added", "declaration_added", "macro_added", "backend_api_added", "overload_added"),
    *("enumerator_added", "macro_unprefixed", "global_name_added"),
)


def is_about_the_check(finding: Finding) -> bool:
    """Whether the finding is a lint or a limit of the comparison, which concerns maintainers and not users."""
    return (
        finding.category is Category.POLICY
        or finding.rule.startswith("guard_")
        or finding.rule == "header_not_compared"
    )


def name(symbol: str) -> str:
    return code(cut(short(symbol), 200))


def by_header(findings: Sequence[Finding]) -> str:
    """A bullet for each header, with the names in it."""
    names: dict[str, dict[str, None]] = {}
    for finding in sorted(findings, key=lambda finding: (finding.path, finding.line)):
        own = names.setdefault(finding.path, {})
        if not finding.path.endswith(finding.symbol):
            own[name(finding.symbol)] = None
    return "\n".join(f"- {code(path)}" + (f": {', '.join(own)}" if own else "") for path, own in names.items())
