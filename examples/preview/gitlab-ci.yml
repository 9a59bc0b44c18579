# Add to .gitlab-ci.yml, and save preview-curl.sh as ci/preview-curl.sh.
# The CI/CD variables FLEETGRAPH_URL and PREVIEW_HOST name the server and the hosting cluster.
preview:
  image: alpine:3.22
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  # The ID token lasts as long as this.
  timeout: 30m
  id_tokens:
    FLEETGRAPH_TOKEN:
      aud: $FLEETGRAPH_URL
  variables:
    PREVIEW_NAME: preview-$CI_PROJECT_ID-$CI_MERGE_REQUEST_IID
  # Runs of one merge request share a cluster, so they take turns.
  resource_group: preview-$CI_MERGE_REQUEST_IID
  retry:
    max: 2
    when: [runner_system_failure, stuck_or_timeout_failure]
  before_script:
    - apk add --no-cache bash curl jq kubectl
  script:
    - ci/preview-curl.sh up
    - ci/preview-curl.sh test
  after_script:
    - ci/preview-curl.sh down
