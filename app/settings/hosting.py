"""Settings for control planes that run on the server's own machine."""

from pathlib import Path

from pydantic import BaseModel

from adapters.hosted_processes import ProcessHost


class HostingSettings(BaseModel):
    def process_host(self, data: Path, cache: Path | None, *, embedded: bool) -> ProcessHost:
        return ProcessHost()
