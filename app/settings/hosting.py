"""Settings for control planes that run on the server's own machine."""

from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, NonNegativeInt

if TYPE_CHECKING:
    from adapters.hosted_processes import ProcessHost

_WITH_EMBEDDED_DATABASE = 5


class HostingSettings(BaseModel):
    max_process_clusters: NonNegativeInt | None = None

    def process_host(
        self, data: Path, cache: Path | None, *, embedded: bool, shared: bool
    ) -> "ProcessHost":
        """Off by default with an outside database: replicas there do not share a machine."""
        from adapters.hosted_processes import ProcessHost

        capacity = self.max_process_clusters
        if capacity is None:
            capacity = _WITH_EMBEDDED_DATABASE if embedded else 0
        return ProcessHost(data / "hosted", cache, capacity, is_shared=shared)
