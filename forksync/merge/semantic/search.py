"""The search for semantic conflicts, which `report` runs on trial merges and `sync` on real ones."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from forksync.config import Config
from forksync.cxx.wrappers import Wrappers
from forksync.gate.context import Context
from forksync.merge.outcome import shown
from forksync.merge.semantic.culprit import Culprits
from forksync.merge.semantic.evidence import INSTANTIATED, MergeCompiler, MergeEvidence, MergeTrees, not_among
from forksync.merge.semantic.findings import Search
from forksync.merge.semantic.inputs import InputBuilder, Merged, MergeInputs
from forksync.merge.semantic.programs import MergeBuilds
from forksync.merge.semantic.syntax import SyntaxFault, broken_files
from forksync.merge.semantic.versions import BlobTexts
from forksync.merge.trial.merger import Merger
from forksync.policy.classify import digest
from forksync.policy.finding import Category, Finding, Origin
from forksync.policy.rules import get_rule
from forksync.trees import Tree


@dataclass(frozen=True)
class Started:
    """A merge on which the compilers are at work."""

    name: str
    target: str
    merged: Merged
    inputs: MergeInputs
    request: MergeTrees


@dataclass(frozen=True, kw_only=True)
class Searched:
    findings: tuple[Finding, ...]
    """The semantic conflicts, before waivers and severity overrides are applied."""
    evidence: MergeEvidence
    parsed_as: Mapping[str, str]


class Searcher:
    """Searches several merges into one fork, and compiles the fork only once for them all."""

    def __init__(self, merger: Merger, builder: InputBuilder, compilers: MergeCompiler, config: Config) -> None:
        self.builder, self.compilers, self._merger, self._config = builder, compilers, merger, config

    def start(
        self, merged: Merged, target: str, name: str, no_kernels: str | None, changes_to: Tree | None = None
    ) -> Started:
        """Start the compilers. `no_kernels` says why to skip DPC++; `changes_to` is a later tree with a known diff."""
        inputs = self.builder.build(merged, target, name)
        request = MergeTrees(inputs.target, inputs.merged, changes_to or inputs.target, no_kernels)
        self.compilers.start(request)
        return Started(name, target, merged, inputs, request)

    def finish(self, started: Started, culprits: Culprits) -> Searched:
        inputs = started.inputs
        evidence = self.compilers.evidence(inputs.versions, started.request)
        roots = self._config.headers.roots
        search = Search(
            inputs.versions, evidence, inputs.provisional_headers, started.merged.raw_builtins, culprits, roots
        )
        findings = (*search.findings(), *self._broken_files(started, culprits))
        return Searched(findings=findings, evidence=evidence, parsed_as=inputs.parsed_as)

    def of_builds(self, started: Started, searched: Searched, builds: MergeBuilds, culprits: Culprits) -> list[Finding]:
        """The semantic conflicts behind the programs' new errors."""
        versions = started.inputs.versions
        errors = not_among(builds.errors, builds.errors_before, versions, versions.fork)
        paths = frozenset(error.path for error in errors)
        evidence = replace(searched.evidence, errors={INSTANTIATED: errors}, in_kernels=paths)
        search = Search(versions, evidence, {}, (), culprits, self._config.headers.roots)
        files = (broken_file(path, fault, culprits) for path, fault in builds.broken_files)
        return [*(search.of_errors() if errors else ()), *files]

    def _broken_files(self, started: Started, culprits: Culprits) -> Iterator[Finding]:
        merger = self._merger
        for path, fault in broken_files(merger.store, started.merged.tree, merger.ancestry.fork, started.target):
            if path not in started.merged.conflicted:
                yield broken_file(path, fault, culprits)


def broken_file(path: str, fault: SyntaxFault, culprits: Culprits) -> Finding:
    rule = get_rule("merge_file_broken")
    return Finding(
        id=digest(rule.id, shown(path), shown(fault.text)),
        rule=rule.id,
        severity=rule.severity,
        origin=Origin.BOTH,
        category=Category.LAG,
        symbol=shown(path),
        path=shown(path),
        line=fault.line,
        message=shown(fault.message),
        after=shown(fault.text),
        commit=culprits.of_text("", [path]),
        mend=rule.mend,
        subject=digest(shown(path), "syntax", shown(fault.text)),
    )


@contextlib.contextmanager
def open_search(context: Context, merger: Merger, config: Config, profiles: Sequence[str]) -> Iterator[Searcher]:
    store, ancestry = merger.store, merger.ancestry
    blobs = BlobTexts(store, Wrappers(config.wrappers))
    builder = InputBuilder(store, merger.rewriter.wrapping, blobs, config.headers, ancestry.base, ancestry.fork)
    comparer = context.comparer(config, profiles)
    with comparer.engine() as engine:
        compilers = MergeCompiler(comparer, engine, bool(profiles), builder.base_tree, builder.fork_tree)
        yield Searcher(merger, builder, compilers, config)
