"""`check` itself, and the context in which every command runs. `merge` judges its results with it."""
