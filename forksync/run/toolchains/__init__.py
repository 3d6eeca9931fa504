"""Finds and installs compilers, and sets up the runtime that their programs need."""
