"""What upstream has and the fork lacks: bug fixes, and changes to code that the fork has copied."""
