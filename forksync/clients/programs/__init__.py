"""Examples and tests: their flags, their builds, their code and their output."""
