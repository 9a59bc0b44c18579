# Example rules for Prometheus. docs/operating/monitoring.md explains the metrics.
# They take all scraped processes for one installation; with several, group by what tells them apart.
groups:
  - name: fleetgraph
    rules:
      - alert: FleetgraphDown
        expr: up{job=~".*fleetgraph.*"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."
          description: The process is gone or stuck. Look at its log.

      - alert: FleetgraphWorkerDown
        expr: fleetgraph_worker_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Worker process {{ $labels.worker }} of {{ $labels.instance }} does not answer."
          description: It is stuck, or fails to start again. Look at the server's log.

      - alert: FleetgraphRequestsFailing
        expr: |
          sum(rate(fleetgraph_graphql_requests_total{code=~"INTERNAL|UNAVAILABLE"}[5m]))
            / sum(rate(fleetgraph_graphql_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of GraphQL operations fail through no fault of their callers.
          description: For UNAVAILABLE, check the database and the load. For INTERNAL, the log has the cause.

      - alert: FleetgraphReadsSlow
        # Those left out wait on purpose, or for a cloud.
        expr: |
          histogram_quantile(0.95, sum by (le) (rate(fleetgraph_graphql_request_seconds_bucket{
            field=~"infra_(list|get).*", field!~"infra_list(Orphans|Regions|InstanceTypes)"
          }[5m]))) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One list or get in twenty takes over a second.
          description: Check the database and the processes' CPU, then add workers or replicas.

      - alert: FleetgraphNothingReconciles
        expr: sum(fleetgraph_reconcilers) == 0 or absent(fleetgraph_reconcilers)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No process runs reconcilers, so changes take no effect.
          description: Start a server with the role worker or all. After a restore, run `fleetgraph resume`.

      - alert: FleetgraphReconcilerCrashing
        expr: sum by (kind) (increase(fleetgraph_reconciles_total{result="INTERNAL"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The reconciler of {{ $labels.kind }} has met a fault of its own."
          description: The log has the cause under "reconciler failed".

      - alert: FleetgraphReconcilesLate
        expr: |
          histogram_quantile(0.9, sum by (kind, le) (
            rate(fleetgraph_reconcile_delay_seconds_bucket[10m])
          )) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Changes to {{ $labels.kind }} wait over a minute for a reconciler."
          description: Check the workers' CPU and the database.

      - alert: FleetgraphMirrorStale
        expr: max(fleetgraph_mirror_lag_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A cluster has not been mirrored for a quarter of an hour.
          description: Its checks say why. The dashboard lists the clusters that need attention.

      - alert: FleetgraphManyMirrorsLag
        expr: |
          sum(fleetgraph_mirror_lagging_clusters) > 2
            and sum(fleetgraph_mirror_lagging_clusters) / sum(fleetgraph_mirror_clusters) > 0.25
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The mirrors of over a quarter of all clusters lag.
          description: So many at once points to the workers, their network or the database.

      - alert: FleetgraphMirrorWritesSlow
        expr: |
          histogram_quantile(0.9, sum by (le) (rate(fleetgraph_mirror_write_seconds_bucket[5m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Changes from clusters take over 5 seconds to be stored.
          description: Check the database, then add workers.

      - alert: FleetgraphCloudCallsFailing
        expr: |
          sum by (cloud) (rate(fleetgraph_cloud_calls_total{result=~"TRANSIENT|CREDENTIALS|PERMISSION"}[10m]))
            / sum by (cloud) (rate(fleetgraph_cloud_calls_total[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over a quarter of the calls to {{ $labels.cloud }} fail."
          description: TRANSIENT is throttling or an outage. Otherwise, check the provider secrets.
