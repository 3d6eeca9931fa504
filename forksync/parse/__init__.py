"""Parses a tree under a profile into a snapshot, with SDKs, isolation and caching. Only this package imports clang."""
