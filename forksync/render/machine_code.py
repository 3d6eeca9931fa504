"""The Xe machine code of some programs as one small table, worst first."""

from collections.abc import Iterator, Sequence

from forksync.policy.machine_code import (
    CodeStatus,
    KernelRow,
    ProgramCode,
    code_summary,
    cost_summary,
    worst_first,
    worst_status,
)
from forksync.render.document import Block, Grid, Paragraph, PlaceList, Section, Tone, section
from forksync.render.text import cut

TITLE = "Xe machine code"
COLUMNS = ("kernel", "program", "device", "spilled bytes", "registers", "instructions", "local memory")
ROWS, _BUILDS, _WIDTH = 8, 3, 70


def sections(programs: Sequence[ProgramCode]) -> Iterator[Section]:
    rows = table(programs)
    is_bad = worst_status(row for code in programs for row in code.rows) is CodeStatus.REGRESSED
    blocks: list[Block] = [Paragraph(headline(programs), Tone.BAD if is_bad else Tone.PLAIN)]
    blocks += [Paragraph(line, Tone.DOUBTFUL) for line in not_made(programs)]
    blocks += [Grid(COLUMNS, rows, most=ROWS), PlaceList(builds(programs), _BUILDS)]
    yield from section(TITLE, *blocks)


def headline(programs: Sequence[ProgramCode]) -> str:
    return code_summary(code.rows for code in programs)


def not_made(programs: Sequence[ProgramCode]) -> list[str]:
    reasons = dict.fromkeys(code.not_made for code in programs if code.not_made)
    return [f"No machine code was made: {reason}." for reason in reasons]


def table(programs: Sequence[ProgramCode]) -> list[tuple[str, ...]]:
    """Give the worst kernel of each family in each program, if it changed or, with nothing to compare, if it spills."""
    families: dict[tuple[str, str], list[KernelRow]] = {}
    for code in programs:
        for row in sorted(filter(_is_worth_a_row, code.rows), key=worst_first):
            families.setdefault((code.program, row.family), []).append(row)
    ordered = sorted(families.items(), key=lambda item: worst_first(item[1][0]))
    return [_cells(program, rows) for (program, _), rows in ordered]


def builds(programs: Sequence[ProgramCode]) -> list[tuple[str, str]]:
    """Say what each program cost to build. Those that cost much more than before come first, and then the largest."""
    costs = [(code.program, code.build) for code in programs if code.build]
    costs.sort(key=lambda item: (not item[1].has_risen, -item[1].after.peak_bytes))
    return [(program, f"built in {cost_summary(build)}") for program, build in costs]


def _is_worth_a_row(row: KernelRow) -> bool:
    return row.spill_bytes > 0 if row.status is CodeStatus.BUILT else row.status is not CodeStatus.IDENTICAL


def _cells(program: str, rows: Sequence[KernelRow]) -> tuple[str, ...]:
    row = rows[0]
    others = len({other.kernel for other in rows if other.status is row.status}) - 1
    name = cut(row.kernel, _WIDTH) + (f" and {others:,} more" if others else "")
    if row.status is not CodeStatus.BUILT and not (row.before and row.after):
        name += " (new)" if row.after else " (gone)"
    figures = []
    for field in ("spill_bytes", "registers", "instructions", "local_bytes"):
        sides = dict.fromkeys(getattr(side, field) for side in (row.before, row.after) if side)
        figures.append(" → ".join(f"{number:,}" for number in sides))
    if row.status is CodeStatus.REGRESSED and row.before is None:
        figures[0] = f"≤ {row.held_against:,} → {figures[0]}"
    return name, program.rpartition("/")[2], row.device, *figures
