"""The headers that pass through the proxy. All others are dropped. Names are in lower case."""

from collections.abc import Iterable
from urllib.parse import urljoin, urlsplit

from entities.errors import BadInput, Forbidden
from entities.proxy.request import KubeRequest, has_dot_segment

Headers = list[tuple[str, str]]

_UPGRADES = {"websocket": "websocket", "spdy/3.1": "SPDY/3.1"}
"""Not `h2c`, for one: it would carry further requests that nobody checked."""
_SUBPROTOCOLS = "sec-websocket-protocol"
_TOKEN_SUBPROTOCOL = "base64url.bearer.authorization.k8s.io."
_BOTH_WAYS = {
    *("content-type", "content-length", "content-encoding"),
    *("sec-websocket-version", "sec-websocket-extensions", "x-stream-protocol-version"),
}
_TO_CLUSTER = _BOTH_WAYS | {
    *("accept", "accept-encoding", "accept-language", "cache-control", "range"),
    *("if-match", "if-none-match", "if-modified-since", "if-range"),
    *("user-agent", "kubectl-command", "kubectl-session", "sec-websocket-key"),
}
_TO_CLIENT = _BOTH_WAYS | {
    *("accept-ranges", "content-range", "content-disposition", "content-language", "allow"),
    *("etag", "last-modified", "vary", "retry-after", "warning", "audit-id"),
    *("x-kubernetes-pf-flowschema-uid", "x-kubernetes-pf-prioritylevel-uid"),
    *("sec-websocket-accept", _SUBPROTOCOLS, "x-accepted-stream-protocol-versions"),
}
ON_EVERY_ANSWER: Headers = [
    # A workload's page must not run with the dashboard's origin.
    ("content-security-policy", "sandbox; default-src 'none'; frame-ancestors 'none'"),
    ("x-content-type-options", "nosniff"),
    # Otherwise nginx holds back a watch's events.
    ("x-accel-buffering", "no"),
]


def asked_upgrade(headers: Headers) -> str:
    """For a request that asks for one."""
    asked = ", ".join(value for name, value in headers if name == "upgrade")
    if asked.lower() not in _UPGRADES:
        raise BadInput.at("", "The proxy upgrades only to WebSocket and SPDY/3.1. Use HTTP/1.1.")
    if has_body(headers):
        raise BadInput.at("", "A request for an upgrade may not have a body.")
    return _UPGRADES[asked.lower()]


def has_body(headers: Headers) -> bool:
    return any(
        name == "transfer-encoding" or (name == "content-length" and value.strip("0"))
        for name, value in headers
    )


def switching_to(protocol: str) -> Headers:
    return [("connection", "Upgrade"), ("upgrade", protocol)]


def for_cluster(headers: Headers) -> Headers:
    if any(name.startswith("impersonate-") for name, _ in headers):
        raise Forbidden(
            "fleetgraph sends every request as its caller, so --as, --as-group, --as-uid and "
            "Impersonate-* headers are refused. To see what others may do, use `fleetgraph can-i`."
        )
    kept = _kept(headers, _TO_CLUSTER)
    offered = [each for each in _listed(headers, _SUBPROTOCOLS) if _TOKEN_SUBPROTOCOL not in each]
    return [*kept, (_SUBPROTOCOLS, ", ".join(offered))] if offered else kept


def for_client(headers: Headers) -> Headers:
    """No shared cache may keep an answer, since it would serve it without a credential."""
    caching = [
        each
        for each in _listed(headers, "cache-control")
        if not each.lower().startswith(("public", "private", "s-maxage"))
    ]
    return [*_kept(headers, _TO_CLIENT), ("cache-control", ", ".join(["private", *caching]))]


def redirect_within(request: KubeRequest, server: str, location: str) -> str | None:
    """The location, relative to the request, so that it holds under any prefix. None if it leads
    out of the cluster: kubectl would follow it, and send its credential along."""
    try:
        base, found = urlsplit(server), urlsplit(urljoin(server + request.path, location))
    except ValueError:
        return None
    if found[:2] != base[:2] or has_dot_segment(found.path):
        return None
    path = found.path.removeprefix(f"{base.path}/").lstrip("/")
    up = "../" * (request.path.count("/") - 1)
    return f"./{up}{path}" + (f"?{found.query}" if found.query else "")


def _kept(headers: Headers, allowed: set[str]) -> Headers:
    """Each hop frames a body itself. A false length would spill into the connection's next use."""
    if any(name == "transfer-encoding" for name, _ in headers):
        allowed = allowed - {"content-length"}
    return [(name, value) for name, value in headers if name in allowed]


def _listed(headers: Headers, wanted: str) -> Iterable[str]:
    parts = (each for name, value in headers if name == wanted for each in value.split(","))
    return filter(None, map(str.strip, parts))
