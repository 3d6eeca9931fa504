"""The trial merge, its resolvers, semantic conflicts, and the worktree that `sync` makes."""
