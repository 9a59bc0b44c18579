"""The objects in a cluster that carry one record's label."""

from typing import Self

from adapters.kubernetes.client import KubeClient, segment
from adapters.kubernetes.failures import Failure, tolerating
from entities.base import Document
from entities.bindings.objects import OWNED_KINDS, OWNER_LABEL, OwnedObject


class OwnedObjects:
    def __init__(self, kube: KubeClient, found: dict[str, Document]) -> None:
        self._kube, self._unwanted = kube, found

    @classmethod
    async def read(cls, kube: KubeClient, owner: str) -> Self:
        found = {}
        for kind in OWNED_KINDS:
            # An old cluster has no admission policies, and not every credential may use them.
            with tolerating(Failure.NOT_FOUND, Failure.PERMISSION):
                async for it in kube.items(
                    kind.path(), {"labelSelector": f"{OWNER_LABEL}={owner}"}
                ):
                    name, namespace = it["metadata"]["name"], it["metadata"].get("namespace")
                    # A copy that somebody made under another name is theirs.
                    if name.startswith("fleetgraph-") and name.endswith(owner):
                        found[kind.path(segment(name), namespace and segment(namespace))] = it
        return cls(kube, found)

    async def keep(self, wanted: OwnedObject) -> None:
        found = self._unwanted.pop(wanted.path, None)
        if found and found.get("roleRef") != wanted.content.get("roleRef"):
            # A binding's role cannot be changed.
            await self._kube.delete_if_present(wanted.path)
        if not wanted.matches(found):
            await self._kube.apply(wanted.path, wanted.manifest())

    async def remove_others(self) -> None:
        """Those that `keep` was not asked for."""
        for path in self._unwanted:
            await self._kube.delete_if_present(path)
