"""A dry run's fleet releases: what each cluster would get, previewed as that of a release is."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from entities.access.rules import Caller
from entities.base import Document
from entities.charts.chart import ChartError
from entities.errors import BadInput, Unavailable
from entities.fleet_releases.fleet_release import FleetRelease
from entities.fleet_releases.owned import Obstacle, WantedReleases
from entities.manifests.apply import ClusterChange, ClusterGroupPreview, ReleasePreview
from entities.manifests.plan import Identity, Step
from entities.names import some_of
from entities.records.kind import NAME
from entities.registry import RecordKind
from entities.releases.release import RELEASES, HelmRelease
from entities.releases.spec import ReleaseSecrets
from entities.rollouts.enrolling import Candidate, enrol
from entities.rollouts.progress import RolloutCluster, State
from services.backend import Backend
from services.fleet_releases import secrets as of_fleets
from services.fleet_releases.targets import candidates
from services.records.kinds import Refusal, Written
from services.releases.previews import preview_releases
from services.releases.secrets import secrets_of
from services.releases.uploads import archive_in

_NAMED = 5
_UNTOUCHED = {
    State.UNSTAGED: ClusterChange.UNSTAGED,
    State.REMOVAL_HELD: ClusterChange.HELD,
    State.REMOVING: ClusterChange.UNINSTALL,
}


async def preview_fleet_releases(
    backend: Backend, caller: Caller, written: Sequence[Written], changed: Collection[Identity]
) -> dict[Identity, Document | Refusal]:
    """An unchanged one is left out: its releases report their own drift."""
    wanted = [(step, after) for step, _, after in written if step.identity in changed]
    previews = (_Preview(backend, caller, *each, changed).run() for each in wanted)
    found = await asyncio.gather(*previews)
    return {step.identity: it for (step, _), it in zip(wanted, found, strict=True)}


@dataclass
class _ClusterStep(Step):
    """Stands for the manifest of one cluster's release."""

    cluster: str = ""

    @property
    def identity(self) -> Identity:
        return RecordKind.HELM_RELEASE, self.cluster, self.name


class _Preview:
    def __init__(
        self,
        backend: Backend,
        caller: Caller,
        step: Step,
        fleet: FleetRelease,
        changed: Collection[Identity],
    ) -> None:
        self._backend, self._caller, self._step, self._changed = backend, caller, step, changed
        self._fleet = fleet.model_copy(deep=True)
        self._secrets = of_fleets.secrets_of(backend.keys, fleet)
        self._secrets.archive = archive_in(step.wanted)
        self._wanted = WantedReleases(self._fleet, self._secrets)

    async def run(self) -> Document | Refusal:
        fleet, store = self._fleet, self._backend.store
        if refusal := await self._resolve():
            return refusal
        found = {each.id: each for each in await candidates(store, fleet, self._wanted.values)}
        enrol(fleet.status.rollout, fleet.spec.policy, found.values())
        namesakes = store.records(RELEASES, self._caller.scope)
        stored = {it.cluster_id: it for it in await namesakes.all({NAME: fleet.metadata.name})}
        clusters = fleet.status.rollout.clusters
        results = await self._of_releases(
            [(found[it.cluster_id], stored.get(it.cluster_id)) for it in clusters if _is_due(it)]
        )
        if refused := {name: it for name, it in results.items() if isinstance(it, Refusal)}:
            first = next(iter(refused.values()))
            alike = some_of([name for name, it in refused.items() if it == first], _NAMED)
            return replace(first, message=f"in {alike}: {first.message}")
        groups: dict[str, ClusterGroupPreview] = {}
        for each in clusters:
            preview = results.get(each.cluster_name)
            assert not isinstance(preview, Refusal)
            change = _change(each, each.cluster_id in stored, preview)
            group = ClusterGroupPreview(
                cluster_names=[], stage=each.stage, change=change, release=preview
            )
            groups.setdefault(group.model_dump_json(), group).cluster_names.append(
                each.cluster_name
            )
        return {"clusters": list(groups.values())}

    async def _resolve(self) -> Refusal | None:
        fleet, status = self._fleet, self._fleet.status
        secret = RecordKind.CLOUD_PROVIDER_SECRET, None, fleet.spec.provider_secret_name
        if status.chart_digest is None and secret not in self._changed:
            try:
                chart = await self._backend.charts.fetch(fleet.as_release(), self._secrets)
            except ChartError as error:
                return Refusal(str(error), BadInput.code if error.permanent else Unavailable.code)
            status.resolved_version, status.chart_digest = chart.version, chart.digest
        return None

    async def _of_releases(
        self, clusters: list[tuple[Candidate, HelmRelease | None]]
    ) -> dict[str, ReleasePreview | Refusal]:
        keys, written = self._backend.keys, []
        results: dict[str, ReleasePreview | Refusal] = {}
        for it, before in clusters:
            stored = secrets_of(keys, before) if before else ReleaseSecrets()
            try:
                after, secrets = self._wanted.in_cluster(it.name, it.id, it.labels, before, stored)
            except Obstacle as error:
                results[it.name] = Refusal(str(error))
            else:
                after.sealed = keys.seal(after, secrets)
                written.append((_ClusterStep(**vars(self._step), cluster=it.name), before, after))
        changed = {*self._changed, *(step.identity for step, _, _ in written)}
        found = await preview_releases(self._backend, self._caller, written, changed)
        for step, _, _ in written:
            result = found[step.identity]
            results[step.cluster] = result if isinstance(result, Refusal) else result["release"]
        return results


def _is_due(cluster: RolloutCluster) -> bool:
    return cluster.state in (State.PENDING, State.OFFLINE)


def _change(cluster: RolloutCluster, has_it: bool, preview: ReleasePreview | None) -> ClusterChange:
    if preview is None:
        return _UNTOUCHED.get(cluster.state, ClusterChange.NONE)
    return ClusterChange.UPDATE if has_it else ClusterChange.INSTALL
