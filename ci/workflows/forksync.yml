# The gate: fails when a change makes the fork diverge further from upstream.
name: forksync

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions: {}

concurrency:
  group: forksync-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    name: forksync check
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      actions: read # the SARIF upload, in a private repository
      contents: read
      pull-requests: write # the comment
      security-events: write # the SARIF upload
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          fetch-depth: 0
          persist-credentials: false

      - id: forksync
        uses: ./.github/actions/forksync # zizmor: ignore[self-repository] older servers lack `$/`
        with:
          # Write these out: a pull request from another repository is given no `vars`.
          source: ""
          upstream: ""

      # This version of the action fails on Enterprise Server.
      - if: >-
          !cancelled() && steps.forksync.outputs.reports
          && (github.server_url == 'https://github.com' || endsWith(github.server_url, '.ghe.com'))
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: forksync
          path: ${{ steps.forksync.outputs.reports }}
