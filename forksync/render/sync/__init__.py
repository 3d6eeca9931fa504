"""The outcome of `sync` and `pick`: for a terminal, as JSON, and as Markdown for the pull request."""
