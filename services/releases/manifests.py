"""What generic services need of releases: applying their manifests, and opening their secrets."""

from collections.abc import Collection, Sequence
from copy import deepcopy

from entities.access.rules import Caller
from entities.base import Document
from entities.charts.change import whole_url
from entities.errors import BadInput
from entities.events.event import FieldChange
from entities.events.field_changes import field_changes
from entities.registry import RecordKind
from entities.releases.change import differ
from entities.releases.release import RELEASES, HelmRelease, HelmReleaseIn, TemplateOrigin
from entities.templates.inputs import ManagedServiceIn
from entities.validation import validated
from services.backend import Backend
from services.records.kinds import KindService, Write
from services.releases import changes as releases
from services.releases.password_guesses import count_guess
from services.releases.previews import preview_releases
from services.releases.secrets import reveal, secrets_of
from services.templates import installing


async def _create(it: Write) -> None:
    is_service = isinstance(it.wanted, ManagedServiceIn)
    create = installing.install_service if is_service else releases.create_release
    await create(it.backend, it.caller, it.step.cluster_name, it.wanted)


async def _update(it: Write, before: HelmRelease) -> None:
    wanted = it.wanted
    if isinstance(wanted, ManagedServiceIn):
        wanted = _as_release(it.backend, before, wanted)
    elif it.is_dry_run:
        await count_guess(it.backend, it.caller, before, wanted)
    after, secrets = releases.proposed(it.backend, before, wanted)
    # An update with nothing new would still retry a release that has failed.
    if after.document() != before.document() or differ(secrets_of(it.backend, before), secrets):
        await releases.update_release(it.backend, it.caller, before.cluster_name, wanted)


def _as_release(backend: Backend, before: HelmRelease, wanted: ManagedServiceIn) -> HelmReleaseIn:
    if before.template != TemplateOrigin(category=wanted.category, name=wanted.template):
        raise BadInput.at("template", "is not what this release was made from; use another name")
    update = wanted.model_dump(include={"display_name", "metadata"})
    update["spec"] = wanted.model_dump(include={"wait", "timeout_seconds"})
    update["spec"] |= installing.spec_with_answers(backend, before, wanted.fields)
    return validated(HelmReleaseIn, update)


def _changes(it: Write, before: HelmRelease | None, after: HelmRelease) -> list[FieldChange]:
    old = _opened(it.backend, before) if before else None
    changes = field_changes(RELEASES, old, _opened(it.backend, after))
    if before and before.spec.chart_repo_url == after.spec.chart_repo_url:
        urls = {whole_url(each.spec, secrets_of(it.backend, each)) for each in (before, after)}
        if len(urls) > 1:
            changes.append(FieldChange(path="spec.chartRepoURL", redacted=True))
    return changes


def _opened(backend: Backend, release: HelmRelease) -> Document:
    """With the secrets at their own paths, in place of the sealed part."""
    document, secrets = release.document(), secrets_of(backend, release)
    spec = document["spec"] | secrets.document()["scripts"]
    spec |= {"values": secrets.values, "valuesYaml": secrets.values_yaml or None}
    spec["repoKeyPem"] = secrets.repo_key_pem or None
    if login := spec.get("repoCredentials"):
        login["password"] = secrets.repo_password
    return document | {"spec": spec, "sealed": None}


async def _revealed(
    backend: Backend, caller: Caller, stored: Sequence[Document], selected: Collection[str]
) -> Sequence[Document]:
    copies = [deepcopy(each) for each in stored]
    await reveal(backend, caller, copies, selected)
    return copies


SERVICE = KindService(
    RecordKind.HELM_RELEASE,
    _create,
    _update,
    changes=_changes,
    preview=preview_releases,
    reveal=_revealed,
    manifest_reveals={"values"},
)
