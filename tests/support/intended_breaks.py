"""Every way in which this version is meant to differ from what a release promised.

The compatibility tests hold these lists against CHANGELOG.md's entries under "Upgrading", and
against what they find: an entry too many fails them too. When `make baseline` advances the
release, empty all but `ANSWERS`.
"""

BEHAVIOUR = {
    "`infra_revokeToken` answers `NOT_FOUND`": "resolvers/test_tokens.py",
    "A new token expires no later": "resolvers/test_tokens.py",
    "A sign-in rule on `email`": "resolvers/test_sign_in_proofs.py",
    "A Google rule for a domain that all projects share": "app/test_identity_settings.py",
    "At a browser's sign-in, rules also see": "app/site/test_logins.py",
    "A first start prints the operator token only to a terminal": "app/test_first_credentials.py",
    "A dry run that changes a repository password": "resolvers/test_password_guesses.py",
    "Detaching a cluster that has releases or plugins": "app/cli/client/test_detaching.py",
    "Only an admin, or the subject who set it, lifts": "resolvers/test_cluster_protection.py",
    "A kubeconfig or a cloud key that does not work": "services/test_credential_replacement.py",
    "`cluster attach` stops": "app/cli/test_cluster_attach.py",
    "Machines that hold a bound": "services/reconcilers/test_pool_volumes.py",
    "An instance with a cluster's tags": "services/reconcilers/test_after_a_restore.py",
    "Deleting a cluster with the other kind's mutation": "resolvers/test_mistaken_deletions.py",
    "New k3s clusters have no Traefik": "services/reconcilers/test_k3s_addons.py",
    "Values of mirrored objects that may hold a credential": "services/test_mirrored_values.py",
    "A filter's operand of the wrong type": "resolvers/test_filter_operands.py",
    "In `fleetgraph get`, STATUS is kubectl's": "app/cli/client/test_object_status.py",
    "Objects are `stale` while they are listed again": "services/test_mirror_continuity.py",
    "A wait on a mirrored object": "resolvers/test_stale_waits.py",
    "A wait does not call a cluster, pool or release ready": "services/test_last_contact.py",
    "`infra_fleetSummary` counts neither": "resolvers/test_summary.py",
    "An upgrade or a rollback stops at fields": "test_same_as_helm.py",
    "`adopt: true` keeps the live version and values": "test_same_as_helm.py",
    "A release that lacks an object": "services/reconcilers/test_release_changes.py",
    "`infra_diffHelmRelease` compares": "services/reconcilers/test_release_changes.py",
    "An upgrade creates a chart's new `crds/`": "services/reconcilers/test_release_crds.py",
    "A rollback refuses a revision": "services/reconcilers/test_release_changes.py",
    "A template's release waits for its pods": "services/reconcilers/test_release_changes.py",
    "A dry run and `diff` fetch and render": "app/cli/client/test_releases.py",
    "`fleetgraph apply` exits with 1": "app/cli/client/test_retry.py",
    "A token in the path of `chartRepoURL`": "resolvers/test_chart_sources.py",
    "Charts are fetched through `HTTPS_PROXY`": "test_same_as_helm.py",
    "A chart whose digest differs from its index": "adapters/charts/test_digests_and_indexes.py",
    'In a registry, `chartVersion: "2.5"`': "test_same_as_helm.py",
    "A repository's login follows a redirect": "adapters/charts/test_connections.py",
    "`fleetgraph resume` asks": "services/test_resuming.py",
    "A restored expiry deletes nothing": "services/test_resuming.py",
    "A data directory that exists keeps its mode": "app/cli/test_servers_files.py",
    "`FLEETGRAPH_MONGO_URL` is checked at the start": "adapters/mongo/test_url.py",
    "Compose's MongoDB has no network": "app/test_compose.py",
}
"""The first words of each entry, and the file under `tests/` that holds the new behaviour."""

SCHEMA: dict[str, str] = {}
"""From here on: a finding as its test reports it, and words from its entry."""
NAMES: dict[str, str] = {}
"""Of commands, flags and variables."""
ANSWERS: dict[str, dict[str, str]] = {"0.1.0": {}}
"""By released database: "NAME OF THE REQUEST: /path/in/the/answer"."""
