"""Installing service templates as Helm releases, and telling members how to connect to them."""

from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager

from adapters.catalogue import Catalogue
from adapters.kubernetes import KubeClient, segment
from entities.access.rules import Action, Caller
from entities.base import Document, value_at
from entities.charts.spec import BUILTIN_CHARTS
from entities.clusters.cluster import CLUSTERS, is_online
from entities.errors import ApiError, BadInput, Conflict, Violation, violations_under
from entities.names import is_name
from entities.records.kind import NAME
from entities.releases.authority import has_rights_of, identity_of, may_read_values, runs_with_more
from entities.releases.release import (
    DEFAULT_NAMESPACE,
    RELEASES,
    HelmRelease,
    HelmReleaseIn,
    TemplateOrigin,
)
from entities.releases.spec import MAX_RELEASE_NAME_LENGTH
from entities.templates.field import near_matches
from entities.templates.inputs import ManagedServiceIn
from entities.templates.template import MsvcTemplateEntry, filled
from entities.templates.values import (
    carried_over,
    changed_values,
    current_values,
    install_values,
    outputs,
    overlaid,
)
from entities.validation import validated
from services.backend import Backend
from services.hosted_clusters.hosting import require_may_install
from services.records import records
from services.releases.access import open_to
from services.releases.changes import create_release, load_for_change, release_key, update_release
from services.releases.charts import Charts
from services.releases.secrets import secrets_of
from services.releases.value_reads import audit_value_reads

_KEPT_SECRET_SECONDS = 5


def list_templates(catalogue: Catalogue, caller: Caller) -> list[Document]:
    caller.require(Action.READ_CATALOGUES)
    return [category.document() for category in catalogue.categories]


def get_template(catalogue: Catalogue, caller: Caller, category: str, name: str) -> Document | None:
    caller.require(Action.READ_CATALOGUES)
    template = catalogue.template(category, name)
    return template.document() if template else None


async def install_service(
    backend: Backend, caller: Caller, cluster_name: str, wanted: ManagedServiceIn
) -> Document:
    name, namespace = wanted.metadata.name, wanted.metadata.namespace or DEFAULT_NAMESPACE
    caller.require(Action.CHANGE_RELEASE, cluster_name, namespace)
    await require_may_install(backend.store, caller, cluster_name)
    template = _installable(backend.charts.catalogue, wanted)
    violations = list(_name_violations(template, name, namespace))
    place = {"name": name, "namespace": namespace}
    kept = {} if violations else await _kept(backend, caller, cluster_name, template, place)
    try:
        values = install_values(template, wanted.fields, kept)
    except BadInput as error:
        violations += error.under("fields").violations
    if violations:
        raise BadInput(violations).under("service")
    origin = TemplateOrigin(category=wanted.category, name=template.name)
    with _paths_of_the_caller("service.template", "service"):
        release = _release_input(template, wanted, values)
        return await create_release(backend.charts, caller, cluster_name, release, template=origin)


async def update_service(
    backend: Backend,
    caller: Caller,
    cluster_name: str,
    name: str,
    fields: Document,
    expected_version: int | None,
) -> Document:
    key = release_key(cluster_name, name)
    release = await load_for_change(backend.store, caller, key, expected_version)
    spec = spec_with_answers(backend.charts, caller, release, fields)
    wanted = {"displayName": release.display_name, "metadata": {"name": name}, "spec": spec}
    with _paths_of_the_caller("fields", "fields"):
        checked = validated(HelmReleaseIn, wanted)
        return await update_release(
            backend.charts, caller, cluster_name, checked, release.record_version
        )


def spec_with_answers(
    charts: Charts, caller: Caller, release: HelmRelease, fields: Document
) -> Document:
    """What an update's `spec` needs to give a template's release these answers, if anything."""
    if (template := _followed(charts.catalogue, release)) is None:
        key = release_key(release.cluster_name, release.metadata.name)
        raise Conflict(
            f"The {RELEASES.describe(key)} does not follow a template of the catalogue. "
            "Change its values with infra_updateHelmRelease."
        )
    stored = secrets_of(charts.keys, release)
    if not has_rights_of(caller, release) and (stored.values_yaml or not release.is_rolled_out):
        raise runs_with_more(release, "has values that you may not read")
    with violations_under("fields"):
        change = changed_values(template, fields, current_values(stored))
    if not change:
        return {}
    after = overlaid(stored, change)
    return {"valuesYaml": after.values_yaml} if after.values_yaml else {"values": after.values}


async def service_outputs(
    backend: Backend, caller: Caller, document: Document
) -> list[Document] | None:
    if not (document.get("template") and await open_to(backend.store, caller, [document])):
        return None
    release = await backend.store.records(RELEASES, caller.scope).get({"_id": document["id"]})
    # Until the password has been deployed once, older data in the cluster may use another.
    if not (release and release.status.ledger.revision and may_read_values(caller, release)):
        return None
    if (template := _followed(backend.charts.catalogue, release)) is None:
        return None
    await audit_value_reads(backend.store, caller, [release.document()])
    values = current_values(secrets_of(backend.keys, release))
    if not release.is_rolled_out:
        values = carried_over(template, values, {})
    found = outputs(template, release.spec.release_name, release.namespace, values)
    return [output.document() for output in found]


def _followed(catalogue: Catalogue, release: HelmRelease) -> MsvcTemplateEntry | None:
    """The release's template, unless an update has given the release another chart."""
    template = catalogue.template_of(release)
    return template if template and template.chart.name == release.spec.chart_name else None


def _installable(catalogue: Catalogue, wanted: ManagedServiceIn) -> MsvcTemplateEntry:
    names = {each.category: [item.name for item in each.items] for each in catalogue.categories}
    if wanted.category not in names:
        advice = near_matches(wanted.category, names)
        raise BadInput.at("service.category", f"is not a category; {advice}")
    template = catalogue.template(wanted.category, wanted.template)
    if template is None:
        homes = [category for category, items in names.items() if wanted.template in items]
        advice = near_matches(wanted.template, names[wanted.category])
        advice = f"it is in the category {homes[0]}" if homes else advice
        raise BadInput.at("service.template", f"is not a template of this category; {advice}")
    if not template.active:
        raise BadInput.at("service.template", "is no longer offered; choose an active template")
    return template


def _name_violations(template: MsvcTemplateEntry, name: str, namespace: str) -> Iterator[Violation]:
    label = "must be lowercase letters, digits or inner hyphens, and at most {} of them"
    if is_name(name) and template.name_rule and not template.name_rule.allows(name):
        yield Violation("metadata.name", template.name_rule.message)
    elif not is_name(name) or len(name) > MAX_RELEASE_NAME_LENGTH:
        yield Violation("metadata.name", label.format(MAX_RELEASE_NAME_LENGTH))
    if not is_name(namespace):
        yield Violation("metadata.namespace", label.format(63))


async def _kept(
    backend: Backend,
    caller: Caller,
    cluster_name: str,
    template: MsvcTemplateEntry,
    place: dict[str, str],
) -> dict[str, str]:
    """By path, the credentials that an earlier release of this name left with its data.

    An install does not depend on the answer: if there is none, the chart refuses to open old data
    with a new password.
    """
    cluster = await records.load(backend.store, caller, CLUSTERS, {NAME: cluster_name})
    if template.kept_secret is None or not is_online(cluster.last_online_at):
        return {}
    name = segment(filled(template.kept_secret.name, place))
    url = f"/api/v1/namespaces/{place['namespace']}/secrets/{name}"

    async def read() -> Document:
        async with backend.connector.connect(cluster, _KEPT_SECRET_SECONDS) as kube:
            if identity_of(caller, cluster_name) is None:
                return await kube.get(url)
            access = backend.connector.access_as(caller, cluster)
            async with KubeClient(access, backend.connector.egress) as limited:
                return await limited.get(url)

    try:
        secret = await backend.store.slow_call((cluster.id, url), read)
        if value_at(secret, "metadata.annotations")["meta.helm.sh/release-name"] != place["name"]:
            return {}
        keys = template.kept_secret.keys
        return {path: b64decode(secret["data"][key]).decode() for key, path in keys.items()}
    except (ApiError, TimeoutError, KeyError, TypeError, ValueError):
        return {}


def _release_input(
    template: MsvcTemplateEntry, wanted: ManagedServiceIn, values: Document
) -> HelmReleaseIn:
    spec = {
        "chartRepoURL": template.chart.repository or BUILTIN_CHARTS,
        "chartName": template.chart.name,
        "chartVersion": template.chart.version,
        "plainHttp": template.chart.plain_http,
        "values": values,
        "wait": wanted.wait,
        "timeoutSeconds": wanted.timeout_seconds,
    }
    display_name = wanted.display_name or wanted.metadata.name
    metadata = wanted.metadata.document()
    return validated(
        HelmReleaseIn, {"displayName": display_name, "metadata": metadata, "spec": spec}
    )


@contextmanager
def _paths_of_the_caller(for_spec: str, prefix: str) -> Iterator[None]:
    """Maps violations to the caller's own paths: it never saw the generated release input."""

    def translated(violation: Violation) -> Violation:
        path = violation.path.removeprefix("release.")
        if path.startswith("spec"):
            return Violation(for_spec, f"makes a release whose {path} {violation.message}")
        return Violation(f"{prefix}.{path}", violation.message)

    try:
        yield
    except BadInput as error:
        raise BadInput(map(translated, error.violations)) from None
