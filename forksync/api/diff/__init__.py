"""The two-way diff. Each module judges matched declarations of one sort, and yields changes."""
