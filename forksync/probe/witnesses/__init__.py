"""Searches candidate programs for one that compiles against base and not against the fork."""
