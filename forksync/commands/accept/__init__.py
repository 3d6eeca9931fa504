"""The commands that accept findings, and the files in which they record them."""
