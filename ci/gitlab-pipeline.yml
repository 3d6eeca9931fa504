# A pipeline that holds only the gate. Jobs added here run in the same pipelines.
include:
  - local: .gitlab/forksync.yml

workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_COMMIT_TAG

forksync:
  stage: test # in .post, it would need another job beside it
