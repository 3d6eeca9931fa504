"""What changed, which clients reach it, and which of them to compile."""
