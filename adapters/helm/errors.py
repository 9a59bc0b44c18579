"""Why an operation on a release failed, in words that are safe to show."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from adapters.kubernetes import Failure, KubeError
from entities.charts.chart import ChartError
from entities.records.status import ResourceRef

MAX_MESSAGE = 4000

_PASSING = re.compile(
    r"cluster unreachable|connection (refused|reset|lost)|broken pipe|i/o timeout|\": .*\bEOF\b"
    r"|TLS handshake timeout|proxyconnect|http2: |Bad Gateway|Unauthorized|etcdserver: "
    r"|the server (is currently unable|was unable|has received too many|has asked for the client)"
    r"|another operation \(install/upgrade/rollback\) is in progress|release: already exists"
    r"|failed calling webhook|because it is being terminated|the object has been modified",
    re.IGNORECASE,
)
# An outage ends Helm's wait at once, with no cause named. An object that is unknown until the
# deadline is another matter: a Job that deleted itself would be run again and again.
_NEVER_LOOKED_AT = re.compile(r"not ready\. status: Unknown", re.IGNORECASE)
_WAITED = re.compile(r"status: Failed|deadline exceeded", re.IGNORECASE)
_FROM_TEMPLATE = re.compile(r"(UPGRADE FAILED: )?(execution error at|parse error|YAML parse error)")


class HelmError(Exception):
    def __init__(
        self, message: str, *, permanent: bool = True, failure: Failure | None = None
    ) -> None:
        super().__init__(message)
        self.permanent = permanent
        """False when the same call may succeed later, as after an outage."""
        self.failure = failure
        """Set when a call to the cluster failed, rather than Helm."""
        self.resources: list[ResourceRef] = []
        """The objects and unfinished hooks of the failed revision, if Helm recorded one."""
        self.rolled_back = False
        """True if `rollback_on_failure` undid that revision."""

    @property
    def lacks_a_kind(self) -> bool:
        """Whether the chart has an object whose kind the cluster does not serve."""
        return "no matches for kind" in str(self)

    @property
    def is_conflict(self) -> bool:
        """Whether Helm stopped at a field that another manager owns."""
        return bool(re.search(r"Apply failed with \d+ conflict", str(self)))


def from_cluster(error: KubeError) -> HelmError:
    is_permanent = error.failure is Failure.INVALID
    return HelmError(error.without_address, permanent=is_permanent, failure=error.failure)


@contextmanager
def cluster_errors() -> Iterator[None]:
    try:
        yield
    except KubeError as error:
        raise from_cluster(error) from None


def from_output(output: str, paths: Mapping[str, str], secrets: Iterable[str]) -> HelmError:
    """`paths` maps each temporary path to the word that stands for it."""
    # Warnings and log lines come before the error.
    start = re.search(r"^Error: ", output, re.MULTILINE)
    message = output[start.end() :] if start else output
    if deferred := ChartError.deferred_in(message):
        message = str(deferred)
    for secret in sorted(secrets, key=len, reverse=True):
        message = message.replace(secret, "********")
    for path in sorted(paths, key=len, reverse=True):
        message = message.replace(path, paths[path])
    message = message.replace("Use --debug flag to render out invalid YAML", "").strip()
    if len(message) > MAX_MESSAGE:
        # The cause is at the end of Helm's chain of errors.
        message = f"{message[: MAX_MESSAGE // 2]} … {message[-MAX_MESSAGE // 2 + 3 :]}"
    message = "".join(c if c.isprintable() or c == "\n" else " " for c in message)
    cut_short = _NEVER_LOOKED_AT.search(message) and not _WAITED.search(message)
    passing = (cut_short or _PASSING.search(message)) and not _FROM_TEMPLATE.match(message)
    if deferred:
        return HelmError(message, permanent=deferred.permanent)
    return HelmError(message or "Helm failed without a message", permanent=not passing)
