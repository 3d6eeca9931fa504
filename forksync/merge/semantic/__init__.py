"""Semantic conflicts: the text merges, and the code breaks."""
