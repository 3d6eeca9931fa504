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
  # With "true", the advised merge is made and opened as a pull request. That runs upstream's CMake files and installs
  # DPC++, so it accepts that licence. The repository must allow workflows to create pull requests.
  FORKSYNC_OPEN_MERGE: "false"

jobs:
  report:
    name: forksync report
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      actions: read # the verdict on all clients
      contents: read
      issues: write # the tracking issue
    outputs:
      merges: ${{ steps.report.outputs.merges }}
      target: ${{ steps.report.outputs.target }}
    env:
      # Started by hand on another branch, it only makes the page.
      IS_DEFAULT: ${{ github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch }}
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
      - name: Fetch the last verdict on all clients
        continue-on-error: true
        working-directory: ${{ runner.temp }}
        env:
          GH_TOKEN: ${{ github.token }}
          GH_ENTERPRISE_TOKEN: ${{ github.token }}
        run: |
          export GH_HOST="${GITHUB_SERVER_URL#*://}"
          # A pull request can upload an artifact of any name, so its branch and its repository count too.
          # A verdict from before last week's run says nothing of today's fork.
          urls="$(gh api "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/artifacts?name=forksync-clients" --jq '
            .artifacts[] | select(.expired == false and .workflow_run.head_branch == env.GITHUB_REF_NAME)
            | select((.created_at | fromdate) > now - 7 * 86400)
            | select(.workflow_run.head_repository_id == .workflow_run.repository_id) | .archive_download_url')"
          if [ -n "$urls" ]; then
            gh api "${urls%%$'\n'*}" > verdict.zip
            python -m zipfile --extract verdict.zip verdict
          fi
      - id: report
        name: Report
        run: |
          reports="$RUNNER_TEMP/forksync-report"
          clients="$RUNNER_TEMP/verdict/clients.json"
          [ -f "$clients" ] || clients=""
          # The report quotes upstream's code, which the runner must not read as commands.
          token="$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')"
          echo "::stop-commands::$token"
          trap 'echo "::$token::"' EXIT
          "$RUNNER_TEMP/forksync-venv/bin/forksync" report ${FORKSYNC_UPSTREAM:+"--upstream=$FORKSYNC_UPSTREAM"} \
            --also "html=$reports/report.html" --also "json=$reports/report.json" \
            --also "markdown=$reports/report.md" ${clients:+"--verify=$clients"} 2>&1
          cat "$reports/report.md" >> "$GITHUB_STEP_SUMMARY"
          if [ "${FORKSYNC_OPEN_MERGE:-}" = true ] && [ "$IS_DEFAULT" = true ]; then
            echo merges=true >> "$GITHUB_OUTPUT"
            echo "target=$(jq -r '.recommendation.target // ""' "$reports/report.json")" >> "$GITHUB_OUTPUT"
          fi
      # This version of the action fails on Enterprise Server.
      - id: page
        if: github.server_url == 'https://github.com' || endsWith(github.server_url, '.ghe.com')
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: forksync-report
          path: ${{ runner.temp }}/forksync-report
      - name: Update the tracking issue
        if: env.IS_DEFAULT == 'true'
        continue-on-error: true # issues may be off, as they are in a new fork
        env:
          GH_TOKEN: ${{ github.token }}
          GH_ENTERPRISE_TOKEN: ${{ github.token }}
          PAGE: ${{ steps.page.outputs.artifact-url }}
        run: |
          export GH_HOST="${GITHUB_SERVER_URL#*://}"
          body="$RUNNER_TEMP/forksync-report/report.md"
          [ -z "$PAGE" ] || printf '\n[The full report, as one HTML page](%s)\n' "$PAGE" >> "$body"
          issues="$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues"
          # Anyone can open an issue that starts with the marker, so its author counts too.
          numbers="$(gh api --paginate "$issues?state=all&creator=github-actions%5Bbot%5D&per_page=100" --jq '.[]
            | select(.pull_request == null and .user.type == "Bot")
            | select(.body // "" | startswith("<!-- forksync report -->")) | .number')"
          if [ -n "$numbers" ]; then
            gh api --silent --method PATCH "$issues/${numbers%%$'\n'*}" --field "body=@$body" --field state=open
          else
            gh api --silent --method POST "$issues" --field "title=Upstream merge report" --field "body=@$body"
          fi

  # This job runs upstream's code, so it has no right to write anything. On Enterprise Server, delete `cache-mode`, and use
  # version 3 of the artifact actions.
  merge:
    name: forksync sync
    needs: report
    if: needs.report.outputs.target != ''
    runs-on: ubuntu-latest
    timeout-minutes: 120
    cache-mode: none
    permissions:
      contents: read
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
      - name: Install the compiler
        run: '"$RUNNER_TEMP/forksync-venv/bin/forksync" kernels install --target sycl-intel-gpu --yes'
      # Ubuntu 24.04's own is too old for Battlemage. This is the archive that Intel's instructions name.
      - name: Install ocloc
        run: |
          sudo add-apt-repository --yes ppa:kobuk-team/intel-graphics
          sudo apt-get install --yes --no-install-recommends intel-ocloc libigc2 libigdfcl2
          ocloc --version
      - name: Merge
        env:
          TARGET: ${{ needs.report.outputs.target }}
        run: |
          out="$RUNNER_TEMP/forksync-merge"
          mkdir "$out"
          token="$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')"
          echo "::stop-commands::$token"
          trap 'echo "::$token::"' EXIT
          git config user.name forksync
          git config user.email forksync@localhost
          status=0
          "$RUNNER_TEMP/forksync-venv/bin/forksync" sync "--to=$TARGET" --branch forksync/merge \
            --worktree "$RUNNER_TEMP/forksync-worktree" ${FORKSYNC_UPSTREAM:+"--upstream=$FORKSYNC_UPSTREAM"} \
            --format markdown --output "$out/body.md" 2>&1 || status=$?
          [ "$status" -le 1 ] || exit "$status"
          echo "$status" > "$out/status"
          head="$(git rev-parse refs/heads/forksync/merge)"
          if [ "$head" = "$(git rev-parse HEAD)" ]; then
            # Until the decisions are made there is no merge, and a pull request needs a commit.
            head="$(git commit-tree -p HEAD -m "Merge upstream $TARGET: decisions are open" 'HEAD^{tree}')"
          fi
          git update-ref refs/forksync/merge "$head"
          git bundle create --quiet "$out/merge.bundle" refs/forksync/merge ^HEAD
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: forksync-merge
          path: ${{ runner.temp }}/forksync-merge
          retention-days: 3

  # This job can write, so it runs nothing from the merge.
  open:
    name: Open the merge
    needs: [report, merge]
    if: >-
      !cancelled() && needs.report.result == 'success' && needs.report.outputs.merges == 'true'
      && (needs.merge.result == 'success' || needs.report.outputs.target == '')
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: write # the branch
      pull-requests: write # the pull request
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          fetch-depth: 0
          persist-credentials: false
      - if: needs.report.outputs.target != ''
        uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: forksync-merge
          path: ${{ runner.temp }}/forksync-merge
      - name: Push the branch, and open or update its pull request
        env:
          # With the workflow's own token, GitHub refuses a merge that changes workflows, and starts no check by itself.
          GH_TOKEN: ${{ secrets.FORKSYNC_TOKEN || github.token }} # zizmor: ignore[secrets-outside-env]
          TARGET: ${{ needs.report.outputs.target }}
        run: |
          export GH_HOST="${GITHUB_SERVER_URL#*://}" GH_ENTERPRISE_TOKEN="$GH_TOKEN"
          out="$RUNNER_TEMP/forksync-merge" branch=refs/heads/forksync/merge mark=refs/forksync/pushed
          remote() { git -c credential.helper= -c 'credential.helper=!gh auth git-credential' "$@"; }
          at() { remote ls-remote origin "$1" | cut -f1; }
          current="$(at "$branch")"
          if [ -n "$current" ] && [ "$current" != "$(at "$mark")" ] && ! git merge-base --is-ancestor "$current" HEAD; then
            echo "::warning::forksync/merge has a person's commits, so it stays. Land or delete it to get the next merge."
            exit 0
          fi
          pulls="$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/pulls"
          found="$(gh api "$pulls?state=open&head=$GITHUB_REPOSITORY_OWNER:forksync/merge" \
            --jq '.[0] // empty | "\(.number) \(.node_id) \(.draft)"')"
          read -r number node was_draft <<< "$found"
          if [ -z "$TARGET" ]; then # the fork has caught up
            [ -z "$found" ] || gh api --silent --method PATCH "$pulls/$number" --raw-field state=closed
            exit 0
          fi
          git fetch --quiet "$out/merge.bundle" refs/forksync/merge
          remote push --quiet --atomic "--force-with-lease=$branch:$current" origin "FETCH_HEAD:$branch" "+FETCH_HEAD:$mark"

          draft=false
          if [ "$(cat "$out/status")" != 0 ]; then
            draft=true
            printf '\nTo make these decisions, run this in a clone:\n\n    forksync sync --to %q\n' "$TARGET" >> "$out/body.md"
          fi
          fields=(--raw-field "title=Merge upstream $TARGET" --field "body=@$out/body.md")
          if [ -z "$found" ]; then
            gh api --silent --method POST "$pulls" "${fields[@]}" --field "draft=$draft" \
              --raw-field head=forksync/merge --raw-field "base=$GITHUB_REF_NAME"
            exit 0
          fi
          gh api --silent --method PATCH "$pulls/$number" "${fields[@]}"
          if [ "$was_draft" != "$draft" ]; then
            change=markPullRequestReadyForReview
            [ "$draft" = false ] || change=convertPullRequestToDraft
            gh api --silent "$GITHUB_GRAPHQL_URL" \
              --raw-field "query=mutation { $change(input: {pullRequestId: \"$node\"}) { clientMutationId } }"
          fi
