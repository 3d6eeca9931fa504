"""The formats of `kernels`, one to a module."""
