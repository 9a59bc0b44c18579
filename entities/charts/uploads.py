"""Charts that callers upload. An account stores each once, named by a digest of its files.

A release names one as `upload://DIGEST`, and gets that name only by sending the archive: the
digest, which viewers see, opens nothing.
"""

from base64 import b64decode
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field

from entities.base import Model, NamedFile, now
from entities.names import Line
from entities.records.kind import Kind
from entities.records.record import Record
from entities.records.visibility import Hidden

UPLOAD_SCHEME = "upload://"
MAX_UPLOAD_BYTES = 2 * 2**20
"""In base64 it fits a request of the default size."""
MAX_UNPACKED_BYTES = 20 * 2**20
MAX_UPLOAD_FILES = 5000
MAX_ACCOUNT_BYTES = 2**30
MAX_ACCOUNT_UPLOADS = 10_000
TOO_LARGE = (
    f"is larger than {MAX_UPLOAD_BYTES // 2**20} MiB when packed; leave files out with "
    ".helmignore, or publish the chart in a repository"
)


def _checked_archive(text: str) -> str:
    try:
        size = len(b64decode(text, validate=True))
    except ValueError:
        raise ValueError("must be a .tgz file in base64, without line breaks") from None
    if size > MAX_UPLOAD_BYTES:
        raise ValueError(TOO_LARGE)
    return text


class LocalChartIn(NamedFile):
    """A chart that a manifest names by its path, as the command line has packed it."""

    name: Line | None = None
    """Its path. It has no effect."""
    archive: Annotated[str, AfterValidator(_checked_archive)] = Field(repr=False)
    """What `helm package` makes, in base64."""

    @property
    def content(self) -> bytes:
        return b64decode(self.archive)


class ChartArchive(Model):
    base64: str = Field(repr=False)


class UploadedChart(Record):
    """Its sealed part is a `ChartArchive`."""

    url: str
    size: int
    sent_at: datetime = Field(default_factory=now)
    """When a release was last given it."""


UPLOADED_CHARTS = Kind(
    UploadedChart,
    "uploaded chart",
    "uploaded_charts",
    name_path="url",
    key=("url",),
    orders={},
    visibility=Hidden.FROM_GUESTS,
)


def is_upload(url: str | None) -> bool:
    return url is not None and url.startswith(UPLOAD_SCHEME)
