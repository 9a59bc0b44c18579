"""The descriptor of cluster plugins."""

from entities.plugins.installation import FAILED_PHASES, INSTALLATIONS, log_binding
from entities.plugins.plugin import PLUGINS, ClusterPluginIn, ClusterPluginSpec
from entities.records.descriptor import ManifestKind, PublicKind
from entities.records.readiness import by_checks
from entities.records.seals import SealedPlace

_REVERTS = {
    "spec.uninstall": None,
    "spec.backoffLimit": ClusterPluginSpec.model_fields["backoff_limit"].default,
    "spec.timeoutSeconds": ClusterPluginSpec.model_fields["timeout_seconds"].default,
}
PLUGIN_LOG = SealedPlace(INSTALLATIONS.collection, "sealedLog", log_binding)
CLUSTER_PLUGIN = PublicKind(
    PLUGINS,
    by_checks(lambda _, check: check.reason in [phase.name for phase in FAILED_PHASES]),
    ManifestKind(
        ClusterPluginIn,
        ("plugin",),
        reverts=_REVERTS,
        replaced=("spec.install", "spec.uninstall", "spec.targets"),
    ),
    secret_paths=("spec.*.env.*.value",),
    sealed_places=(PLUGIN_LOG,),
)
