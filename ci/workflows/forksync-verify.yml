# Compiles real programs against the fork: a few that reach each change, and all of them each week. It needs no GPU.
# A change fails if a kernel for Intel's GPUs starts to spill registers, or if ocloc refuses it.
#
# It installs nvcc and DPC++, so keeping this file accepts their licences. It runs a pull request's CMake files, so give
# it no secret, no permission to write, and no self-hosted runner.
name: forksync verify

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "41 3 * * 0"
  workflow_dispatch:

permissions: {}

concurrency:
  group: forksync-verify-${{ github.event_name }}-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  FORKSYNC_SOURCE: ""
  FORKSYNC_UPSTREAM: ""

jobs:
  change:
    name: forksync verify
    # Pull requests read the cache that pushes to their target leave.
    if: github.event_name == 'pull_request' || github.event_name == 'push'
    runs-on: ubuntu-latest
    timeout-minutes: 90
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
      - id: needs
        name: See which compilers the change needs
        env:
          PUSH_BASE: ${{ github.event.before }}
        run: |
          since="origin/${GITHUB_BASE_REF:-}"
          if [ "$GITHUB_EVENT_NAME" = push ]; then
            # A forced push may have discarded the earlier commit.
            since="$(git rev-parse --quiet --verify "$PUSH_BASE^{commit}" || true)"
          fi
          targets="$("$RUNNER_TEMP/forksync-venv/bin/forksync" verify --compilers ${since:+"--since=$since"} \
            ${FORKSYNC_UPSTREAM:+"--upstream=$FORKSYNC_UPSTREAM"})"
          printf 'since=%s\ntargets=%s\n' "$since" "${targets//$'\n'/ }" >> "$GITHUB_OUTPUT"
      - name: Install the compilers
        if: steps.needs.outputs.targets != ''
        env:
          TARGETS: ${{ steps.needs.outputs.targets }}
        run: |
          read -ra targets <<< "$TARGETS"
          "$RUNNER_TEMP/forksync-venv/bin/forksync" kernels install "${targets[@]/#/--target=}" --yes
      # Ubuntu 24.04's own is too old for Battlemage. This is the archive that Intel's instructions name.
      - name: Install ocloc
        if: contains(steps.needs.outputs.targets, 'sycl-intel-gpu')
        run: |
          sudo add-apt-repository --yes ppa:kobuk-team/intel-graphics
          sudo apt-get install --yes --no-install-recommends intel-ocloc libigc2 libigdfcl2
          ocloc --version
      - if: steps.needs.outputs.targets != ''
        uses: actions/cache/restore@9255dc7a253b0ccc959486e2bca901246202afeb # v5.0.1
        with:
          path: |
            ~/.cache/forksync/kernels
            ~/.cache/forksync/entries
          key: forksync-verify-${{ github.sha }}
          restore-keys: forksync-verify-
      - name: Verify the change
        env:
          SINCE: ${{ steps.needs.outputs.since }}
          FORKSYNC_CACHE_LIMIT_MB: "1000" # a repository has 10 GB for all its caches
        run: |
          # The report quotes code, which the runner must not read as commands.
          token="$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')"
          echo "::stop-commands::$token"
          trap 'echo "::$token::"' EXIT
          "$RUNNER_TEMP/forksync-venv/bin/forksync" verify ${SINCE:+"--since=$SINCE"} \
            ${FORKSYNC_UPSTREAM:+"--upstream=$FORKSYNC_UPSTREAM"} --also "markdown=$GITHUB_STEP_SUMMARY" 2>&1
      - if: ${{ !cancelled() && github.event_name == 'push' && steps.needs.outputs.targets != '' }}
        uses: actions/cache/save@9255dc7a253b0ccc959486e2bca901246202afeb # v5.0.1
        with:
          path: |
            ~/.cache/forksync/kernels
            ~/.cache/forksync/entries
          key: forksync-verify-${{ github.sha }}

  all:
    name: All clients, shard ${{ matrix.shard }}
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 360
    cache-mode: none # it runs CMake files, and could otherwise write the default branch's caches
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20]
        of: [20]
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0
        with:
          python-version: "3.12"
      - name: Install forksync and the compilers
        working-directory: ${{ runner.temp }}
        run: |
          python -m venv forksync-venv
          forksync-venv/bin/pip install --quiet --disable-pip-version-check -- "${FORKSYNC_SOURCE:?set it in this workflow}"
          forksync-venv/bin/forksync kernels install --target cuda --target sycl-intel-gpu --yes
      # Ubuntu 24.04's own is too old for Battlemage. This is the archive that Intel's instructions name.
      - name: Install ocloc
        run: |
          sudo add-apt-repository --yes ppa:kobuk-team/intel-graphics
          sudo apt-get install --yes --no-install-recommends intel-ocloc libigc2 libigdfcl2
          ocloc --version
      - name: Verify the shard
        env:
          SHARD: ${{ matrix.shard }}/${{ matrix.of }}
        run: |
          # The report quotes code, which the runner must not read as commands.
          token="$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')"
          echo "::stop-commands::$token"
          trap 'echo "::$token::"' EXIT
          "$RUNNER_TEMP/forksync-venv/bin/forksync" verify --all --shard "$SHARD" \
            ${FORKSYNC_UPSTREAM:+"--upstream=$FORKSYNC_UPSTREAM"} \
            --also "markdown=$GITHUB_STEP_SUMMARY" --also "json=$RUNNER_TEMP/clients-${SHARD%/*}.json" 2>&1
      # This version of the action fails on Enterprise Server.
      - if: ${{ !cancelled() && (github.server_url == 'https://github.com' || endsWith(github.server_url, '.ghe.com')) }}
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: forksync-shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/clients-${{ matrix.shard }}.json
          retention-days: 3

  verdict:
    name: All clients
    needs: all
    if: >-
      !cancelled() && needs.all.result != 'skipped'
      && (github.server_url == 'https://github.com' || endsWith(github.server_url, '.ghe.com'))
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0
        with:
          python-version: "3.12"
      - name: Install forksync
        working-directory: ${{ runner.temp }}
        run: |
          python -m venv forksync-venv
          forksync-venv/bin/pip install --quiet --disable-pip-version-check -- "${FORKSYNC_SOURCE:?set it in this workflow}"
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          pattern: forksync-shard-*
          merge-multiple: true
          path: ${{ runner.temp }}/shards
      - name: Merge the shards
        working-directory: ${{ runner.temp }}
        run: |
          token="$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')"
          echo "::stop-commands::$token"
          trap 'echo "::$token::"' EXIT
          forksync-venv/bin/forksync verify --merge shards/*.json \
            --also "markdown=$GITHUB_STEP_SUMMARY" --also json=verdict/clients.json 2>&1
      # The weekly report shows this.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: forksync-clients
          path: ${{ runner.temp }}/verdict
