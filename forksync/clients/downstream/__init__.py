"""Finds where other projects use what a change breaks. Nothing of theirs is run."""
