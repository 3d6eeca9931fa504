"""Calls compilers and CMake, reads what they print, and caches what they build."""
