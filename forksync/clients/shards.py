"""Joins the results of several runs of `verify` into one verdict."""

from collections.abc import Mapping

from msgspec.structs import asdict

from forksync.clients.results import StoredReport, VerifyReport
from forksync.errors import ForksyncError
from forksync.policy.result import TreeInfo
from forksync.run.shards import Shard


def joined(reports: Mapping[str, StoredReport]) -> VerifyReport:
    """`reports` are keyed by their files. Of two results for one client a failure counts, and else the later."""
    parts = list(reports.values())
    results = sorted((result for part in parts for result in part.results), key=lambda result: result.fails)
    unreached = {(code.path, code.symbol): code for part in parts for code in part.unreached}
    reached = {(code.path, code.symbol): code for part in parts for code in part.reached}
    unfinished = [f"{file}: {report.unfinished}" for file, report in reports.items() if report.unfinished]
    shards = {Shard.parse(part.shard) for part in parts if part.shard}
    expected = (Shard(index, count) for count in sorted({one.count for one in shards}) for index in range(1, count + 1))
    if missing := [str(shard) for shard in expected if shard not in shards]:
        unfinished.append(f"there is no result of the shard{'s' if missing[1:] else ''} {', '.join(missing)}")
    return VerifyReport(
        results=tuple({(result.client, result.variant): result for result in results}.values()),
        reached=tuple(reached.values()),
        unreached=tuple(unreached.values()),
        trees=_trees(reports),
        tools=tuple(dict.fromkeys(tool for part in parts for tool in part.tools)),
        lacks_a_compiler=any(part.lacks_a_compiler for part in parts),
        notes=tuple(sorted({note for part in parts for note in part.notes})),
        unfinished="; ".join(unfinished),
    )


def _trees(reports: Mapping[str, StoredReport]) -> dict[str, TreeInfo]:
    trees: dict[str, TreeInfo] = {}
    for file, report in reports.items():
        for role, tree in report.trees.items():
            known = trees.setdefault(role, TreeInfo(label=(tree.commit or tree.digest)[:9], **asdict(tree)))
            if known.digest != tree.digest:
                raise ForksyncError(f"{file} is about other headers of the {role} than the files before it.")
    return trees
