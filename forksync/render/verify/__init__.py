"""The formats of `verify`."""
