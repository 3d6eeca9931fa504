"""Turns a consumer's faults into its result."""

from collections.abc import Sequence

from msgspec.structs import replace

from forksync.clients.results import Cause, ClientResult, ClientStatus


def fault(path: str, line: int, symbol: str, message: str, *, breaks: bool) -> Cause:
    return Cause(path=path, line=line, symbol=symbol, message=message, key=message, breaks=breaks)


def concluded(result: ClientResult, faults: Sequence[Cause], earlier: Sequence[Cause], same: str) -> ClientResult:
    """Fill in a consumer's result. If some faults were not there `earlier`, only those new ones are listed."""
    if not faults:
        return replace(result, status=ClientStatus.IDENTICAL, reason=same)
    known = {(old.symbol, old.key) for old in earlier}
    new = [cause for cause in faults if (cause.symbol, cause.key) not in known]
    shown = sorted(dict.fromkeys(new or faults), key=lambda cause: not cause.breaks)
    messages = list(dict.fromkeys(cause.message for cause in shown))
    return replace(
        result,
        status=ClientStatus.BROKEN if shown[0].breaks else ClientStatus.DIFFERS,
        reason="; ".join(messages[:8]) + (f"; and {len(messages) - 8} more" if len(messages) > 8 else ""),
        causes=tuple(shown),
        existing=not new,
    )
