# Each week: what merging upstream would cost. Publishes the page as an artifact and keeps one tracking issue up to date.
name: forksync report

on:
  schedule:
    - cron: "23 5 * * 1"
  workflow_dispatch:

permissions: {}

concurrency:
  group: forksync-report

env:
  FORKSYNC_SOURCE: ""
  FORKSYNC_UPSTREAM: ""

jobs:
  report:
    name: forksync report
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: read
      issues: write # the tracking issue
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0
        with:
          python-version: "3.12"
      - name: Install forksync
        working-directory: ${{ runner.temp }}
        run: |
          python -m venv forksync-venv
          forksync-venv/bin/pip install --quiet --disable-pip-version-check -- "${FORKSYNC_SOURCE:?set it in this workflow}"
      - name: Report
        run: |
          reports="$RUNNER_TEMP/forksync-report"
          # The report quotes upstream's code, which the runner must not read as commands.
          token="$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')"
          echo "::stop-commands::$token"
          trap 'echo "::$token::"' EXIT
          "$RUNNER_TEMP/forksync-venv/bin/forksync" report ${FORKSYNC_UPSTREAM:+"--upstream=$FORKSYNC_UPSTREAM"} \
            --also "html=$reports/report.html" --also "json=$reports/report.json" \
            --also "markdown=$reports/report.md" 2>&1
          cat "$reports/report.md" >> "$GITHUB_STEP_SUMMARY"
      # This version of the action fails on Enterprise Server.
      - id: page
        if: github.server_url == 'https://github.com' || endsWith(github.server_url, '.ghe.com')
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: forksync-report
          path: ${{ runner.temp }}/forksync-report
      - name: Update the tracking issue
        continue-on-error: true # issues may be off, as they are in a new fork
        env:
          GH_TOKEN: ${{ github.token }}
          PAGE: ${{ steps.page.outputs.artifact-url }}
        run: |
          body="$RUNNER_TEMP/forksync-report/report.md"
          [ -z "$PAGE" ] || printf '\n[The full report, as one HTML page](%s)\n' "$PAGE" >> "$body"
          issues="repos/$GITHUB_REPOSITORY/issues"
          # Anyone can open an issue that starts with the marker, so its author counts too.
          numbers="$(gh api --paginate "$issues?state=all&creator=github-actions%5Bbot%5D&per_page=100" --jq '.[]
            | select(.pull_request == null and .user.type == "Bot")
            | select(.body // "" | startswith("<!-- forksync report -->")) | .number')"
          if [ -n "$numbers" ]; then
            gh api --silent --method PATCH "$issues/${numbers%%$'\n'*}" --field "body=@$body" --field state=open
          else
            gh api --silent --method POST "$issues" --field "title=Upstream merge report" --field "body=@$body"
          fi
