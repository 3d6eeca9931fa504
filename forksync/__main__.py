"""Runs the command line as `python -m forksync`."""

from forksync.cli import main

main()
