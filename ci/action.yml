name: forksync
description: Fails when a change makes the fork diverge further from upstream. Check out with fetch-depth 0 first.

inputs:
  source:
    description: Where pip installs forksync from, as git+URL@COMMIT. Default - the checkout that holds this action.
    default: ""
  upstream:
    description: Upstream, as GIT_URL#REF or pypi:NAME==VERSION. Default - `upstream` in forksync.toml.
    default: ""
  since:
    description: Judge what was added since this ref. Default - the event's base.
    default: ""
  fail-on:
    description: error, warning, note or never. Default - `fail_on` in forksync.toml.
    default: ""
  profiles:
    description: Profiles, separated by spaces. Default - `profiles` in forksync.toml.
    default: ""
  comment:
    description: "Keep one comment on the pull request up to date. Needs `pull-requests: write`."
    default: "true"
  sarif:
    description: "Upload the findings to code scanning. Needs `security-events: write` and `actions: read`."
    default: "true"
  token:
    description: The token for the comment.
    default: ${{ github.token }}

outputs:
  status:
    description: 0 pass, 1 the gate fails, 2 the check could not be done.
    value: ${{ steps.check.outputs.status }}
  reports:
    description: The folder that holds forksync.json, forksync.md, forksync.sarif and forksync.xml.
    value: ${{ steps.check.outputs.reports }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0
      with:
        python-version: "3.12"

    - id: install
      name: Install forksync
      shell: bash
      # Away from the checkout, whose files Python would otherwise import.
      working-directory: ${{ runner.temp }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        FORKSYNC_SOURCE: ${{ inputs.source }}
      run: |
        if [ -z "$FORKSYNC_SOURCE" ] && [ -f "$GITHUB_ACTION_PATH/../forksync/version.py" ]; then
          FORKSYNC_SOURCE="$GITHUB_ACTION_PATH/.."
        fi
        if [ -z "$FORKSYNC_SOURCE" ]; then
          echo "::error::Set this action's input 'source' (FORKSYNC_SOURCE) to git+URL@COMMIT of forksync."
          exit 2
        fi
        "$PYTHON" -m venv forksync-venv
        forksync-venv/bin/pip install --quiet --disable-pip-version-check -- "$FORKSYNC_SOURCE"
        # Each image of a hosted runner has other system headers, and so needs other parses.
        echo "prefix=forksync-check-$RUNNER_OS-${ImageVersion:-own}-" >> "$GITHUB_OUTPUT"

    - id: cache
      uses: actions/cache/restore@9255dc7a253b0ccc959486e2bca901246202afeb # v5.0.1
      with:
        path: ${{ runner.temp }}/forksync-cache
        key: ${{ steps.install.outputs.prefix }}${{ github.sha }}
        restore-keys: |
          ${{ steps.install.outputs.prefix }}
          forksync-check-${{ runner.os }}-

    - id: check
      name: Check
      shell: bash
      env:
        FORKSYNC_CACHE_DIR: ${{ runner.temp }}/forksync-cache
        FORKSYNC_CACHE_LIMIT_MB: "400"
        UPSTREAM: ${{ inputs.upstream }}
        SINCE: ${{ inputs.since }}
        FAIL_ON: ${{ inputs.fail-on }}
        PROFILES: ${{ inputs.profiles }}
        QUEUE_BASE: ${{ github.event.merge_group.base_sha }}
        PUSH_BASE: ${{ github.event.before }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
      run: |
        if [ -z "$SINCE" ]; then
          case "$GITHUB_EVENT_NAME" in
            pull_request) SINCE="origin/$GITHUB_BASE_REF" ;;
            merge_group) SINCE="$QUEUE_BASE" ;;
            push)
              # A new branch has no earlier commit, and a forced push may have discarded it.
              if git cat-file -e "$PUSH_BASE^{commit}" 2> /dev/null; then
                SINCE="$PUSH_BASE"
              elif [ "$GITHUB_REF_NAME" != "$DEFAULT_BRANCH" ]; then
                SINCE="origin/$DEFAULT_BRANCH"
              fi
              ;;
          esac
        fi
        options=(${SINCE:+"--since=$SINCE"} ${UPSTREAM:+"--upstream=$UPSTREAM"} ${FAIL_ON:+"--fail-on=$FAIL_ON"})
        read -ra names <<< "$PROFILES"
        options+=("${names[@]/#/--profile=}")
        reports="$(mktemp -d "$RUNNER_TEMP/forksync-reports.XXXXXX")"

        # The report quotes the pull request's code, which the runner must not read as commands.
        token="$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')"
        echo "::stop-commands::$token"
        status=0
        "$RUNNER_TEMP/forksync-venv/bin/forksync" check "${options[@]}" \
          --also "json=$reports/forksync.json" --also "markdown=$reports/forksync.md" \
          --also "sarif=$reports/forksync.sarif" --also "junit=$reports/forksync.xml" \
          --also "github=$reports/annotations.txt" 2>&1 || status=$?
        echo "::$token::"

        if [ "$status" -le 1 ] && [ -f "$reports/annotations.txt" ]; then
          cat "$reports/annotations.txt"
        else
          status=2
          printf '%s\n' '<!-- forksync -->' '## ⚠️ forksync could not check this change' \
            'The log of the job gives the cause.' > "$reports/forksync.md"
        fi
        cat "$reports/forksync.md" >> "$GITHUB_STEP_SUMMARY"
        printf 'status=%s\nreports=%s\n' "$status" "$reports" >> "$GITHUB_OUTPUT"

    # Pull requests read the cache of the branch that they target, and save their own only if that is of no use.
    - if: >-
        steps.check.outputs.status != '2' && steps.cache.outputs.cache-hit != 'true'
        && (github.event_name == 'push'
        || !startsWith(steps.cache.outputs.cache-matched-key, steps.install.outputs.prefix))
      uses: actions/cache/save@9255dc7a253b0ccc959486e2bca901246202afeb # v5.0.1
      with:
        path: ${{ runner.temp }}/forksync-cache
        key: ${{ steps.cache.outputs.cache-primary-key }}

    - if: inputs.sarif == 'true' && steps.check.outputs.status != '2' && github.event_name != 'merge_group'
      continue-on-error: true # code scanning may be off
      uses: github/codeql-action/upload-sarif@5d4e8d1aca955e8d8589aabd499c5cae939e33c7 # v4.31.9
      with:
        sarif_file: ${{ steps.check.outputs.reports }}/forksync.sarif
        category: forksync

    - name: Comment
      if: inputs.comment == 'true' && github.event_name == 'pull_request'
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        GH_ENTERPRISE_TOKEN: ${{ inputs.token }}
        NUMBER: ${{ github.event.pull_request.number }}
        REPORTS: ${{ steps.check.outputs.reports }}
      run: |
        export GH_HOST="${GITHUB_SERVER_URL#*://}"
        comment() {
          local issues="$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues" author ids
          author="$(gh api "$GITHUB_API_URL/user" --jq .login 2> /dev/null)" || author=""
          ids="$(AUTHOR="$author" gh api --paginate "$issues/$NUMBER/comments" --jq '.[]
            | select(if env.AUTHOR == "" then .user.type == "Bot" else .user.login == env.AUTHOR end)
            | select(.body | startswith("<!-- forksync -->")) | .id')" || return
          if [ -n "$ids" ]; then
            gh api --silent --method PATCH "$issues/comments/${ids%%$'\n'*}" --field "body=@$REPORTS/forksync.md"
          elif ! grep -q '^## ✅ forksync passed: no new errors or warnings' "$REPORTS/forksync.md"; then
            gh api --silent --method POST "$issues/$NUMBER/comments" --field "body=@$REPORTS/forksync.md"
          fi
        }
        comment || echo "This token cannot comment, as on pull requests from forks. The job summary has the report."

    - name: Verdict
      shell: bash
      env:
        STATUS: ${{ steps.check.outputs.status }}
      run: exit "$STATUS"
