"""Every way in which this version is meant to differ from what a release promised.

The compatibility tests hold these lists against CHANGELOG.md's entries under "Upgrading", and
against what they find: an entry too many fails them too. When `make baseline` advances the
release, empty all but `ANSWERS`.
"""

BEHAVIOUR = {
    "`infra_revokeToken` answers `NOT_FOUND`": "resolvers/access/test_tokens.py",
    "A new token expires no later": "resolvers/access/test_tokens.py",
    "A sign-in rule on `email`": "resolvers/access/test_sign_in_proofs.py",
    "A Google rule for a domain that all projects share": "app/settings/test_identity.py",
    "At a browser's sign-in, rules also see": "app/http/test_logins.py",
    "A first start prints the operator token only to a terminal": (
        "system/server/test_first_credentials.py"
    ),
    "A dry run that changes a repository password": "resolvers/manifests/test_password_guesses.py",
    "`adminKubeconfig` and `fleetgraph kubeconfig` give": "system/proxy/test_without_set_up.py",
    "Detaching a cluster that has releases or plugins": "app/cli/clusters/test_detaching.py",
    "The server adds a ClusterRoleBinding": "services/reconcilers/bindings/test_bindings.py",
    "Only an admin, or the subject who set it, lifts": "resolvers/clusters/test_protection.py",
    "A kubeconfig or a cloud key that does not work": (
        "services/clusters/test_credential_replacement.py"
    ),
    "`cluster attach` stops": "app/cli/clusters/test_attach.py",
    "Machines that hold a bound": "services/reconcilers/node_pools/test_volumes.py",
    "An instance with a cluster's tags": (
        "services/reconcilers/managed_clusters/test_after_a_restore.py"
    ),
    "Deleting a cluster with the other kind's mutation": (
        "resolvers/records/test_mistaken_deletions.py"
    ),
    "New k3s clusters have no Traefik": "services/reconcilers/managed_clusters/test_k3s_addons.py",
    "New clusters in a cloud, and those hosted as pods": "resolvers/test_managed_clusters.py",
    "Managed and hosted clusters without an expiry": "services/cluster_backups/test_life_cycle.py",
    "A kubeadm control plane is replaced, unasked": "entities/machines/test_outdated.py",
    "Values of mirrored objects that may hold a credential": (
        "services/reconcilers/mirror/test_values.py"
    ),
    "A filter's operand of the wrong type": "resolvers/records/test_filter_operands.py",
    "In `fleetgraph get`, STATUS is kubectl's": "app/cli/records/test_object_status.py",
    "Objects are `stale` while they are listed again": (
        "services/reconcilers/mirror/test_continuity.py"
    ),
    "A wait on a mirrored object": "resolvers/records/test_stale_waits.py",
    "A wait does not call a cluster, pool or release ready": (
        "services/reconcilers/clusters/test_last_contact.py"
    ),
    "`infra_fleetSummary` counts neither": "resolvers/events/test_summary.py",
    "Kubernetes' type `Node` is now": "resolvers/records/test_nodes.py",
    "An attached cluster that is read as a `Cluster`": "resolvers/records/test_nodes.py",
    "`infra_createToken` returns a `Token`": "resolvers/records/test_nodes.py",
    "The `id` of `RecordChange`": "resolvers/records/test_nodes.py",
    "An upgrade or a rollback stops at fields": "system/releases/test_same_as_helm.py",
    "`adopt: true` keeps the live version and values": "system/releases/test_same_as_helm.py",
    "A release that lacks an object": "services/reconcilers/releases/test_changes.py",
    "`infra_diffHelmRelease` compares": "services/reconcilers/releases/test_changes.py",
    "An upgrade creates a chart's new `crds/`": "services/reconcilers/releases/test_crds.py",
    "A rollback refuses a revision": "services/reconcilers/releases/test_changes.py",
    "A template's release waits for its pods": "services/reconcilers/releases/test_changes.py",
    "A dry run and `diff` fetch and render": "app/cli/releases/test_commands.py",
    "`fleetgraph apply` exits with 1": "app/cli/records/test_retry.py",
    "A token in the path of `chartRepoURL`": "resolvers/releases/test_chart_sources.py",
    "Charts are fetched through `HTTPS_PROXY`": "system/releases/test_same_as_helm.py",
    "A chart whose digest differs from its index": "adapters/charts/test_digests_and_indexes.py",
    'In a registry, `chartVersion: "2.5"`': "system/releases/test_same_as_helm.py",
    "A repository's login follows a redirect": "adapters/charts/test_connections.py",
    "`fleetgraph resume` asks": "services/installation/test_resuming.py",
    "A restored expiry deletes nothing": "services/installation/test_resuming.py",
    "A data directory that exists keeps its mode": "app/cli/installation/test_servers_files.py",
    "`FLEETGRAPH_MONGO_URL` is checked at the start": "adapters/mongo/connection/test_url.py",
    "Compose's MongoDB has no network": "system/server/test_compose.py",
    "YAML is read with libyaml": "entities/yaml/test_text.py",
}
"""The first words of each entry, and the file under `tests/` that holds the new behaviour."""

_NODE = "`Node` is now `KubernetesNode`"
_TOKEN = "Rename `IssuedToken`"
_RECORD_ID = "is a deprecated `String`"
SCHEMA: dict[str, str] = {
    "Node changed from an Object type to an Interface type.": _NODE,
    "Node was removed from union type AnyRecord.": _NODE,
    "Field Machine.node changed type from Node to KubernetesNode.": _NODE,
    "Field NodeEdge.node changed type from Node! to KubernetesNode!.": _NODE,
    "Field Pod.node changed type from Node to KubernetesNode.": _NODE,
    "Field Query.infra_getNode changed type from Node to KubernetesNode.": _NODE,
    "Field VolumeAttachment.node changed type from Node to KubernetesNode.": _NODE,
    "IssuedToken was removed.": _TOKEN,
    "Field Mutation.infra_createToken changed type from IssuedToken to Token.": _TOKEN,
    "Field ExpiringCluster.id changed type from ID! to String!.": _RECORD_ID,
    "Field RecordChange.id changed type from ID to String.": _RECORD_ID,
    "Field UnhealthyRecord.id changed type from ID! to String!.": _RECORD_ID,
}
"""From here on: a finding as its test reports it, and words from its entry."""
NAMES: dict[str, str] = {}
"""Of commands, flags and variables."""
ANSWERS: dict[str, dict[str, str]] = {"0.1.0": {}}
"""By released database: "NAME OF THE REQUEST: /path/in/the/answer"."""
