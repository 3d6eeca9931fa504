"""The parts of `report` that need no merge, and its result."""
