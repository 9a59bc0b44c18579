"""Records with their secrets opened, for manifests and for telling which secret has changed."""

from collections.abc import Sequence

from entities.access.rules import Caller
from entities.base import Document
from entities.charts.change import whole_url
from entities.events.event import FieldChange
from entities.events.field_changes import field_changes
from entities.plugins.plugin import ClusterPlugin
from entities.records.public_kinds import RecordKind
from entities.records.record import Record
from entities.releases.release import HelmRelease
from services.backend import Backend
from services.plugins.reading import plugin_for
from services.releases.secrets import reveal, secrets_of


async def with_secrets(
    backend: Backend, caller: Caller, releases: Sequence[Document]
) -> list[Document]:
    """Copies, with the values and scripts that the caller may see."""
    copies = [each | {"spec": dict(each["spec"])} for each in releases]
    await reveal(backend, caller, copies, {"values"})
    return copies


def differences(
    backend: Backend, caller: Caller, kind: RecordKind, before: Record | None, after: Record
) -> list[FieldChange]:
    old = _opened(backend, caller, before) if before else None
    changes = field_changes(kind.stored, old, _opened(backend, caller, after))
    if isinstance(before, HelmRelease) and isinstance(after, HelmRelease):
        urls = {whole_url(each.spec, secrets_of(backend, each)) for each in (before, after)}
        if len(urls) > 1 and before.spec.chart_repo_url == after.spec.chart_repo_url:
            changes.append(FieldChange(path="spec.chartRepoURL", redacted=True))
    return changes


def _opened(backend: Backend, caller: Caller, record: Record) -> Document:
    """With the secrets at their own paths where that is possible, in place of the sealed part."""
    document = record.document()
    if isinstance(record, ClusterPlugin):
        return plugin_for(backend.keys, caller, record) | {"sealed": None}
    if isinstance(record, HelmRelease):
        secrets = secrets_of(backend, record)
        spec = document["spec"] | secrets.document()["scripts"]
        spec |= {"values": secrets.values, "valuesYaml": secrets.values_yaml or None}
        spec["repoKeyPem"] = secrets.repo_key_pem or None
        if login := spec.get("repoCredentials"):
            login["password"] = secrets.repo_password
        return document | {"spec": spec, "sealed": None}
    return document
