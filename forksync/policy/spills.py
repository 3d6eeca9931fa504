"""The findings in a change's machine code: new spills, and builds that cost much more."""

from collections.abc import Callable, Iterator, Sequence

from forksync.policy.classify import digest
from forksync.policy.finding import Category, Finding
from forksync.policy.machine_code import CodeStatus, KernelRow, ProgramCode, cost_summary, worst_first
from forksync.policy.rules import get_rule

Place = tuple[str, int]


def machine_findings(programs: Sequence[ProgramCode], place_of: Callable[[str], Place]) -> Iterator[Finding]:
    """Yield one finding for each family of kernels that regressed. `place_of` gives the line to show for a program."""
    families: dict[str, list[tuple[str, KernelRow]]] = {}
    for code in programs:
        for row in code.rows:
            if row.status is CodeStatus.REGRESSED:
                families.setdefault(row.family, []).append((code.program, row))
    for family, rows in families.items():
        rows.sort(key=lambda pair: worst_first(pair[1]))
        yield _spills(family, rows, place_of(rows[0][0]))
    for code in programs:
        if code.build and code.build.has_risen:
            message = f"Its device code costs much more to build: {cost_summary(code.build)}."
            yield _finding("kernel_build_costs_more", code.program, message, place_of(code.program), [code.program])


def _spills(family: str, rows: Sequence[tuple[str, KernelRow]], place: Place) -> Finding:
    (program, worst), kernels = rows[0], dict.fromkeys(f"{program}: {row.kernel}" for program, row in rows)
    if worst.before:
        then = f"It spilled {worst.before.spill_bytes:,} before." if worst.held_against else "It did not spill before."
    else:
        then = f"It is new, and the kernels that it is compared with spilled {worst.held_against or 0:,} at most."
    message = f"`{worst.kernel}` of {program} spills {worst.spill_bytes:,} bytes of registers on {worst.device}. {then}"
    if len(kernels) > 1:
        message += f" In all, {len(kernels):,} kernels of that name spill more."
    # With the order of magnitude in the id, a waiver does not cover a later and much larger spill.
    return _finding("kernel_spills", family, message, place, list(kernels), worst.spill_bytes.bit_length())


def _finding(rule_id: str, symbol: str, message: str, place: Place, affected: Sequence[str], size: int = 0) -> Finding:
    rule, subject = get_rule(rule_id), digest(rule_id, symbol)
    marks = tuple(sorted(digest(name, str(size)) for name in affected))
    return Finding(
        id=digest(subject, *marks),
        rule=rule_id,
        severity=rule.severity,
        category=Category.BACKEND,
        symbol=symbol,
        path=place[0],
        line=place[1],
        message=message,
        mend=rule.mend,
        affected=tuple(affected),
        subject=subject,
        marks=marks,
    )
