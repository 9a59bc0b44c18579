"""Tells which chart an uploaded archive holds."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache

from adapters.charts.archive import identity_in
from adapters.charts.tarball import Allowance, unpack
from entities.charts.uploads import MAX_UNPACKED_BYTES, MAX_UPLOAD_FILES


@dataclass(frozen=True)
class Upload:
    name: str
    version: str
    digest: str
    """Of its files' paths and contents, so that times, order and compression play no part."""


# An apply asks several times for each manifest, and many manifests have the same chart.
@lru_cache(maxsize=4)
def upload_in(archive: bytes) -> Upload:
    """Raises `ChartError`."""
    allowance = Allowance(max_size=MAX_UNPACKED_BYTES, max_entries=MAX_UPLOAD_FILES)
    files = unpack(archive, "the chart's archive", allowance)
    name, version, _ = identity_in(files)
    digest = hashlib.sha256()
    for path, content in sorted(files.items()):
        digest.update(path.encode() + b"\0" + hashlib.sha256(content).digest())
    return Upload(name, version, digest.hexdigest())
