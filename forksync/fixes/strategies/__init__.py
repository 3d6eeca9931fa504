"""The ways to fix a header, the least intrusive first."""

from forksync.fixes.strategies import (
    add_inline,
    always_true,
    both,
    brace,
    condition,
    endif,
    guard,
    include_order,
    misspelt,
    restore,
    semicolon,
    unhide,
    wrapper,
)

FOR_FINDINGS = (
    *(endif.STRATEGY, misspelt.STRATEGY, always_true.BY_ITS_LINT, add_inline.STRATEGY),
    *(wrapper.IN_ITS_DEFINITION, unhide.STRATEGY),
)
_ACCIDENTS = (
    *(wrapper.STRATEGY, include_order.STRATEGY, brace.STRATEGY),
    *(semicolon.STRATEGY, always_true.STRATEGY, add_inline.LOST),
)
FOR_REGIONS = (*_ACCIDENTS, restore.STRATEGY, condition.STRATEGY, guard.STRATEGY, both.STRATEGY)
FOR_EVERYBODY = (*_ACCIDENTS, restore.FOR_EVERYBODY)
"""The strategies for a region that, as the fork has it, does not compile for the backend either."""
