"""Small programs, compiled in batches against two trees. A witness is one that only base compiles."""
