"""Carries out what a rollout has decided for one cluster, by writing that cluster's release.

The release keeps the name of its last attempt, so none is carried out twice.
"""

import asyncio
from collections.abc import Awaitable, Callable

from adapters.mongo.store import Store
from entities.access.accounts import Role
from entities.access.rules import Caller
from entities.clusters.cluster import CLUSTERS
from entities.errors import ApiError, Unavailable
from entities.fleet_releases.fleet_release import FleetRelease
from entities.fleet_releases.owned import Obstacle, WantedReleases
from entities.records.record import SYSTEM
from entities.releases.release import RELEASES, HelmRelease
from entities.releases.spec import ReleaseSecrets
from entities.rollouts.observing import Health, Sighting
from entities.rollouts.progress import RolloutCluster
from services.backend import Backend
from services.fleet_releases.changes import uninstall_anew
from services.reconcilers.runtime.job import Job
from services.records import records
from services.releases.changes import complete_change, release_key
from services.releases.dependencies import refuse_cycle
from services.releases.revisions import Edit, plan_rollback
from services.releases.secrets import secrets_of

_PLANNING_SECONDS = 20
_BUSY = Sighting(Health.BUSY)


class Attempts:
    def __init__(self, backend: Backend, job: Job[FleetRelease], wanted: WantedReleases) -> None:
        self._backend, self._job, self._fleet, self._wanted = backend, job, job.record, wanted
        self._caller = Caller(SYSTEM, job.record.account_name, Role.MEMBER, job.record.is_operators)
        # Each write also touches the fleet release, so two at once would only conflict.
        self._writing = asyncio.Lock()

    def is_carried_out(self, cluster: RolloutCluster, release: HelmRelease | None) -> bool:
        owner = release.fleet_release if release else None
        return bool(owner and (owner.owner_id, owner.attempt) == (self._fleet.id, cluster.attempt))

    async def deploy(self, cluster: RolloutCluster) -> Sighting:
        keys, name = self._backend.keys, cluster.cluster_name

        async def write(tx: Store) -> None:
            # The lock makes a concurrent detach or change of labels conflict with this.
            clusters = tx.records(CLUSTERS, self._caller.scope)
            live = {"_id": cluster.cluster_id, "markedForDeletion": False}
            if not (await clusters.set(live, {}) and (found := await clusters.get(live))):
                return
            labels, before = found.metadata.labels, await self._release(tx, cluster)
            if not self._wanted.still_holds(cluster, labels) or self.is_carried_out(
                cluster, before
            ):
                return
            stored = secrets_of(keys, before) if before else ReleaseSecrets()
            after, secrets = self._wanted.in_cluster(name, found.id, labels, before, stored)
            assert after.fleet_release
            after.fleet_release.attempt = cluster.attempt
            await refuse_cycle(tx, self._caller, before, after)
            if before:
                complete_change(keys, before, stored, after, secrets)
                await records.update(tx, self._caller, RELEASES, before, after)
            else:
                after.sealed = keys.seal(after, secrets)
                await records.create(tx, self._caller, RELEASES, after)

        return await self._act(write)

    async def roll_back(self, cluster: RolloutCluster, release: HelmRelease | None) -> Sighting:
        point, keys = cluster.return_to, self._backend.keys
        assert point
        if release is None or not self._fleet.owns(release):
            return Sighting(Health.HEALTHY, in_cluster=point.in_cluster)
        go_back: Edit | None = None
        if not (release.is_rolled_out and release.status.ledger.revision == point.in_cluster):
            try:
                async with asyncio.timeout(_PLANNING_SECONDS):
                    go_back = await plan_rollback(
                        self._backend, self._caller, release, point.in_cluster
                    )
            except TimeoutError:
                return Sighting(Health.UNHEALTHY, "The cluster did not answer in time.")
            except ApiError as error:
                is_passing = isinstance(error, Unavailable)
                return Sighting(Health.UNHEALTHY if is_passing else Health.BROKEN, str(error))

        async def write(tx: Store) -> None:
            before = await self._release(tx, cluster)
            if before and self._fleet.owns(before) and not before.marked_for_deletion:
                after, secrets = before.model_copy(deep=True), secrets_of(keys, before)
                owner = after.fleet_release = self._wanted.owner_of(before, secrets)
                owner.revision, owner.attempt = point.revision, cluster.attempt
                if go_back:
                    go_back(before, after, secrets)
                    # Or the next revision without values would take them away.
                    secrets.are_values_adopted = point.revision <= (owner.own_values_until or 0)
                    after.sealed = keys.seal(after, secrets)
                await records.update(tx, self._caller, RELEASES, before, after)

        return await self._act(write)

    async def uninstall(self, cluster: RolloutCluster) -> None:
        async def write(tx: Store) -> None:
            release = await self._release(tx, cluster)
            if release and self._fleet.owns(release) and not release.marked_for_deletion:
                await uninstall_anew(tx, self._caller, release)

        async with self._writing:
            await self._job.act(write)

    async def _act(self, write: Callable[[Store], Awaitable[None]]) -> Sighting:
        try:
            async with self._writing:
                await self._job.act(write)
        except Unavailable:
            raise
        except (Obstacle, ApiError) as error:
            return Sighting(Health.BROKEN, str(error))
        return _BUSY

    async def _release(self, tx: Store, cluster: RolloutCluster) -> HelmRelease | None:
        key = release_key(cluster.cluster_name, self._fleet.metadata.name)
        return await tx.records(RELEASES, self._caller.scope).get(key)
