# Real programs: a few that reach each merge request, and all of them in a scheduled pipeline. They need no GPU.
# These jobs install nvcc and DPC++, so keeping them accepts their licences. They run the change's CMake files.
.forksync-clients:
  extends: forksync
  timeout: 3h
  variables:
    FORKSYNC_CACHE_LIMIT_MB: "2000"
  cache:
    key: forksync-verify
    paths: [.forksync-cache/entries, .forksync-cache/kernels]
  before_script:
    - venv="$(mktemp -d)"
    - python -I -m venv "$venv"
    - '"$venv/bin/pip" install --quiet --disable-pip-version-check -- "${FORKSYNC_SOURCE:?set it in .gitlab/forksync.yml}"'
    - apt-get update -qq && apt-get install -qq cmake
    # Of Debian's suites, only the unstable one has an ocloc that knows Battlemage.
    - sed -e '/^$/q' -e 's/^Suites:.*/Suites:\x20sid/' /etc/apt/sources.list.d/debian.sources > /etc/apt/sources.list.d/sid.sources
    - apt-get update -qq && apt-get install -qq --no-install-recommends -t sid intel-ocloc libigc2 libigdfcl2
    - '"$venv/bin/forksync" kernels install --target cuda --target sycl-intel-gpu --yes'

forksync verify:
  extends: .forksync-clients
  variables:
    FORKSYNC_VERIFY: "1"
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
      when: never
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH

forksync verify all:
  extends: .forksync-clients
  parallel: 40
  cache: []
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - |
      "$venv/bin/forksync" verify --all --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" \
        ${FORKSYNC_UPSTREAM:+"--upstream=$FORKSYNC_UPSTREAM"} \
        --also junit=forksync-reports/junit.xml --also json=forksync-reports/clients.json
