"""What `sync` keeps in the fork: its record and its worktree, and the audit of the finished merge."""
