"""A mirror's state, kept outside the cluster's record so that it survives new versions."""

import asyncio
import time
from collections.abc import Set
from datetime import datetime

from entities.agents.agent import needs_upgrade
from entities.base import now
from entities.bindings.status import ClusterBindings
from entities.clusters.cluster import ONLINE_FOR, BYOKCluster, ClusterRecord, is_online
from entities.mirror.mirrored import SOURCES
from entities.records.status import CATCHING_UP, CheckMeta, CheckState
from services.reconcilers.runtime.steps import Outcome, Steps, passed, running, waiting

CONNECTION, IDENTITY = "connection", "identity"
_KIND_STEPS = tuple(
    CheckMeta(name=source.check, title=source.title, is_optional=not kind.is_required or None)
    for kind, source in SOURCES
)
_OPTIONAL = frozenset(step.name for step in _KIND_STEPS if step.is_optional)
MIRROR_STEPS = (
    CheckMeta(name=CONNECTION, title="Reach the API server"),
    CheckMeta(name=IDENTITY, title="Recognise the cluster"),
    *_KIND_STEPS,
)
LISTING = "These are being listed, or wait while the server is busy with other clusters."


class Findings:
    def __init__(self, cluster: ClusterRecord) -> None:
        self.cluster = cluster.model_copy()
        """For its UID, its Kubernetes version, its bindings and `last_online_at`."""
        self.changed = asyncio.Event()
        self._stored_namespaces, self._was_stored = set(cluster.member_namespaces), asyncio.Event()
        self.has_changes = True
        """Whether there is more to report than a later `last_online_at`."""
        self._outcomes: dict[str, Outcome] = {}
        self._remarks: dict[str, Outcome] = {}
        self._behind: dict[str, tuple[float, str]] = {}
        """Since when, and why, a kind's stored objects are not known to be current."""
        if not is_online(cluster.last_online_at):
            self.reset()
        for step in _KIND_STEPS:
            self.behind(step.name, LISTING)

    def answered(self) -> None:
        self.cluster.last_online_at = now()
        self.changed.set()

    def identified(self, uid: str | None, version: str | None) -> None:
        if (uid, version) != (self.cluster.cluster_uid, self.cluster.kubernetes_version):
            self.cluster.cluster_uid, self.cluster.kubernetes_version = uid, version
            self._announce()

    def certified(self, end: datetime | None) -> None:
        """A cluster that the server built knows more than its address shows."""
        if isinstance(self.cluster, BYOKCluster) and end != self.cluster.certificates_expire_at:
            self.cluster.certificates_expire_at = end
            self._announce()

    def bound(self, bindings: ClusterBindings) -> None:
        if bindings != self.cluster.bindings:
            self.cluster.bindings = bindings
            self._announce()

    async def store_member_namespaces(self, names: Set[str]) -> None:
        """Returns once the cluster's record has them."""
        while not names <= self._stored_namespaces:
            self.cluster.member_namespaces = sorted({*self.cluster.member_namespaces, *names})
            self._was_stored.clear()
            self._announce()
            await self._was_stored.wait()

    def stored(self, cluster: ClusterRecord) -> None:
        self._stored_namespaces = set(cluster.member_namespaces)
        self._was_stored.set()

    def remark(self, check: str, outcome: Outcome) -> None:
        """What the check says whenever its kind is current."""
        is_current = self._outcomes.get(check) == self._remarks.get(check, passed())
        self._remarks[check] = outcome
        if is_current:
            self.caught_up(check)

    def caught_up(self, check: str) -> None:
        self.note(check, self._remarks.get(check, passed()))

    def note(self, check: str, outcome: Outcome) -> None:
        if not (outcome.has_passed and self._outcomes.get(check) == outcome):
            self._outcomes[check] = outcome
            self._behind.pop(check, None)
            self._announce()

    def reset(self, keeping: tuple[str, ...] = ()) -> None:
        for step in MIRROR_STEPS:
            if step.name not in keeping:
                self.note(step.name, waiting())

    def behind(self, check: str, message: str) -> None:
        """Mark the check as catching up, until its next outcome."""
        if check in self._outcomes and self._outcomes[check].has_passed:
            del self._outcomes[check]
        if check not in self._behind:
            self._behind[check] = time.monotonic(), message
            self._announce()

    def report(self, cluster: ClusterRecord, steps: Steps) -> None:
        """A kind that is behind is stale at once, but costs the cluster its readiness only after
        a minute. Otherwise each restart of the server would make every cluster not ready. A kind
        that is not required never does."""
        if self.has_changes:
            self.has_changes = False
            cluster.cluster_uid = self.cluster.cluster_uid
            cluster.kubernetes_version = self.cluster.kubernetes_version
            if isinstance(cluster, BYOKCluster):
                cluster.certificates_expire_at = self.cluster.certificates_expire_at
            cluster.bindings = self.cluster.bindings
            cluster.member_namespaces = self.cluster.member_namespaces
            for check, outcome in self._outcomes.items():
                is_connected = check == CONNECTION and outcome.has_passed
                steps.report(check, _connected(cluster) if is_connected else outcome)
        checks = cluster.status.checks
        for check, (since, message) in self._behind.items():
            if not checks[check].status:
                continue
            if check in _OPTIONAL:
                steps.report(check, Outcome(CheckState.PASSED, message, CATCHING_UP))
            elif time.monotonic() - since > ONLINE_FOR.total_seconds():
                steps.report(check, running(message))
            else:
                marks = {"reason": CATCHING_UP, "message": message}
                checks[check] = checks[check].model_copy(update=marks)

    def _announce(self) -> None:
        self.has_changes = True
        self.changed.set()


def _connected(cluster: ClusterRecord) -> Outcome:
    agent = cluster.agent if isinstance(cluster, BYOKCluster) and cluster.through_agent else None
    is_old = agent and not agent.carries_upgrades
    return passed(needs_upgrade(cluster.metadata.name)) if is_old else passed()
