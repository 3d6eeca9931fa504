"""The rules: one TOML file each, under rules/."""

import functools
import tomllib

from msgspec import Struct

from forksync.config import convert
from forksync.config.model import suggestion
from forksync.errors import ForksyncError
from forksync.policy.finding import Severity
from forksync.shipped import shipped


class Example(Struct, frozen=True, forbid_unknown_fields=True):
    """A header `lib.h` before and after. A line `// file: NAME` starts another header."""

    old: str
    new: str
    client: str = ""
    """A program that uses the header. A pragma in it can turn a compiler's warning into an error."""
    harm: str = "breaks"
    """`breaks`: the client compiles against old only. `compiles`: against both. `none`: not a header change."""
    profile: str = "cxx"
    """The profile that both headers are compared under."""
    config: str = ""
    """More settings, as forksync.toml has them."""


class Rule(Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    severity: Severity
    summary: str
    """What has changed, in one sentence."""
    why: str
    """What that does to a program."""
    mend: str
    """The advice that each finding shows."""
    example: Example
    when_new: Severity | None = None
    """The severity when a change introduces the finding, if that is worse."""
    when_used: Severity | None = None
    """The severity when somebody is known to depend on the finding's subject."""
    when_minor: Severity | None = None
    """The severity in the mild case that `why` describes."""
    is_news: bool = False
    """True if such a change breaks nothing, and release notes list it."""
    is_no_gap: bool = False
    """True if a backend that differs in this way has no gap."""
    is_the_backends: bool = False
    """True if the rule is about a backend already, so that its findings keep their rule and their words."""
    is_only_an_addition: bool = False
    """True if the finding is a harmless addition, so that taking it away again does not count as a fix."""

    def level(self, is_minor: bool) -> Severity:
        return self.when_minor if is_minor and self.when_minor else self.severity


@functools.cache
def rule_ids() -> tuple[str, ...]:
    return tuple(sorted(file.stem for file in shipped("rules").glob("*.toml")))


@functools.cache
def get_rule(rule_id: str) -> Rule:
    if rule_id not in rule_ids():
        raise ForksyncError(
            f"There is no rule {rule_id!r}.{suggestion(rule_id, rule_ids())} `forksync explain` lists the rules."
        )
    file = shipped("rules") / f"{rule_id}.toml"
    return convert(tomllib.loads(file.read_text(encoding="utf-8")), Rule, str(file))
