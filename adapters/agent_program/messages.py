"""The little of HTTP that passing a request on needs. Bodies are never parsed."""

import json
import re
from dataclasses import dataclass
from http import HTTPStatus
from typing import Self

END = b"\r\n\r\n"
UNREACHABLE_REASON = "AgentUnreachable"
UNREACHABLE = "cluster unreachable: "
"""Helm shows only a Status's message, and these are its own words for an outage."""

# A path and never a URL or an authority, so that a request cannot name another host.
_REQUEST_LINE = re.compile(r"(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) /[!-~]* HTTP/1\.1")
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):([^\r\n\0]*)", re.ASCII)
_OF_ONE_HOP = ("authorization", "host", "connection", "upgrade", "proxy-authorization")
_UPGRADES = ("websocket", "spdy/3.1")


def split_head(head: bytes) -> tuple[str, tuple[tuple[str, str], ...]]:
    """The first line, and the headers in their order with their names in lower case.
    Both are empty if a header is malformed."""
    line, *lines = head.removesuffix(END).decode("latin-1").split("\r\n")
    found = [match for each in lines if (match := _HEADER.fullmatch(each))]
    if len(found) != len(lines):
        return "", ()
    return line, tuple((each[1].lower(), each[2].strip(" \t")) for each in found)


@dataclass(frozen=True, repr=False)
class RequestHead:
    line: str
    headers: tuple[tuple[str, str], ...]

    @classmethod
    def parse(cls, head: bytes) -> Self:
        request = cls(*split_head(head))
        if not _REQUEST_LINE.fullmatch(request.line):
            raise ValueError("not an HTTP/1.1 request for a path")
        return request

    def values(self, name: str) -> list[str]:
        return [value for each, value in self.headers if each == name]

    @property
    def is_bare(self) -> bool:
        """Whether it is a GET or a POST that ends with its head."""
        return (
            self.line.startswith(("GET ", "POST "))
            and not self.values("transfer-encoding")
            and self.values("content-length") in ([], ["0"])
        )

    @property
    def upgrade(self) -> str:
        """The protocol that it asks for, if exec, attach or port-forward can use that."""
        asked = ", ".join(self.values("upgrade"))
        return asked if asked.lower() in _UPGRADES and self.is_bare else ""

    @property
    def token(self) -> str:
        return dict(self.headers).get("authorization", "").removeprefix("Bearer ")

    def onward(self, host: str = "", token: str = "", *, keep_alive: bool = False) -> bytes:
        """For the next hop. It takes one request a connection, so that each one is checked, unless
        the sender forwards nothing after this head and so may `keep_alive`."""
        lines = [f"{name}: {value}" for name, value in self.headers if name not in _OF_ONE_HOP]
        if host:
            lines.append(f"host: {host}")
        if token:
            lines.append(f"authorization: Bearer {token}")
        if upgrade := self.upgrade:
            lines += ["connection: Upgrade", f"upgrade: {upgrade}"]
        elif not keep_alive:
            lines.append("connection: close")
        return "\r\n".join([self.line, *lines]).encode("latin-1") + END


def refusal(status: HTTPStatus, message: str, reason: str = "") -> bytes:
    """An answer in the API server's own form, which every Kubernetes client can show."""
    failure = {"status": "Failure", "code": status.value, "message": message, "reason": reason}
    body = json.dumps({"apiVersion": "v1", "kind": "Status", **failure}).encode()
    retry = "Retry-After: 1\r\n" if status is HTTPStatus.TOO_MANY_REQUESTS else ""
    head = (
        f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: application/json\r\n{retry}"
        f"Content-Length: {len(body)}\r\nConnection: close"
    )
    return head.encode() + END + body


def unreachable(cause: str) -> bytes:
    return refusal(HTTPStatus.SERVICE_UNAVAILABLE, UNREACHABLE + cause, UNREACHABLE_REASON)
