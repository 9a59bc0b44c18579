"""The release that a fleet release wants in one cluster."""

from collections.abc import Mapping

from entities.fleet_releases.fleet_release import FleetRelease
from entities.fleet_releases.spec import FleetSecrets
from entities.fleet_releases.values import ClusterValues, MissingLabel
from entities.labels import selects
from entities.releases.change import masked
from entities.releases.release import HelmRelease, OwningFleetRelease
from entities.releases.spec import ReleaseSecrets
from entities.rollouts.progress import RolloutCluster
from entities.templates.values import current_values


class Obstacle(Exception):
    """The cluster cannot get the release. Viewers may read the message."""


class WantedReleases:
    def __init__(self, fleet: FleetRelease, secrets: FleetSecrets) -> None:
        self.fleet, self._secrets = fleet, secrets
        self.values = ClusterValues(fleet.spec, secrets)

    def still_holds(self, cluster: RolloutCluster, labels: Mapping[str, str] | None) -> bool:
        """Whether the cluster's labels still give what it was started on."""
        spec = self.fleet.spec
        stage = spec.policy.stage_of(labels) if selects(spec.cluster_selector, labels) else None
        is_same = self.values.variant(labels) == cluster.variant
        return is_same and stage is not None and stage.name == cluster.stage

    def in_cluster(
        self,
        name: str,
        cluster_id: str,
        labels: Mapping[str, str] | None,
        before: HelmRelease | None,
        stored: ReleaseSecrets,
    ) -> tuple[HelmRelease, ReleaseSecrets]:
        """What becomes of the release of the same name, and of its secrets. Raises `Obstacle`."""
        fleet = self.fleet
        if before and not fleet.owns(before):
            _require_adoptable(fleet, before)
        try:
            values = self.values.of(name, labels)
        except MissingLabel as error:
            raise Obstacle(str(error)) from None
        secrets = ReleaseSecrets.model_validate(
            self._secrets.model_dump(exclude={"override_values"})
        )
        secrets.values, secrets.values_yaml = values, ""
        # What the release's own rollbacks need.
        secrets.earlier_files = stored.earlier_files
        secrets.repo_urls = stored.repo_urls | secrets.repo_urls
        is_adopted = stored.are_values_adopted or (before and not fleet.owns(before))
        if before and is_adopted and not (values or secrets.manifests):
            _require_values_to_keep(fleet, before, stored)
            secrets.values, secrets.are_values_adopted = current_values(stored), True
        new = fleet.as_release(name, cluster_id)
        new.spec.chart_version = fleet.status.resolved_version or ""
        new.spec.chart_digest = fleet.status.chart_digest
        new.status = type(new.status)()
        after = before.model_copy(deep=True) if before else new
        after.spec, after.fleet_release = masked(new.spec, secrets), self.owner_of(before, stored)
        if before and (before.is_rolled_out or not fleet.owns(before)):
            after.status.ledger.adopted_revision = None
        after.runs_as, after.template, after.waits_if_pods_run = None, None, False
        return after, secrets

    def owner_of(self, before: HelmRelease | None, stored: ReleaseSecrets) -> OwningFleetRelease:
        """For the next version of a release."""
        owner = self.fleet.as_owner()
        if before and (was := before.fleet_release):
            until = was.revision if stored.are_values_adopted else was.own_values_until
            owner.own_values_until = until
        elif before:
            owner.own_values_until = 0
        return owner


def _require_values_to_keep(fleet: FleetRelease, other: HelmRelease, its: ReleaseSecrets) -> None:
    if other.runs_as and (its.values or its.values_yaml):
        raise Obstacle(
            "The release to adopt runs with limited rights, so its values are not run with the "
            "server's. Give the fleet release values for this cluster."
        )
    if other.spec.values_from and not (fleet.owns(other) or fleet.spec.values_from):
        raise Obstacle(
            "The release to adopt would lose its valuesFrom. Give the fleet release valuesFrom, or "
            "values for this cluster."
        )


def _require_adoptable(fleet: FleetRelease, other: HelmRelease) -> None:
    exists = f"The cluster has another release named {fleet.metadata.name!r}"
    if other.marked_for_deletion:
        raise Obstacle(f"{exists}, which is being deleted. Retry once it is gone.")
    if (other.namespace, other.spec.release_name) != (
        fleet.metadata.namespace,
        fleet.spec.release_name,
    ):
        raise Obstacle(f"{exists}, with another namespace or releaseName. Delete it, or skip it.")
    if not fleet.spec.adopt:
        raise Obstacle(f"{exists}. Set spec.adopt: true to take it over.")
