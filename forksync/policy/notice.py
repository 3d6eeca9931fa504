"""Findings about the config, the baseline and the waivers, as opposed to the headers."""

import hashlib

from forksync.policy.finding import Category, Finding
from forksync.policy.rules import get_rule


def notice(
    rule_id: str,
    identity: str,
    *,
    symbol: str,
    path: str,
    line: int,
    message: str,
    before: str = "",
    after: str = "",
    is_minor: bool = False,
) -> Finding:
    rule = get_rule(rule_id)
    digest = hashlib.sha256(f"{rule_id}\0{identity}".encode()).hexdigest()[:12]
    return Finding(
        id=digest,
        rule=rule_id,
        severity=rule.level(is_minor),
        category=Category.POLICY,
        symbol=symbol,
        path=path,
        line=line,
        message=message,
        before=before,
        after=after,
        mend=rule.mend,
        subject=digest,
        marks=(digest,),
    )
