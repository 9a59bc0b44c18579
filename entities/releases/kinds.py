"""The descriptor of Helm releases."""

from typing import Any

from entities.base import Document, value_at
from entities.charts.plain_manifests import MANIFESTS_CHART, MANIFESTS_URL, MANIFESTS_VERSION
from entities.clouds.provider_secret import PROVIDER_SECRETS
from entities.clusters.cluster import CLUSTERS
from entities.records.descriptor import ManifestKind, PublicKind, ResType
from entities.records.readiness import WaitCheck, by_checks
from entities.records.seals import SealedPlace, part_binding
from entities.releases.change import for_another_namespace
from entities.releases.identity import ReleaseRunAs
from entities.releases.release import DEFAULT_NAMESPACE, RELEASES, HelmReleaseIn
from entities.releases.spec import MAX_RELEASE_NAME_LENGTH, HelmChartSpec, Hook
from entities.templates.inputs import ManagedServiceIn
from entities.yaml.located import text_at

RELEASE_REPORT = SealedPlace(RELEASES.collection, "status.report", part_binding("report"))
_SECRETS = ("values", "valuesYaml", "manifests", "repoCredentials.password", "repoKeyPem", *Hook)
_CHART = ("chartRepoURL", "chartName", "chartVersion")
_DEFAULTS = HelmChartSpec(chart_repo_url="", chart_name="", release_name="").model_dump(mode="json")
_SETTINGS = (
    *("values", "wait", "timeoutSeconds", "rollbackOnFailure", "adopt", "forceConflicts"),
    *("applyMethod", "crds", "driftIgnore", "correctDrift", "driftIntervalSeconds"),
    *("plainHttp", "passCredentials", "insecureSkipTLSVerify", "skipSchemaValidation"),
    *("dependsOn", "valuesFrom"),
)
_JOB_VARS = {"affinity": {}, "backOffLimit": 0, "nodeSelector": {}, "tolerations": []}
SPEC_REVERTS = {
    **{f"spec.{key}": _DEFAULTS[key] for key in _SETTINGS},
    **{f"spec.{key}": "" for key in ("valuesYaml", *Hook)},
    **{f"spec.jobVars.{key}": empty for key, empty in _JOB_VARS.items()},
    **{f"spec.jobVars.{key}": "" for key in ("image", "serviceAccountName")},
}
"""Not the chart, its version and digest, nor the repository's logins and certificates."""
SPEC_STORED_AT = {
    "spec.valuesFiles": "spec.valuesYaml",
    "spec.manifestFiles": "spec.manifests",
    **{f"spec.localChart.{key}": "spec.chartRepoURL" for key in ("name", "archive")},
}


def _is_final(release: Document, check: WaitCheck) -> bool:
    is_abandoned = value_at(release, "status.ledger.abandoned") == release["rollout"]["number"]
    return is_abandoned or check.reason in ("NOT_OWNED", "DRIFT")


def _repeat_hint(name: str, *manifests: Any) -> str | None:
    first, second = (text_at(it, "metadata.namespace") or DEFAULT_NAMESPACE for it in manifests)
    return None if first == second else for_another_namespace(name, second)


def without_chart_of_manifests(manifest: Document) -> Document:
    if (spec := manifest["spec"]).get("manifests"):
        return manifest | {"spec": {key: spec[key] for key in spec if key not in _CHART}}
    return manifest


def is_chart_of_manifests(path: str, given: Any, stored: Any) -> bool:
    """An input with `manifests` has these fields filled in, and an export leaves them out."""
    own = zip(_CHART, (MANIFESTS_URL, MANIFESTS_CHART, MANIFESTS_VERSION), strict=True)
    return stored is None and (path.removeprefix("spec."), given) in own


def _export(manifest: Document, release: Document) -> Document:
    """So that a copy which an admin applies elsewhere does not get the admin's rights."""
    manifest = without_chart_of_manifests(manifest)
    return manifest | ({"runAs": ReleaseRunAs.NAMESPACE.value} if release.get("runsAs") else {})


HELM_RELEASE = PublicKind(
    RELEASES,
    by_checks(_is_final),
    ManifestKind(
        HelmReleaseIn,
        ("release", "service"),
        needs={"clusterName": CLUSTERS, "spec.providerSecretName": PROVIDER_SECRETS},
        follows="spec.dependsOn",
        other_inputs={"template": ManagedServiceIn},
        export=_export,
        repeat_hint=_repeat_hint,
        stored_at=SPEC_STORED_AT,
        means_stored=is_chart_of_manifests,
        # A template's `fields` hold its storage, version and passwords.
        reverts=SPEC_REVERTS | {"timeoutSeconds": _DEFAULTS["timeoutSeconds"]},
    ),
    needs_cluster=True,
    is_federated=True,
    secret_paths=tuple(f"spec.{key}" for key in _SECRETS),
    sealed_places=(RELEASE_REPORT,),
    res_types=(ResType.HELM_RELEASE, ResType.CLUSTER_MANAGED_SERVICE),
    max_name_length=MAX_RELEASE_NAME_LENGTH,
)
