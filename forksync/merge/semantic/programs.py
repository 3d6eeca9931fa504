"""Compiles the kernels and the fork's own programs against a finished merge."""

import functools
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from forksync.api.model.diagnostics import Diagnostic
from forksync.clients.own import compile_own_clients
from forksync.clients.settings import load_settings
from forksync.config import Config
from forksync.gate.context import Context
from forksync.kernels.build import BuildOptions
from forksync.kernels.gate import check_machine_code
from forksync.kernels.instantiate import check_kernels, sycl_kernels
from forksync.kernels.results import KernelStatus
from forksync.merge.settings import merge_settings
from forksync.policy.finding import Finding
from forksync.policy.machine_code import ProgramCode
from forksync.policy.since import Known
from forksync.run.compile import diagnostics
from forksync.run.compile.compiler import Compiled
from forksync.trees import Source


@dataclass(frozen=True)
class MergeBuilds:
    compiled: tuple[str, ...] = ()
    errors: tuple[Diagnostic, ...] = ()
    errors_before: tuple[Diagnostic, ...] = ()
    """The errors that the failing programs already had before the merge."""
    not_checked: tuple[str, ...] = ()


@dataclass(frozen=True)
class MergePrograms:
    merged: Source
    before: Source
    config: Config
    context: Context

    def kernels(self, done: Collection[str]) -> MergeBuilds:
        """Compile the kernels against the merge, except those in `done`, which the search has compiled already."""
        if not (kernels := [kernel for kernel in sycl_kernels(self.config) if kernel.name not in done]):
            return MergeBuilds()
        now = check_kernels(kernels, self.merged, self.config, jobs=self.context.jobs, progress=self.context.progress)
        failing = [kernel for kernel in kernels if kernel.name in now.failing]
        then = check_kernels(failing, self.before, self.config, jobs=self.context.jobs, progress=self.context.progress)
        skipped = (f"Kernels were not compiled: {now.skipped.rstrip('.')}.",) if now.skipped else ()
        return MergeBuilds(now.kernels, now.errors, then.errors, skipped)

    def clients(self, suspects: Collection[str]) -> MergeBuilds:
        """Compile the fork's examples and tests that most likely use what the merge changes, and one per suspect."""
        if not load_settings(self.config).fork.sources:
            return MergeBuilds()
        old, new = (source.headers(self.config.headers) for source in (self.before, self.merged))
        changed = {path for path, _ in old.blobs.items() ^ new.blobs.items()}
        limit = merge_settings(self.config).clients
        if not limit:
            return MergeBuilds(not_checked=("The fork's examples and tests were not compiled: `clients` is 0.",))
        if not changed:
            return MergeBuilds()
        compile_ = functools.partial(compile_own_clients, tools=self.context.tools(self.config))
        now = compile_(self.merged, new, changed=changed, suspects=suspects, limit=limit)
        failing = [path for path, build in now.items() if build.errors]
        then = compile_(self.before, old, clients=failing) if failing else {}
        unjudged = {path: build.failure for path, build in now.items() if build.failure and not build.errors}
        # Its first error may stop the compiler before it comes to what the merge changed.
        unjudged |= {path: "it did not compile before either" for path, build in then.items() if build.failure}
        not_checked = [f"{path} was not judged: {why}." for path, why in unjudged.items()]
        if not now:
            not_checked.append("None of the fork's examples and tests was compiled.")
        compiled = tuple(path for path in now if path not in unjudged)
        return MergeBuilds(compiled, _of_clients(now.values()), _of_clients(then.values()), tuple(not_checked))

    def machine_code(self) -> tuple[tuple[ProgramCode, ...], list[Finding]]:
        """Compare the Xe kernels' machine code with that before the merge, and return what is newly wrong with it."""
        options = BuildOptions(jobs=self.context.jobs, progress=self.context.progress)
        report, findings = check_machine_code(self.merged, self.before, self.config, options)
        has_failed = any(result.status is KernelStatus.BUILD_FAILED for result in report.results)
        known = Known(check_machine_code(self.before, None, self.config, options)[1] if has_failed else ())
        return report.machine_code, [finding for finding in findings if not known.covers(finding)]


def _of_clients(builds: Iterable[Compiled]) -> tuple[Diagnostic, ...]:
    errors = diagnostics.distinct(error for build in builds for error in build.errors)
    return tuple(Diagnostic(error.shown_path, error.line, error.message, error.trail) for error in errors)
