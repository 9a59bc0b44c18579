"""What a request to an API server asks for, read as the API server reads it."""

import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import parse_qs, unquote

from entities.errors import BadInput

MAX_PARAMETERS = 5000
_WRITES = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_METHODS = ("GET", "HEAD", "OPTIONS", *_WRITES)
_PRINTABLE = re.compile(r"[!-~]*")
# Some gateways also split a path at a backslash, or ignore what follows a semicolon.
_DOT_SEGMENT = re.compile(r"[/\\]\.\.?([/\\;]|$)")
_OF_A_NAMESPACE = ("status", "finalize")
SESSIONS = ("exec", "attach", "portforward")
"""The subresources that connect a client to a container."""


def has_dot_segment(path: str) -> bool:
    return bool(_DOT_SEGMENT.search(unquote(path)))


@dataclass(frozen=True)
class Target:
    """Empty for a path that names no resource, such as `/version`."""

    resource: str = ""
    """With its API group, as in `deployments.apps`."""
    name: str = ""
    subresource: str = ""
    namespace: str | None = None
    is_watch: bool = False
    """By the older form of path, `/api/v1/watch/pods`."""

    @classmethod
    def at(cls, path: str) -> Self:
        match unquote(path).strip("/").split("/"):
            case ["api", _, *parts] if parts:
                suffix = ""
            case ["apis", group, _, *parts] if parts:
                suffix = f".{group}"
            case _:
                return cls()
        if is_watch := parts[0] == "watch":
            del parts[0]
        namespace = parts[1] if parts[:1] == ["namespaces"] and parts[1:] else None
        if namespace is not None and parts[2:] and parts[2] not in _OF_A_NAMESPACE:
            del parts[:2]
        resource, name, subresource, *_ = *parts, "", "", ""
        return cls(resource + suffix, name, subresource, namespace, is_watch)


@dataclass(frozen=True, repr=False)
class KubeRequest:
    method: str
    path: str
    """Below the cluster's address, and still escaped, like `query`."""
    query: str
    """It may hold secrets, such as the command of an exec."""
    upgrade: str | None
    """The protocol that the client asks to switch to."""
    target: Target
    parameters: dict[str, list[str]]

    @classmethod
    def parse(cls, method: str, path: str, query: str, upgrade: str | None = None) -> Self:
        if method not in _METHODS:
            raise BadInput.at("", f"The proxy does not pass on the method {method}.")
        if not _PRINTABLE.fullmatch(path + query):
            raise BadInput.at("", "The URL has characters that must be percent-encoded.")
        if has_dot_segment(path):
            raise BadInput.at("", "The path may not have a `.` or `..` segment.")
        target = Target.at(path)
        if "//" in unquote(path) and target.subresource != "proxy":
            raise BadInput.at("", "The path may not have an empty segment.")
        try:
            parameters = parse_qs(query, keep_blank_values=True, max_num_fields=MAX_PARAMETERS)
        except ValueError:
            raise BadInput.at("", f"A URL may have {MAX_PARAMETERS} parameters.") from None
        return cls(method, path, query, upgrade, target, parameters)

    @property
    def is_write(self) -> bool:
        return self.method in _WRITES

    @property
    def reaches_workload(self) -> bool:
        """Whether a pod, a Service or a node writes the answer, not the API server."""
        return self.target.subresource == "proxy"

    @property
    def is_stream(self) -> bool:
        """Whether it may stay open for as long as its client likes."""
        return (
            self.upgrade is not None
            or self.target.is_watch
            or self.target.subresource in (*SESSIONS, "proxy")
            or self._is_set("watch")
            or self._is_set("follow")
        )

    @property
    def verb(self) -> str:
        """RBAC's word for it, but `connect` for what only opens a connection."""
        if self.method == "DELETE" and self.target.resource and not self.target.name:
            return "deletecollection"
        if self.target.subresource in SESSIONS:
            return "connect"
        return _WRITES.get(self.method, "connect" if self.upgrade else "get")

    def _is_set(self, parameter: str) -> bool:
        return self.parameters.get(parameter, ["0"])[0].lower() not in ("0", "false")
