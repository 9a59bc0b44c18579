"""Taking over a Helm release that somebody else installed, or printing its manifest."""

from dataclasses import dataclass

from app.cli.client.api import ApiClient, Json
from app.cli.client.formats import as_json, as_yaml
from app.cli.client.terminal import emit, note, one_line, say
from app.cli.options import Format
from app.cli.records.targets import Target
from app.cli.records.waiting import Deadline, wait_for
from entities.errors import Conflict, NotFound

_NAMESPACE = """query ($cluster: String!, $name: String!) {
  infra_getInstalledRelease(clusterName: $cluster, name: $name) { metadata { namespace } }
}"""
_DRAFT = """query (
  $cluster: String!, $namespace: String!, $release: String!, $repo: String!, $name: String,
  $withValues: Boolean
) {
  infra_draftHelmAdoption(
    clusterName: $cluster, namespace: $namespace, releaseName: $release, chartRepoURL: $repo,
    name: $name, withValues: $withValues
  ) { manifest revision obstacle warnings }
}"""
_CREATE = """mutation ($cluster: String!, $release: HelmReleaseIn!) {
  infra_createHelmRelease(clusterName: $cluster, release: $release) { id }
}"""


@dataclass(frozen=True)
class Adoption:
    release: Target
    namespace: str | None
    repository: str
    record_name: str | None


def print_manifest(api: ApiClient, it: Adoption, output: Format, *, with_values: bool) -> None:
    draft = _draft(api, it, with_values=with_values)
    manifest = draft["manifest"]
    emit(as_json(manifest) if output is Format.JSON else as_yaml([manifest]))
    if draft["obstacle"]:
        note(f"Warning: applying this deploys a new revision. {draft['obstacle']}")
    if "values" in manifest["spec"]:
        note("Warning: the values are in clear. Keep any password among them out of git.")
    elif not with_values:
        note("The manifest has no values, so it keeps the live ones. --with-values prints them.")


def take_over(api: ApiClient, it: Adoption, wait: int | None) -> None:
    draft = _draft(api, it, with_values=False)
    if draft["obstacle"]:
        raise Conflict(
            f"{it.release} cannot be adopted unchanged. {draft['obstacle']} To deploy it anew, "
            "print its manifest with `-o yaml --with-values`, review that and apply it."
        )
    metadata, spec = draft["manifest"]["metadata"], draft["manifest"]["spec"]
    # A version would undo an upgrade that somebody makes before the adoption has run.
    del spec["chartVersion"]
    api.call(_CREATE, cluster=it.release.cluster, release={"metadata": metadata, "spec": spec})
    record = Target(it.release.kind, metadata["name"], it.release.cluster)
    say(f"{record} adopting revision {draft['revision']}")
    if wait is not None:
        wait_for(api, [record], "READY", Deadline(wait), quiet=False)


def _draft(api: ApiClient, it: Adoption, *, with_values: bool) -> Json:
    cluster, name, namespace = it.release.cluster, it.release.name, it.namespace
    if namespace is None:
        try:
            namespace = api.one(_NAMESPACE, cluster=cluster, name=name)["metadata"]["namespace"]
        except NotFound as error:
            raise NotFound(f"{error} With --namespace, the cluster itself is asked.") from None
    draft: Json = api.one(
        _DRAFT,
        cluster=cluster,
        namespace=namespace,
        release=name,
        repo=it.repository,
        name=it.record_name,
        withValues=with_values,
    )
    for warning in draft["warnings"]:
        note(one_line(f"Warning: {warning}"))
    return draft
