# Builds the kernels on an ordinary runner, and runs them in shards on self-hosted GPU runners.
#
# Nothing runs until the repository variable FORKSYNC_GPU_TARGETS lists a target and a runner label for each type of GPU:
#   [{"target": "sycl-intel-gpu", "label": "pvc"}, {"target": "cuda", "label": "a100", "cuda_arch": "sm_80"}]
# A bare target, such as "cuda", takes the label intel-gpu or nvidia-gpu. Setting it accepts the compilers' licences.
#
# This runs the fork's code on your machines, so it has no pull-request trigger. That alone protects nothing, since a
# pull request can add one. Put the runners in a runner group named forksync-gpu, and allow that group only this
# workflow on the default branch. That takes an Enterprise plan; without one, keep this workflow in a private mirror.
#
# On Enterprise Server, use version 3 of upload-artifact and download-artifact, and delete `cache-mode`.
name: forksync kernels

on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      commit:
        description: The full hash of a commit that you have reviewed, such as a pull request's head.
        required: false

permissions: {}
# A run that is started by hand builds a pull request's code with the default branch's rights.
cache-mode: none

concurrency:
  group: forksync-kernels-${{ inputs.commit || github.ref }}

env:
  FORKSYNC_SOURCE: ""
  FORKSYNC_UPSTREAM: ""

jobs:
  build:
    name: Build for ${{ matrix.gpu.target || matrix.gpu }} ${{ matrix.gpu.label }}
    if: vars.FORKSYNC_GPU_TARGETS != ''
    runs-on: ubuntu-latest
    timeout-minutes: 90
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        gpu: ${{ fromJSON(vars.FORKSYNC_GPU_TARGETS) }}
    env:
      TARGET: ${{ matrix.gpu.target || matrix.gpu }}
      CUDA_ARCH: ${{ matrix.gpu.cuda_arch }}
    steps:
      - name: Refuse a name that can move after review
        env:
          COMMIT: ${{ inputs.commit }}
        run: |
          if [[ -n "$COMMIT" && ! "$COMMIT" =~ ^[0-9a-f]{40}$ ]]; then
            echo "::error::Give the commit's full hash."
            exit 2
          fi
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          ref: ${{ inputs.commit }}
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
      - name: Install the compilers
        run: '"$RUNNER_TEMP/forksync-venv/bin/forksync" kernels install --target "$TARGET" --yes'
      # Ubuntu 24.04's own is too old for Battlemage. This is the archive that Intel's instructions name.
      - name: Install ocloc
        if: env.TARGET == 'sycl-intel-gpu'
        run: |
          sudo add-apt-repository --yes ppa:kobuk-team/intel-graphics
          sudo apt-get install --yes --no-install-recommends intel-ocloc libigc2 libigdfcl2
          ocloc --version
      - name: Build
        # A kernel that does not build (status 1) travels in the bundle and fails in the report.
        run: |
          "$RUNNER_TEMP/forksync-venv/bin/forksync" kernels build --target "$TARGET" ${CUDA_ARCH:+"--cuda-arch=$CUDA_ARCH"} \
            ${FORKSYNC_UPSTREAM:+"--upstream=$FORKSYNC_UPSTREAM"} --bundle "$RUNNER_TEMP/kernels.zip" || [ $? = 1 ]
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: bundle-${{ matrix.gpu.target || matrix.gpu }}-${{ matrix.gpu.label }}
          path: ${{ runner.temp }}/kernels.zip
          if-no-files-found: error
          retention-days: 3

  run:
    name: Run ${{ matrix.gpu.target || matrix.gpu }} ${{ matrix.gpu.label }}, shard ${{ matrix.shard }}
    needs: build
    runs-on:
      group: forksync-gpu
      labels: ${{ matrix.gpu.label || ((matrix.gpu.target || matrix.gpu) == 'sycl-intel-gpu' && 'intel-gpu' || 'nvidia-gpu') }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        gpu: ${{ fromJSON(vars.FORKSYNC_GPU_TARGETS) }}
        shard: [1/2, 2/2]
    env:
      TARGET: ${{ matrix.gpu.target || matrix.gpu }}
      LABEL: ${{ matrix.gpu.label }}
      SHARD: ${{ matrix.shard }}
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
          name: bundle-${{ matrix.gpu.target || matrix.gpu }}-${{ matrix.gpu.label }}
          path: ${{ runner.temp }}
      - name: Run
        working-directory: ${{ runner.temp }}
        run: |
          if [ "$TARGET" = sycl-intel-gpu ]; then
            # sycl-tla's Xe kernels are written for 256 registers a thread. The runner's own settings come first.
            export IGC_ExtraOCLOptions="${IGC_ExtraOCLOptions:--cl-intel-256-GRF-per-thread}"
            export SYCL_PROGRAM_COMPILE_OPTIONS="${SYCL_PROGRAM_COMPILE_OPTIONS:--ze-opt-large-register-file}"
          fi
          forksync-venv/bin/forksync kernels run --bundle kernels.zip --target "$TARGET" --shard "$SHARD" \
            --require-device --also "json=results/$TARGET-$LABEL-${SHARD%/*}.json"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: results-${{ strategy.job-index }}
          path: ${{ runner.temp }}/results

  report:
    name: Kernel results
    needs: run
    if: ${{ !cancelled() && needs.run.result != 'skipped' }}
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
          pattern: results-*
          merge-multiple: true
          path: ${{ runner.temp }}/results
      - name: Merge the shards
        working-directory: ${{ runner.temp }}
        run: |
          forksync-venv/bin/forksync kernels merge results/*.json \
            --also "markdown=$GITHUB_STEP_SUMMARY" --also json=report/kernels.json --also junit=report/kernels.xml
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: forksync-kernels
          path: ${{ runner.temp }}/report
