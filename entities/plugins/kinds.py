"""The descriptor of cluster plugins."""

from entities.plugins.installation import FAILED_PHASES, INSTALLATIONS, log_binding
from entities.plugins.plugin import PLUGINS, ClusterPluginIn
from entities.records.descriptor import ManifestKind, PublicKind
from entities.records.readiness import by_checks
from entities.records.seals import SealedPlace

PLUGIN_LOG = SealedPlace(INSTALLATIONS.collection, "sealedLog", log_binding)
CLUSTER_PLUGIN = PublicKind(
    PLUGINS,
    by_checks(lambda _, check: check.reason in [phase.name for phase in FAILED_PHASES]),
    ManifestKind(ClusterPluginIn, ("plugin",)),
    secret_paths=("spec.*.env.*.value",),
    sealed_places=(PLUGIN_LOG,),
)
