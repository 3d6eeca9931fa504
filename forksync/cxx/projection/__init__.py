"""A header as upstream's users get it, in every configuration at once: no backend, other `#if`s left symbolic."""
