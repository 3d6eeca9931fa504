"""Judges the ways to build that the compared profiles leave out: other GPUs, compilers and options."""
