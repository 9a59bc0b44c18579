# promtool test rules deploy/alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: callers' mistakes, long polls and a short outage of one cluster raise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="fleetgraph"}', values: 1x30}
      - {series: 'up{job="another"}', values: 0x30}
      - {series: 'fleetgraph_worker_up{worker="0"}', values: 1x28 0 1}
      - {series: 'fleetgraph_graphql_requests_total{code="OK"}', values: 0+100x30}
      - {series: 'fleetgraph_graphql_requests_total{code="NOT_FOUND"}', values: 0+100x30}
      - {series: 'fleetgraph_graphql_requests_total{code="UNAVAILABLE"}', values: 0+1x30}
      - {series: 'fleetgraph_graphql_request_seconds_bucket{field="infra_wait", le="10.0"}', values: 0x30}
      - {series: 'fleetgraph_graphql_request_seconds_bucket{field="infra_wait", le="+Inf"}', values: 0+9x30}
      - {series: 'fleetgraph_graphql_request_seconds_bucket{field="infra_listRegions", le="10.0"}', values: 0x30}
      - {series: 'fleetgraph_graphql_request_seconds_bucket{field="infra_listRegions", le="+Inf"}', values: 0+9x30}
      - {series: 'fleetgraph_reconcilers{instance="api"}', values: 0x30}
      - {series: 'fleetgraph_reconcilers{instance="worker"}', values: 10x30}
      - {series: 'fleetgraph_reconciles_total{kind="clusters", result="INTERNAL"}', values: 0 1x29}
      - {series: 'fleetgraph_reconciles_total{kind="clusters", result="FAILED"}', values: 0+1x30}
      - {series: 'fleetgraph_reconcile_delay_seconds_bucket{kind="clusters", le="1.0"}', values: 0+5x30}
      - {series: 'fleetgraph_reconcile_delay_seconds_bucket{kind="clusters", le="+Inf"}', values: 0+5x30}
      - {series: fleetgraph_mirror_lag_seconds, values: 10x17 70+60x12}
      - {series: fleetgraph_mirror_clusters, values: 2x30}
      - {series: fleetgraph_mirror_lagging_clusters, values: 0x17 1x12}
      - {series: 'fleetgraph_mirror_write_seconds_bucket{le="0.1"}', values: 0+5x30}
      - {series: 'fleetgraph_mirror_write_seconds_bucket{le="+Inf"}', values: 0+5x30}
      - {series: 'fleetgraph_cloud_calls_total{cloud="aws", result="PENDING"}', values: 0+5x30}
      - {series: 'fleetgraph_cloud_calls_total{cloud="aws", result="TRANSIENT"}', values: 0+1x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: each lasting fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="fleetgraph"}', values: 0x30}
      - {series: 'fleetgraph_worker_up{worker="0"}', values: 0x30}
      - {series: 'fleetgraph_graphql_requests_total{code="OK"}', values: 0+90x30}
      - {series: 'fleetgraph_graphql_requests_total{code="UNAVAILABLE"}', values: 0+10x30}
      - {series: 'fleetgraph_graphql_request_seconds_bucket{field="infra_listNodes", le="2.5"}', values: 0x30}
      - {series: 'fleetgraph_graphql_request_seconds_bucket{field="infra_listNodes", le="+Inf"}', values: 0+9x30}
      - {series: fleetgraph_reconcilers, values: 0x30}
      - {series: 'fleetgraph_reconciles_total{kind="clusters", result="INTERNAL"}', values: 0x25 1x4}
      - {series: 'fleetgraph_reconcile_delay_seconds_bucket{kind="clusters", le="300.0"}', values: 0+5x30}
      - {series: 'fleetgraph_reconcile_delay_seconds_bucket{kind="clusters", le="+Inf"}', values: 0+5x30}
      - {series: fleetgraph_mirror_lag_seconds, values: 0+60x30}
      - {series: fleetgraph_mirror_clusters, values: 10x30}
      - {series: fleetgraph_mirror_lagging_clusters, values: 3x30}
      - {series: 'fleetgraph_mirror_write_seconds_bucket{le="10.0"}', values: 0+5x30}
      - {series: 'fleetgraph_mirror_write_seconds_bucket{le="+Inf"}', values: 0+5x30}
      - {series: 'fleetgraph_cloud_calls_total{cloud="aws", result="OK"}', values: 0+5x30}
      - {series: 'fleetgraph_cloud_calls_total{cloud="aws", result="CREDENTIALS"}', values: 0+5x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="FleetgraphDown"}', value: 1}
          - {labels: '{alertname="FleetgraphWorkerDown"}', value: 1}
          - {labels: '{alertname="FleetgraphRequestsFailing"}', value: 1}
          - {labels: '{alertname="FleetgraphReadsSlow"}', value: 1}
          - {labels: '{alertname="FleetgraphNothingReconciles"}', value: 1}
          - {labels: '{alertname="FleetgraphReconcilerCrashing"}', value: 1}
          - {labels: '{alertname="FleetgraphReconcilesLate"}', value: 1}
          - {labels: '{alertname="FleetgraphMirrorStale"}', value: 1}
          - {labels: '{alertname="FleetgraphManyMirrorsLag"}', value: 1}
          - {labels: '{alertname="FleetgraphMirrorWritesSlow"}', value: 1}
          - {labels: '{alertname="FleetgraphCloudCallsFailing"}', value: 1}

  - name: a server that is not scraped at all is noticed
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="FleetgraphNothingReconciles"}', value: 1}
