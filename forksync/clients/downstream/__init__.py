"""Projects that build on the fork, and their uses of what a change breaks. Nothing of theirs is run."""
