"""A tree and a profile become a snapshot: SDK headers, isolation, caching. Alone imports clang."""
