"""Which of Helm's records a release may act on.

Helm applies and deletes whatever its Secrets in the release's namespace name. A member of that
namespace can write them, and must not direct a release that has more rights than they do.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from adapters.helm.errors import HelmError, cluster_errors
from adapters.helm.storage import Record
from adapters.helm.targets import targets_of
from adapters.kubernetes import KubeClient
from entities.base import value_at

_POLICY = "helm.sh/resource-policy"


@dataclass(frozen=True)
class Trust:
    digests: list[str]
    """Of the revisions that are known to be genuine. It is added to, for the caller to keep."""
    is_shared: Callable[[], Awaitable[bool]]
    """Whether somebody with fewer rights may have written to the namespace by now."""

    def add(self, digest: str) -> None:
        if digest not in self.digests:
            self.digests.append(digest)

    async def accepts(self, digest: str) -> bool:
        if digest not in self.digests and not await self.is_shared():
            self.add(digest)
        return digest in self.digests


class Untrusted(HelmError):
    def __init__(self, revision: int, consequence: str) -> None:
        super().__init__(
            f"The server cannot vouch for revision {revision}: members of the namespace, who have "
            f"fewer rights than the release, may have written Helm's record of it. {consequence}"
        )


async def require_own_objects(
    client: KubeClient, record: Record, namespace: str, name: str
) -> None:
    """Helm may delete what an untrusted record names only if that is marked as the release's."""
    marks = {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace}
    with cluster_errors():
        for target in await targets_of(client, record.text("manifest"), namespace):
            if (live := await target.read()) is None:
                continue
            found = value_at(live, "metadata.annotations") or {}
            declared = value_at(target.body, "metadata.annotations")
            loses_policy = _POLICY in found and not (
                isinstance(declared, dict) and declared.get(_POLICY) == found[_POLICY]
            )
            if loses_policy or not marks.items() <= found.items():
                raise Untrusted(
                    record.summary.revision,
                    f"It names a {target.ref.kind} that is not the release's to delete. Delete "
                    f"the Secret {record.secret_name!r}, and try again.",
                )
