"""The programs worth trying for a change. Each module here serves one kind of declaration."""
