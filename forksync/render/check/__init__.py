"""The formats of `check` and `diff`, one to a module."""
