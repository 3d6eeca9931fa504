"""Real programs as the judge: examples and tests, CMake and Python consumers, and downstream projects."""
