"""Compares what the preprocessor sees: macros, includes, guards and inline assembly."""
