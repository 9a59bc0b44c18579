"""A dry run's releases: fetched, rendered and compared with their clusters.

This runs outside the dry run's transaction, so it sees the clusters and secrets that are stored.
"""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from adapters.helm import HelmError
from entities.access.rules import Caller
from entities.base import Document
from entities.charts.chart import ChartError
from entities.clusters.cluster import CLUSTERS
from entities.errors import ApiError, BadInput, Conflict, Unavailable
from entities.events.event import FieldChange
from entities.manifests.apply import ReleasePreview
from entities.manifests.plan import Identity, Step
from entities.records.kind import NAME
from entities.registry import RecordKind
from entities.releases.authority import has_rights_of, may_read_values
from entities.releases.history import for_helm
from entities.releases.release import HelmRelease
from entities.releases.spec import ReleaseSecrets
from entities.releases.value_changes import value_changes
from entities.releases.values import values_file
from entities.templates.values import current_values
from services.backend import Backend
from services.records.kinds import Refusal, Written
from services.releases.revisions import live_diff
from services.releases.secrets import secrets_of
from services.releases.uploads import archive_in
from services.releases.value_reads import audit_value_reads

MAX_SECONDS = 90
"""For all of them. The command line gives a request two minutes."""
AT_ONCE = 8
_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class _Proposed:
    step: Step
    before: HelmRelease | None
    after: HelmRelease


async def preview_releases(
    backend: Backend, caller: Caller, written: Sequence[Written], changed: Collection[Identity]
) -> dict[Identity, Document | Refusal]:
    """`changed` are all the records that the dry run creates or changes."""
    previews, releases = _Previews(backend, caller, changed), [_Proposed(*each) for each in written]
    found = await asyncio.gather(*map(previews.of, releases))
    read = [
        each.before.document()
        for each, result in zip(releases, found, strict=True)
        if each.before and _may_quote_values(result)
    ]
    await audit_value_reads(backend.store, caller, read)
    return {
        each.step.identity: result if isinstance(result, Refusal) else {"release": result}
        for each, result in zip(releases, found, strict=True)
    }


def _may_quote_values(result: ReleasePreview | Refusal) -> bool:
    return isinstance(result, Refusal) or bool(
        result.values or (result.diff and result.diff.changes)
    )


class _Previews:
    def __init__(self, backend: Backend, caller: Caller, changed: Collection[Identity]) -> None:
        self._backend, self._caller, self._changed = backend, caller, changed
        self._limit = asyncio.Semaphore(AT_ONCE)
        self._deadline = asyncio.get_running_loop().time() + MAX_SECONDS
        self._outages: dict[str, str | None] = {}
        self._probing: dict[str, asyncio.Lock] = {}

    async def of(self, release: _Proposed) -> ReleasePreview | Refusal:
        preview = ReleasePreview(values=await asyncio.to_thread(self._changed_values, release))
        try:
            async with asyncio.timeout_at(self._deadline):
                outage = await self._outage(release.after.cluster_name)
                async with self._limit:
                    return await self._check(release, preview, outage) or preview
        except TimeoutError:
            preview.not_checked = (
                f"Nothing was checked within {MAX_SECONDS} s. Send fewer releases at once."
            )
            return preview

    def _changed_values(self, release: _Proposed) -> list[FieldChange]:
        old, new = (
            current_values(secrets_of(self._backend.keys, each))
            if each and may_read_values(self._caller, each)
            else {}
            for each in (release.before, release.after)
        )
        return value_changes(old, new)

    def _secrets(self, release: _Proposed) -> ReleaseSecrets:
        secrets = secrets_of(self._backend.keys, release.after)
        secrets.archive = archive_in(release.step.wanted)
        return secrets

    async def _outage(self, name: str) -> str | None:
        """Asked once for each cluster, so that a dead one costs one timeout."""
        async with self._probing.setdefault(name, asyncio.Lock()):
            if name not in self._outages:
                self._outages[name] = await self._probe(name)
            return self._outages[name]

    async def _probe(self, name: str) -> str | None:
        clusters = self._backend.store.records(CLUSTERS, self._caller.scope)
        if (cluster := await clusters.get({NAME: name})) is None:
            return f"Cluster {name!r} does not exist yet."
        try:
            async with self._backend.connector.connect(cluster, _CONNECT_SECONDS) as it:
                await it.get("/version")
        except TimeoutError:
            return f"Cluster {name!r} did not answer in time."
        except ApiError as error:
            return str(error) if cluster.last_online_at else f"Cluster {name!r} is not up yet."
        return None

    async def _check(
        self, release: _Proposed, preview: ReleasePreview, outage: str | None
    ) -> Refusal | None:
        if not has_rights_of(self._caller, release.after):
            preview.not_checked = "The release runs with more rights than you have."
            return None
        secret = release.after.spec.provider_secret_name
        if (RecordKind.CLOUD_PROVIDER_SECRET, None, secret) in self._changed:
            preview.not_checked = (
                f"The chart was not fetched: the provider secret {secret!r} is not applied yet."
            )
            return None
        if outage is None:
            try:
                return await self._check_in_cluster(release, preview)
            except (HelmError, Unavailable) as error:
                outage = f"{str(error).rstrip('.')}."
        return await self._check_alone(release, preview, outage)

    async def _check_in_cluster(
        self, release: _Proposed, preview: ReleasePreview
    ) -> Refusal | None:
        before, after = release.before, release.after
        secrets = self._secrets(release)
        try:
            diff = await live_diff(
                self._backend, self._caller, before, after, secrets, hides_credentials=True
            )
        except ChartError as error:
            return Refusal(str(error), BadInput.code if error.permanent else Unavailable.code)
        except Conflict as error:
            return Refusal(str(error), error.code)
        except HelmError as error:
            if not error.permanent or (error.lacks_a_kind and self._may_get_kinds(release)):
                raise
            return Refusal(str(error))
        if diff.is_blocked and diff.refusals:
            return Refusal(" ".join(f"{each.rstrip('.')}." for each in diff.refusals))
        if diff.is_blocked:
            fields = "; ".join(map(str, diff.conflicts))
            return Refusal(
                f"would overwrite what others have set ({fields}); give the chart those values, "
                "or set forceConflicts: true",
                Conflict.code,
            )
        preview.diff = diff
        return None

    def _may_get_kinds(self, release: _Proposed) -> bool:
        """Whether another of the manifests could bring CRDs into its cluster."""
        neighbour = (RecordKind.HELM_RELEASE, release.after.cluster_name)
        return any(
            each[0] is RecordKind.CLUSTER_PLUGIN or each[:2] == neighbour
            for each in self._changed
            if each != release.step.identity
        )

    async def _check_alone(
        self, release: _Proposed, preview: ReleasePreview, outage: str
    ) -> Refusal | None:
        after = release.after
        if release.step.identity not in self._changed:
            preview.not_checked = f"The release was not checked for drift. {outage}"
            return None
        secrets = self._secrets(release)
        try:
            chart = await self._backend.charts.fetch(after, secrets)
            secrets = for_helm(secrets)
            values = values_file(secrets.values, secrets.values_yaml)
            # Only the cluster has the live values of an adoption, and those of `valuesFrom`.
            is_adoption = after.spec.adopt and not (secrets.values or secrets.values_yaml)
            if is_adoption or after.spec.values_from:
                done = "The chart was fetched, but not rendered."
            else:
                await self._backend.charts.helm.render_offline(
                    chart, values, after.namespace, after.spec.release_name
                )
                done = "The chart renders, but was not compared with the cluster."
        except (ChartError, HelmError) as error:
            if error.permanent:
                return Refusal(str(error))
            # The repository may be one that runs in this very cluster.
            verb = "fetched" if isinstance(error, ChartError) else "rendered without its cluster"
            done = f"The chart could not be {verb}: {str(error).rstrip('.')}."
        preview.not_checked = f"{done} {outage}"
        return None
