"""Small programs, compiled in batches against two trees. A witness is one on which the trees disagree."""
