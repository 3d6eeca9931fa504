"""Compiles the kernels and the fork's own programs against a finished merge."""

import functools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from forksync.api.model.diagnostics import Diagnostic
from forksync.clients.consumers.python_package import package_files
from forksync.clients.own import compile_own_clients
from forksync.clients.settings import load_settings
from forksync.config import Config
from forksync.gate.context import Context
from forksync.kernels.build import BuildOptions
from forksync.kernels.gate import check_machine_code
from forksync.kernels.instantiate import check_kernels, sycl_kernels
from forksync.kernels.results import KernelStatus
from forksync.merge.semantic.python import import_failures
from forksync.merge.semantic.syntax import SyntaxFault
from forksync.merge.settings import merge_settings
from forksync.policy.finding import Finding
from forksync.policy.machine_code import ProgramCode
from forksync.policy.since import Known
from forksync.run.compile import diagnostics
from forksync.run.compile.compiler import Compiled
from forksync.trees import Source

_NOR_BEFORE = "it did not compile before either"


@dataclass(frozen=True)
class MergeBuilds:
    compiled: tuple[str, ...] = ()
    errors: tuple[Diagnostic, ...] = ()
    errors_before: tuple[Diagnostic, ...] = ()
    """The errors that the failing programs already had before the merge."""
    not_checked: tuple[str, ...] = ()
    failed_clients: tuple[str, ...] = ()
    """The clients that compiled before the merge, and do not now."""
    broken_files: tuple[tuple[str, SyntaxFault], ...] = ()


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
        skipped = [f"Kernels were not compiled: {now.skipped.rstrip('.')}."] if now.skipped else []
        # One that is known not to compile is no loss, unless it has new errors.
        unknown = (kernel.name for kernel in failing if kernel.name in then.failing and not kernel.expected_failure)
        skipped += (f"{name} was not judged: {_NOR_BEFORE}." for name in unknown)
        compiled = tuple(name for name in now.kernels if name not in then.failing)
        return MergeBuilds(compiled, now.errors, then.errors, tuple(skipped))

    def packages(self) -> MergeBuilds:
        """Import the Python packages, if the merge changes one."""
        settings = load_settings(self.config)
        trees = ([package_files(side, name).digest for name in settings.python] for side in (self.merged, self.before))
        if next(trees) == next(trees):
            return MergeBuilds()
        self.context.progress("Importing the Python packages")
        now = import_failures(self.merged, settings.python, settings.timeout)
        failures = {module: failure for module, failure in now.items() if failure}
        then = import_failures(self.before, settings.python, settings.timeout) if failures else {}
        old = {failure.message for failure in then.values() if failure}
        new, unjudged = dict[str, SyntaxFault](), dict[str, str]()
        for module, failure in failures.items():
            if failure.is_the_machines or failure.message in old:
                unjudged.setdefault(module.partition(".")[0], failure.message)
            else:
                fault = SyntaxFault(failure.line, f"`import {module}` fails: {failure.message}", failure.message)
                new.setdefault(failure.path, fault)
        imported = dict.fromkeys(name for module in now if (name := module.partition(".")[0]) not in unjudged)
        not_checked = tuple(f"Not all of {name} was judged: {why}." for name, why in unjudged.items())
        return MergeBuilds(tuple(imported), not_checked=not_checked, broken_files=tuple(new.items()))

    def clients(self, suspects: Collection[str], failed: Sequence[str]) -> MergeBuilds:
        """Compile the likeliest users of what the merge changes, one for each suspect, and those that `failed`."""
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
        now = compile_(self.merged, new, clients=failed, changed=changed, suspects=suspects, limit=limit)
        failing = [path for path, build in now.items() if build.errors]
        then = compile_(self.before, old, clients=failing) if failing else {}
        unjudged = {path: build.failure for path, build in now.items() if build.failure and not build.errors}
        # Its first error may stop the compiler before it comes to what the merge changed.
        unjudged |= {path: _NOR_BEFORE for path, build in then.items() if build.failure}
        not_checked = [f"{path} was not judged: {why}." for path, why in unjudged.items()]
        if not now:
            not_checked.append("None of the fork's examples and tests was compiled.")
        compiled = tuple(path for path in now if path not in unjudged)
        errors = _of_clients(now.values()), _of_clients(then.values())
        return MergeBuilds(compiled, *errors, tuple(not_checked), tuple(path for path in failing if path in compiled))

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
