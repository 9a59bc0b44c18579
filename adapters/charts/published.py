"""A chart's archive as a repository or a registry has it."""

from dataclasses import dataclass, field

from adapters.charts.archive import digest_of


@dataclass(frozen=True)
class Published:
    version: str | None
    """As the repository spells it. None for a chart that was found by its digest alone."""
    archive: bytes = field(repr=False)
    manifest_digests: tuple[str, ...] = ()
    remark: str = ""

    @property
    def digests(self) -> tuple[str, ...]:
        """All that it goes by: its own, and those of the OCI manifests that lead to it."""
        return digest_of(self.archive), *self.manifest_digests
