- id: forksync
  name: forksync check
  description: Refuses a commit that makes the fork diverge further from upstream.
  entry: forksync check --since HEAD
  language: python
  pass_filenames: false
  # pre-commit shows a hook no deleted files, and deleting a header must be checked too.
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
