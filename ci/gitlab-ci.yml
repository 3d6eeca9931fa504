# The gate for GitLab: fails when a change makes the fork diverge further from upstream.
# Write FORKSYNC_SOURCE (git+URL@COMMIT) here: an outsider's pipeline runs in their project, without your CI/CD variables.
forksync:
  # A job in .post joins the project's pipelines and never makes one by itself. A merge-request pipeline with only
  # this job would replace the branch pipeline as the merge's gate, and the project's own tests would stop blocking.
  stage: .post
  needs: []
  image: python:3.12
  interruptible: true
  variables:
    FORKSYNC_SOURCE: ""
    FORKSYNC_UPSTREAM: ""
    FORKSYNC_CACHE_DIR: $CI_PROJECT_DIR/.forksync-cache
    FORKSYNC_CACHE_LIMIT_MB: "400"
    FORKSYNC_CACHE_POLICY: pull
    GIT_DEPTH: "0"
  rules:
    # A job that a maintainer starts uses the protected cache, whoever wrote its code. So only this branch writes.
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      interruptible: false # the next push is judged only since this one
      variables:
        FORKSYNC_CACHE_POLICY: pull-push
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH
  cache:
    key: forksync
    paths: [.forksync-cache]
    policy: $FORKSYNC_CACHE_POLICY
    when: always
  before_script:
    - venv="$(mktemp -d)"
    - python -I -m venv "$venv"
    - '"$venv/bin/pip" install --quiet --disable-pip-version-check -- "${FORKSYNC_SOURCE:?set it in .gitlab/forksync.yml}"'
    - |
      if [ -n "$(git ls-files .forksync-cache)" ]; then
        echo "This commit holds files in .forksync-cache, which could forge the result. Remove them."
        exit 2
      fi
      # In a merged-results pipeline the target's tip is merged in already, and is no part of the change.
      since="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-${CI_MERGE_REQUEST_DIFF_BASE_SHA:-}}"
      if [ -z "$since" ] && [ "${CI_COMMIT_BRANCH:-}" != "${CI_DEFAULT_BRANCH:-}" ]; then
        # A branch pipeline may be what gates the merge, so it judges the whole branch and not its latest push.
        since="refs/remotes/origin/$CI_DEFAULT_BRANCH"
        git fetch --quiet origin "+refs/heads/$CI_DEFAULT_BRANCH:$since"
      elif [ -z "$since" ] && git cat-file -e "${CI_COMMIT_BEFORE_SHA:-}^{commit}" 2> /dev/null; then
        since="$CI_COMMIT_BEFORE_SHA"
      fi
      # shellcheck disable=SC2034 # not every job that extends this one uses it
      trees=(${since:+"--since=$since"} ${FORKSYNC_UPSTREAM:+"--upstream=$FORKSYNC_UPSTREAM"})
  script:
    - |
      "$venv/bin/forksync" check "${trees[@]}" \
        --also gitlab=forksync-reports/code-quality.json --also junit=forksync-reports/junit.xml \
        --also json=forksync-reports/forksync.json --also markdown=forksync-reports/forksync.md
  artifacts:
    when: always
    paths: [forksync-reports]
    reports:
      codequality: forksync-reports/code-quality.json
      junit: forksync-reports/junit.xml
