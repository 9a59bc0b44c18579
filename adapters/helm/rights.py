"""What the cluster's RBAC allows a release that runs as an impersonated user.

Helm stops at the first object that it may not write, and leaves those before it. So each write is
tried as a dry run first, which also finds a Role that would give more than the user has.
"""

import re
from collections.abc import Awaitable
from dataclasses import dataclass

from adapters.helm.definitions import DefinitionPlan
from adapters.helm.discovery import served_kinds
from adapters.helm.errors import cluster_errors
from adapters.helm.targets import targets_of, with_metadata
from adapters.kubernetes import Failure, KubeClient, KubeError, tolerating
from entities.base import objects_at, text_at, value_at

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_CANNOT = (
    r'cannot (?P<verb>[a-z]{1,20}) resource "(?P<resource>[a-z0-9/-]{1,130})" in API group '
    r'"(?P<group>[a-z0-9.-]{0,253})" (in the namespace "(?P<namespace>[a-z0-9-]{1,63})"|at the)'
)
_ESCALATES = r"\(groups=\[[^]]*\]\) is attempting to grant RBAC permissions"


@dataclass(frozen=True)
class Denial:
    action: str
    """Such as `get secrets in namespace 'other'`. It quotes no name or value of the chart's."""
    namespace: str | None = None


class Rights:
    def __init__(self, client: KubeClient, namespace: str, user: str | None) -> None:
        self.client, self._namespace, self._user = client, namespace, user

    @property
    def are_limited(self) -> bool:
        return self._user is not None

    def denial_in(self, error: Exception) -> Denial | None:
        """From the API server's own words, which Helm passes on."""
        if self._user is None:
            return None
        pattern = rf'[Uu]ser "{re.escape(self._user)}" ({_CANNOT}|{_ESCALATES})'
        if not (found := re.search(pattern, str(error).replace('\\"', '"'))):
            return None
        if not found["verb"]:
            return Denial("give a role's permissions that it lacks itself")
        resource = ".".join(filter(None, found.group("resource", "group")))
        place = f"in namespace {found['namespace']!r}" if found["namespace"] else "cluster-wide"
        return Denial(f"{found['verb']} {resource} {place}", found["namespace"])

    async def holds(self, namespace: str) -> bool:
        """Whether it may keep a release there."""
        wanted = {"namespace": namespace, "verb": "create", "resource": "secrets"}
        with cluster_errors():
            review = await self.client.create(_REVIEWS, {"spec": {"resourceAttributes": wanted}})
        return value_at(review, "status.allowed") is True

    async def require_change(self, deployed: str, manifest: str) -> None:
        """Raises the first denial of going from one manifest to the other."""
        with cluster_errors():
            wanted = await targets_of(self.client, manifest, self._namespace)
            for target in wanted:
                if target.path:
                    await self._try(target.apply(with_metadata(target.body), dry_run=True))
            kept = {each.identity for each in wanted}
            for target in await targets_of(self.client, deployed, self._namespace):
                if target.path and target.identity not in kept:
                    await self._try(self.client.delete(target.path, {"dryRun": ["All"]}))

    async def require_definitions(self, plans: list[DefinitionPlan]) -> None:
        """A CRD that somebody else has installed is enough, although it cannot be compared."""
        with cluster_errors():
            for plan in plans:
                if plan.live is None and plan.target.path and not await self._is_served(plan):
                    await self._try(plan.target.apply(plan.body, dry_run=True))

    async def _is_served(self, plan: DefinitionPlan) -> bool:
        group, kind = (text_at(plan.body, f"spec.{path}") for path in ("group", "names.kind"))
        for version in objects_at(plan.body, "spec.versions"):
            if kind in await served_kinds(self.client, f"{group}/{version.get('name')}"):
                return True
        return False

    async def _try(self, dry_run: Awaitable[object]) -> None:
        """Any other refusal may be gone once Helm has written the objects before this one."""
        with tolerating(Failure.INVALID, Failure.NOT_FOUND, Failure.CONFLICT, Failure.SERVER):
            try:
                await dry_run
            except KubeError as error:
                if error.failure is not Failure.PERMISSION or self.denial_in(error):
                    raise
