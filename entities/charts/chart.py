"""Where a chart comes from, and the chart once it is fetched."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Annotated, Self
from urllib.parse import SplitResult, urlsplit

from pydantic import AfterValidator, StringConstraints

from entities.charts.repo_url import masked_url
from entities.charts.version_range import Range, newest_first

_CHART_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,249}")
_HOST = re.compile(r"([\w-]{1,63}(\.[\w-]{1,63})*\.?|\[[0-9A-Fa-f:.]+\])(:[0-9]+)?")
_OCI_PATH = re.compile(r"(/[a-z0-9]+([._-]+[a-z0-9]+)*)*/?")
_EXAMPLES = "such as https://charts.example.com or oci://registry.example.com/charts"


def is_chart_name(text: str) -> bool:
    return _CHART_NAME.fullmatch(text) is not None


def checked_repo_url(text: str) -> str:
    text = text.strip()
    if text.startswith("-"):
        raise ValueError(f"looks like a command-line flag; give a URL {_EXAMPLES}")
    if re.match(r"(?i)file:|[/.~\\]|[a-z]:[/\\]", text):
        raise ValueError(f"must not be a local path; publish the chart and give a URL {_EXAMPLES}")
    if not re.match(r"(?i)(https?|oci)://", text):
        raise ValueError(f"must start with http://, https:// or oci://, {_EXAMPLES}")
    if not text.isprintable() or re.search(r"[ \\]", text):
        raise ValueError("must not contain spaces, backslashes or control characters")
    if re.match(r"[^/]*//[^/?]*@", text):
        raise ValueError("must not contain credentials; give the username and password separately")
    if "#" in text:
        raise ValueError("must not have a fragment; write a # that belongs to it as %23")
    url = _with_valid_host(text)
    if url.scheme == "oci" and "?" in text:
        raise ValueError("must not have a query with oci://; give any credentials separately")
    if url.scheme == "oci" and not _OCI_PATH.fullmatch(url.path):
        raise ValueError(
            "must have a path of lowercase letters, digits and inner '.', '_' or '-', with no tag "
            "or digest; give the version separately"
        )
    return text


def _with_valid_host(text: str) -> SplitResult:
    try:
        url = urlsplit(text)
        if _HOST.fullmatch(url.netloc) and url.port != 0:
            return url
    except ValueError:
        pass
    raise ValueError(f"must have a valid host and port, {_EXAMPLES}")


def _checked_chart_name(text: str) -> str:
    if text.startswith("-"):
        raise ValueError("looks like a command-line flag; give the chart's name, such as nginx")
    if re.search(r"[/\\]", text):
        raise ValueError(
            "must be the chart's name alone, such as nginx, not a path; what stands before the "
            "name belongs in the repository's URL"
        )
    if not is_chart_name(text):
        raise ValueError(
            "must be 1 to 250 letters, digits, '.', '_' or '-', and start with a letter or digit"
        )
    return text


def _checked_range(text: str) -> str:
    Range.parse(text.strip())
    return text.strip()


RepoUrl = Annotated[str, StringConstraints(max_length=2000), AfterValidator(checked_repo_url)]
ChartName = Annotated[str, AfterValidator(_checked_chart_name)]
VersionRange = Annotated[str, AfterValidator(_checked_range)]
"""An exact version or a range. Empty means the newest stable version."""


@dataclass(frozen=True)
class RepoCredentials:
    # Some registries take a token as the username.
    username: str = field(repr=False)
    password: str = field(repr=False)
    is_confined: bool = False
    """A cloud's login, which not even the registry may send on to another host."""


@dataclass(frozen=True)
class ClientCertificate:
    certificate_pem: str = field(repr=False)
    key_pem: str = field(repr=False)


@dataclass(frozen=True)
class ChartSource:
    repo_url: RepoUrl = field(repr=False)
    """It can hold a secret: messages use `shown_url`."""
    name: ChartName
    version: VersionRange
    credentials: RepoCredentials | None = None
    ca_pem: str | None = field(default=None, repr=False)
    """Trusted beside the system's authorities."""
    plain_http: bool = False
    """Reach an `oci://` registry without TLS."""
    pass_credentials: bool = False
    """Send the credentials to whichever host the index names for the archive."""
    verify_tls: bool = True
    certificate: ClientCertificate | None = None
    digest: str | None = None
    """The one that the archive, or its OCI manifest, must have."""
    validate_values: bool = True
    """False leaves out every `values.schema.json`."""
    version_only: bool = False
    """Resolve the version, and download no archive."""

    @property
    def shown_url(self) -> str:
        return masked_url(self.repo_url)


@dataclass(frozen=True)
class Chart:
    name: str
    version: str
    """As the repository spells it, so that asking for it finds this chart again."""
    app_version: str | None
    digest: str
    """`sha256:` and the hash of the archive as it was published."""
    archive: bytes = field(repr=False)
    """The vetted files, packed anew: the only bytes to hand to Helm."""
    remark: str = ""
    """What a user should know, although it stops nothing."""

    @property
    def summary(self) -> str:
        return ". ".join(filter(None, (f"{self.name} {self.version}", self.remark)))


class ChartError(Exception):
    """The message names cause and remedy, and holds no credential and no response body."""

    def __init__(self, message: str, *, permanent: bool = True) -> None:
        super().__init__(message)
        self.permanent = permanent
        """False if the same request may succeed later."""

    def deferred(self) -> str:
        """One word that Helm can repeat in an error, however it quotes it."""
        return f"chart-error-{int(self.permanent)}-{str(self).encode().hex()}"

    @classmethod
    def deferred_in(cls, output: str) -> Self | None:
        if not (found := re.search(r"chart-error-([01])-((?:[0-9a-f]{2}){1,2000})", output)):
            return None
        return cls(bytes.fromhex(found[2]).decode(errors="replace"), permanent=found[1] == "1")

    @classmethod
    def unknown_chart(cls, source: ChartSource, names: Iterable[str]) -> Self:
        known = {name.lower(): name for name in names if is_chart_name(name)}
        wanted = source.name.lower()
        near = get_close_matches(wanted, known) or sorted(n for n in known if wanted in n)[:3]
        remedy = (
            f"did you mean {' or '.join(known[name] for name in near)}?"
            if near
            else "check the chart's name and the repository's URL"
        )
        return cls(f"{source.shown_url} has no chart named {source.name}; {remedy}")

    @classmethod
    def no_version(cls, source: ChartSource, versions: Iterable[str]) -> Self:
        wanted = f"version that matches {source.version}" if source.version else "stable version"
        newest = ", ".join(newest_first(versions)[:5])
        remedy = f"ask for another: the newest are {newest}" if newest else "publish one"
        return cls(f"{source.name} in {source.shown_url} has no {wanted}; {remedy}")
