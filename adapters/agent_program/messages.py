"""The little of HTTP that passing a request on needs. Bodies and answers are never parsed."""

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


@dataclass(frozen=True, repr=False)
class RequestHead:
    line: str
    headers: tuple[tuple[str, str], ...]

    @classmethod
    def parse(cls, head: bytes) -> Self:
        line, *lines = head.removesuffix(END).decode("latin-1").split("\r\n")
        found = [match for each in lines if (match := _HEADER.fullmatch(each))]
        if not _REQUEST_LINE.fullmatch(line) or len(found) != len(lines):
            raise ValueError("not an HTTP/1.1 request for a path")
        return cls(line, tuple((each[1].lower(), each[2].strip(" \t")) for each in found))

    @property
    def token(self) -> str:
        return dict(self.headers).get("authorization", "").removeprefix("Bearer ")

    def onward(self, host: str = "", token: str = "") -> bytes:
        """For the next hop. It takes one request a connection, so that each one is checked."""
        lines = [f"{name}: {value}" for name, value in self.headers if name not in _OF_ONE_HOP]
        if host:
            lines.append(f"host: {host}")
        if token:
            lines.append(f"authorization: Bearer {token}")
        return "\r\n".join([self.line, *lines, "connection: close"]).encode("latin-1") + END


def refusal(status: HTTPStatus, message: str, reason: str = "") -> bytes:
    """An answer in the API server's own form, which every Kubernetes client can show."""
    failure = {"status": "Failure", "code": status.value, "message": message, "reason": reason}
    body = json.dumps({"apiVersion": "v1", "kind": "Status", **failure}).encode()
    head = (
        f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(body)}\r\nConnection: close"
    )
    return head.encode() + END + body


def unreachable(cause: str) -> bytes:
    return refusal(HTTPStatus.SERVICE_UNAVAILABLE, UNREACHABLE + cause, UNREACHABLE_REASON)
