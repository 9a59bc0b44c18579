"""What runs a hosted control plane: pods of a host cluster, or processes of this server.

A runner is made for one job and entered for each pass over the steps. Every call returns
soon and can be repeated. An `ApiError` or `KubeError` that it raises fails the step in hand, and
the pass is repeated.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from entities.hosted_clusters.pki import HostedPki
from entities.records.status import CheckMeta
from services.reconcilers.runtime.steps import Outcome


@dataclass(frozen=True)
class Exposure:
    """Where a control plane will listen. Its certificates are issued for these names."""

    host: str
    port: int
    """With `host`, the API server as this server, clients and workers reach it."""
    ports: Mapping[str, int]
    """For the status."""
    namespace: str | None = None
    api_names: Sequence[str] = ()
    """Further names and addresses of the API server."""
    etcd_names: Sequence[str] = ()


class Runner(Protocol):
    @property
    def further_steps(self) -> Sequence[CheckMeta]:
        """Steps of its own, after the scheduler's. By then the connector reaches the cluster."""

    @property
    def busy_seconds(self) -> float:
        """The pause between passes while a step is unfinished."""

    async def __aenter__(self) -> object: ...

    async def __aexit__(self, *details: object) -> None: ...

    async def expose(self) -> Exposure | Outcome:
        """Reserve the address and ports, or say what holds that up. Not called during a pause."""

    async def apply(self, step: str, pki: HostedPki) -> Outcome:
        """Make a `Component` or a further step match the spec, once those before it have passed."""

    async def repair(self, step: str, pki: HostedPki) -> Outcome:
        """Keep up a step that has begun, as far as is useful while one before it is unready."""

    async def renew(self, step: str, pki: HostedPki) -> Outcome:
        """Keep a step alive, but take up no change of the spec: in a pause, or with no address."""

    async def fetch(self) -> Outcome:
        """Get the programs of the spec's version ready, before an upgrade stops any old one."""

    async def remove(self) -> Outcome:
        """Take everything down, from any state. It passes once nothing is left."""
