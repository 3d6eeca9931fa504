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
  script:
    - |
      report=forksync-reports/clients
      if [ -n "${CI_NODE_INDEX:-}" ]; then
        trees=(--all "--shard=$CI_NODE_INDEX/$CI_NODE_TOTAL" ${FORKSYNC_UPSTREAM:+"--upstream=$FORKSYNC_UPSTREAM"})
        report="forksync-reports/shard-$CI_NODE_INDEX"
      fi
      targets="$("$venv/bin/forksync" verify --compilers "${trees[@]}")"
      for target in $targets; do
        command -v cmake > /dev/null || { apt-get update -qq && apt-get install -qq cmake; }
        "$venv/bin/forksync" kernels install "--target=$target" --yes
      done
      if [[ "$targets" = *sycl-intel-gpu* ]] && ! command -v ocloc > /dev/null; then
        # Of Debian's suites, only the unstable one has an ocloc that knows Battlemage.
        sed -e '/^$/q' -e 's/^Suites:.*/Suites: sid/' /etc/apt/sources.list.d/debian.sources > /etc/apt/sources.list.d/sid.sources
        apt-get update -qq && apt-get install -qq --no-install-recommends -t sid intel-ocloc libigc2 libigdfcl2
      fi
      "$venv/bin/forksync" verify "${trees[@]}" --also junit=forksync-reports/junit.xml --also "json=$report.json"

forksync verify:
  extends: .forksync-clients
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
      when: never
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      interruptible: false
      variables:
        FORKSYNC_CACHE_POLICY: pull-push
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH

forksync verify all:
  extends: .forksync-clients
  parallel: 40
  interruptible: false # or the next push would cancel it
  cache: []
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"

forksync verdict:
  extends: forksync
  needs: [forksync verify all]
  interruptible: false
  cache: []
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
      when: always
  script:
    - |
      "$venv/bin/forksync" verify --merge forksync-reports/shard-*.json \
        --also junit=forksync-reports/junit.xml --also json=forksync-reports/clients.json
