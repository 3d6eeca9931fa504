"""Works out which macros a backend's build must set in order to compile a branch."""

import functools
from collections.abc import Iterator

from forksync.compare.engine import Engine
from forksync.compare.plan import Plan
from forksync.cxx.projection.conditions import LOWEST, UNDEFINED, Condition, Range, Term, in_one_epoch, terms

Options = tuple[tuple[str, int], ...]
_TERMS_TRIED = 4


class _Unfit(Exception):
    """No build under this profile can meet a condition."""


class OptionFinder:
    """Proposes options for one backend profile. Only the preprocessor can tell whether they do reach the branch."""

    def __init__(self, engine: Engine, plan: Plan) -> None:
        config, self._plan = engine.config, plan
        self._config, self._own = config, config.profile[plan.profile].macros
        self._of_other_profiles = {name for other in config.profiles for name in config.profile[other].macros}
        self._of_the_sdk = functools.cache(lambda: engine.compilers.sdk_macros(plan.profile))

    def proposals(self, condition: Condition) -> Iterator[Options]:
        for term in terms(in_one_epoch(condition))[:_TERMS_TRIED]:
            try:
                if options := self._options(term):
                    yield options
            except _Unfit:
                continue

    def _options(self, term: Term) -> Options:
        values = ((wanted.variable.text, self._value(wanted)) for wanted in term if wanted.variable.is_macro)
        return tuple(sorted((name, value) for name, value in values if value is not None))

    def _value(self, wanted: Range) -> int | None:
        """Return the value to give the macro, or None to leave it as it is."""
        name = wanted.variable.text
        if name in self._own:
            own = self._own[name].rstrip("L")
            if not own.isdigit() or wanted.low <= int(own) <= wanted.high:
                return None
            if wanted.high == UNDEFINED or (wanted.low <= LOWEST and wanted.high <= 0):
                raise _Unfit
            return min(max(int(own), wanted.low), wanted.high)
        if wanted.low == UNDEFINED:
            return None
        if name in self._plan.new_source.defined_macros and name not in self._plan.new.macros:
            return None  # it follows from other macros
        if name in self._of_other_profiles:
            raise _Unfit
        # To define a compiler's own macro, or an SDK's for a feature, would not make this that compiler or that SDK.
        if name.startswith("_") and not self._config.is_backend_macro(name):
            raise _Unfit
        if not name.startswith("_") and name in self._of_the_sdk() and self._config.is_backend_macro(name):
            return None
        return wanted.example


def preamble(options: Options) -> str:
    return "".join(f"#undef {name}\n#define {name} {value}\n" for name, value in options)


def as_flags(options: Options) -> str:
    return " ".join(f"-D{name}={value}" for name, value in options)
