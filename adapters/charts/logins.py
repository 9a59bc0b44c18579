"""A repository's Authorization header, and which hosts it may be sent to."""

import base64
from dataclasses import dataclass

from yarl import URL

from entities.charts.chart import RepoCredentials


@dataclass(frozen=True, repr=False)
class Authorization:
    """A header, and a URL of the origin that it is for."""

    origin: URL
    header: str
    follows_redirects: bool = False

    def is_for(self, url: URL) -> bool:
        return is_same_or_secured(url, self.origin)

    def may_follow_to(self, url: URL) -> bool:
        """As in Helm: to another port or a subdomain. Unlike in Helm: never out of TLS."""
        is_near = f".{url.raw_host}".endswith(f".{self.origin.raw_host}")
        return self.follows_redirects and is_near and url.scheme in (self.origin.scheme, "https")


def basic(origin: URL, credentials: RepoCredentials | None) -> Authorization | None:
    if credentials is None:
        return None
    pair = f"{credentials.username}:{credentials.password}".encode(errors="replace")
    header = f"Basic {base64.b64encode(pair).decode()}"
    return Authorization(origin, header, follows_redirects=not credentials.is_confined)


def is_same_or_secured(url: URL, origin: URL) -> bool:
    """Whether `url` is on `origin`, or on the https of a host that was named with http."""
    is_secured = (origin.scheme, url.scheme, url.raw_host) == ("http", "https", origin.raw_host)
    return is_secured or same_origin(url, origin)


def same_origin(one: URL, other: URL) -> bool:
    return (one.scheme, one.raw_host, one.port) == (other.scheme, other.raw_host, other.port)
