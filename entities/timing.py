"""The intervals, timeouts and back-offs that tests change. All are in seconds.

They are not settings. Read `TIMING.name` when the value is needed, never at import or as a default
argument, so that a change takes effect.
"""

from dataclasses import dataclass


@dataclass(slots=True)
class Timing:
    # The reconcilers' runtime
    lease: float = 15
    resync: float = 60
    write_batch: float = 0.5  # How long heartbeats are collected for one transaction.
    wall_clock_poll: float = 30  # Between looks at the clock during a long wait.
    busy_poll: float = 1  # Between reads of the database while a record is in transition.
    pending_poll: float = 3  # Between calls to a cloud or a cluster that is working on something.
    step_first_retry: float = 2
    step_longest_retry: float = 120
    step_recheck: float = 30  # The longest pause of a step that waits for somebody to act.

    # Sites and machines
    machine_settled_poll: float = 5  # For sites too.
    site_listing: float = 30  # Between listings of a settled site's instances.
    cloud_visibility: float = 60  # How long a cloud may take to list what it has created.
    machine_join: float = 20 * 60
    node_lost: float = 10 * 60  # How long a node may be unready before its machine is lost.
    node_unresponsive: float = 2 * 60  # The same, before a drain stops waiting for its pods.
    certificate_reading: float = 3600  # Between handshakes with a control-plane machine.
    renewal_patience: float = (
        6 * 3600
    )  # For a replacement, before certificates are renewed in place.

    # Node pools
    pool_settled_poll: float = 10
    pool_survey: float = 5  # The shortest time between two reads of all pods.
    pool_first_retry: float = 30  # Before a machine that failed is replaced.

    # Managed and hosted clusters
    cluster_settled_poll: float = 10
    renewal_review: float = 10 * 60  # Between looks at volumes that keep an aged machine.
    cluster_access_renewal: float = 8 * 3600  # Of the server's own client certificate.
    cluster_expiry_retry: float = 30  # For an expired cluster that cannot be deleted yet.
    load_balancer_removal: float = 3 * 60  # How long a deletion waits for Services to go.
    certificate_review: float = 60  # Between looks at when a managed cluster's certificates end.
    hosted_pod_poll: float = 2  # Between calls to the host while pods are starting.
    hosted_retry: float = 2
    hosted_review: float = 60  # Between checks of the host's nodes and the workers' add-ons.

    # Backups of clusters
    backup_first: float = 10 * 60  # From a cluster's start to its first scheduled backup.
    backup_retry: float = 60  # After the first failure in a row.
    backup_timeout: float = 3600  # Of a snapshot.
    backup_trial: float = 5 * 60  # For its trial restore, plus a second for each MiB.
    backup_final_poll: float = 0.2
    backup_final_retry: float = 5  # After the first failure, while the cluster answers.
    restore_silence: float = 60  # Until a restore goes on without a backup of what is there.
    restore_retry: float = 5
    etcd_call: float = 15
    etcd_silence: float = 60  # In the middle of a snapshot.
    etcd_relay_start: float = 60

    # Rollouts
    rollout_poll: float = 0.2  # Between reads of the releases that are being deployed.
    rollout_soak_poll: float = 10  # Between calls to a cluster that is soaking.

    # The mirror
    mirror_heartbeat: float = 15
    mirror_booting_retry: float = 2
    mirror_tolerated_lag: float = 3  # Before unstored changes or a lapsed watch count as stale.
    mirror_blocking: float = 0.05  # How long masking a page of objects may hold the event loop.
    mirror_warning_pause: float = 0.05  # For each warning that a cluster's watch has stored.
    mirror_rule_retry: float = 30  # For a rule's resource that is withheld or failing.
    mirror_rule_review: float = 5 * 60  # For one that is mirrored.
    warning_sweep: float = 60  # Also between looks for problems and coming expiries.

    # How long a state must last to be a problem
    problem_blip: float = 30  # An image or a Secret that is not there, or a pod that is refused.
    problem_pending: float = 5 * 60  # A pod or a claim that waits.
    problem_stuck: float = 15 * 60  # A pod that is not ready, or a Helm operation.

    # How long every look must have shown a change for it to be an event
    unhealthy_after: float = 45
    recovered_after: float = 5 * 60

    # Webhooks
    webhooks_absent: float = 0.25  # How long a process assumes that an account still has none.
    webhook_timeout: float = 15
    webhook_first_retry: float = 5
    webhook_longest_retry: float = 5 * 60
    webhook_after_refusal: float = 1  # Before the next delivery, when one was refused.

    # Bindings
    bindings_review: float = 5 * 60  # Between looks for drift.
    bindings_removal: float = 5  # How long detaching waits for the cluster.
    policy_activation: float = 2  # An API server loads its admission policies every second.

    # Admission plugins
    admission_registration_poll: float = 30  # A forced deletion can be too quick to wake anything.
    admission_report_poll: float = 1
    admission_report_refresh: float = 60

    # Requests
    apply_timeout: float = 40  # Of one run of the transaction, which MongoDB would end after 60.
    catalogue_timeout: float = 25
    first_byte: float = 5  # Before a new connection counts as silent.
    login_lifetime: int = 600
    revocation_poll: float = 3
    socket_init_timeout: float = 10
    socket_stall_timeout: float = 10
    worker_tick: float = 1  # The unit in which a worker process's silence is counted.

    # The Kubernetes proxy
    proxy_recheck: float = 1.5  # Of an open request's rights. It may use a check of that age.
    proxy_unconfirmed: float = 15  # How long a request stays open while that check gets no answer.
    proxy_identity: float = 5  # How long a check of a cluster's identity holds.
    proxy_summary: float = 60  # Between the events that sum up a busy caller's writes.

    # MongoDB
    feed_retry: float = 1
    database_ping: float = 1
    database_ping_poll: float = 0.1
    database_outage: float = 5  # How long a ping may go unanswered.
    abandoned_transaction: float = 10  # How long one may be idle before it is aborted.
    slow_calls_wait: float = 1  # How long one run of a transaction waits for all its outside calls.
    slow_calls_total: float = 300

    # Other outside systems
    aws_call_timeout: float = 30
    aws_unlisted: float = 60  # How long a new resource is assumed to exist without being listed.
    gcp_token_timeout: float = 10
    oidc_timeout: float = 5
    chart_silence_timeout: float = 60
    chart_fetch_timeout: float = 300
    helm_start: float = 10  # The longest that a starting process holds back the next.
    helm_stop: float = 5


TIMING = Timing()
