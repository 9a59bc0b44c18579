"""What the timeline says about requests: never a body, a query, or a path inside a workload."""

from collections import Counter
from dataclasses import dataclass
from http.client import responses

from entities.base import json_object
from entities.events.event import AuditAction
from entities.proxy.protobuf import field_at
from entities.proxy.request import SESSIONS, KubeRequest

MAX_INSPECTED_BYTES = 2**20
"""Of a body, which is read only for a new object's name and a deletion's `dryRun`."""
OWN_EVENTS_FOR_WRITES, OWN_EVENTS_FOR_SESSIONS, OWN_EVENTS_FOR_REPEATS = 10, 60, 3

_LONGEST_NAME = 253
_ACTIONS = dict(
    zip(SESSIONS, (AuditAction.EXEC, AuditAction.ATTACH, AuditAction.PORT_FORWARD), strict=True)
)
_SELF_REVIEWS = (
    "selfsubjectreviews.authentication.k8s.io",
    "selfsubjectaccessreviews.authorization.k8s.io",
    "selfsubjectrulesreviews.authorization.k8s.io",
)
_PROTOBUF = b"k8s\0"
# Field numbers: the envelope's object, then its metadata and name, or DeleteOptions' dryRun.
_NAME, _GENERATE_NAME, _DRY_RUN = (2, 1, 1), (2, 1, 2), (2, 5)
_WITH_DRY_RUNS = ("", "status", "scale", "eviction", "finalize", "approval", "resize")


@dataclass(frozen=True)
class Activity:
    action: AuditAction
    verb: str
    object: str
    """Such as `deployments.apps/web/scale`."""
    namespace: str | None
    status: int | None
    """None if no answer came."""

    @property
    def result(self) -> str:
        if self.status is None:
            return "no answer"
        return f"{self.status} {responses.get(self.status, '')}".strip()


def activity_of(request: KubeRequest, body: bytes | None, status: int | None) -> Activity | None:
    """None for what changes nothing. `body` is None if it was not read whole."""
    target = request.target
    # A GET can run commands too: through exec, or a kubelet's WebSocket.
    connects = target.subresource in SESSIONS or (
        request.upgrade and target.subresource not in ("", "log")
    )
    if not connects and (
        not request.is_write or target.resource in _SELF_REVIEWS or _is_dry_run(request, body)
    ):
        return None
    name = target.name or (_new_name(body) if request.method == "POST" and body else "")
    parts = (target.resource, name, target.subresource) if target.resource else (request.path,)
    return Activity(
        _ACTIONS.get(target.subresource, AuditAction.KUBERNETES_WRITE),
        request.verb,
        "/".join(_printable(each) for each in parts if each),
        _printable(target.namespace) if target.namespace else None,
        status,
    )


def needs_body(request: KubeRequest) -> bool:
    return request.method == "DELETE" or (request.method == "POST" and not request.target.name)


def _is_dry_run(request: KubeRequest, body: bytes | None) -> bool:
    """Wherever the API server might ignore `dryRun`, the request counts as real."""
    if not request.target.resource or request.target.subresource not in _WITH_DRY_RUNS:
        return False
    if request.method != "DELETE" or body == b"":
        return request.parameters.get("dryRun") == ["All"]
    # A deletion that has a body takes its options from there alone.
    if body and body.startswith(_PROTOBUF):
        return field_at(body[len(_PROTOBUF) :], _DRY_RUN) == b"All"
    return (json_object(body or b"") or {}).get("dryRun") == ["All"]


def _new_name(body: bytes) -> str:
    if body.startswith(_PROTOBUF):
        name, prefix = (
            field_at(body[len(_PROTOBUF) :], each).decode(errors="replace")
            for each in (_NAME, _GENERATE_NAME)
        )
    else:
        found = (json_object(body) or {}).get("metadata")
        metadata = found if isinstance(found, dict) else {}
        name, prefix = (
            value if isinstance(value := metadata.get(key), str) else ""
            for key in ("name", "generateName")
        )
    return name or (prefix and f"{prefix}*")


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else "?" for each in text[:_LONGEST_NAME])


class Burst:
    """One caller's recent activity in one cluster. The first few get an event each, and the rest
    are summed up, so that a Helm install or a controller cannot flood the timeline."""

    def __init__(self) -> None:
        self.summed = Counter[Activity]()
        self._seen = Counter[Activity]()
        self._writes = self._sessions = 0

    def gets_own_event(self, activity: Activity) -> bool:
        """If not, it is added to `summed`."""
        if activity.action is not AuditAction.KUBERNETES_WRITE:
            self._sessions += 1
            if self._sessions <= OWN_EVENTS_FOR_SESSIONS:
                return True
        elif self._writes < OWN_EVENTS_FOR_WRITES and self._seen[activity] < OWN_EVENTS_FOR_REPEATS:
            self._writes += 1
            self._seen[activity] += 1
            return True
        self.summed[activity] += 1
        return False

    def next_period(self) -> None:
        """What was being summed up goes on being so."""
        self._seen = Counter(dict.fromkeys(self.summed, OWN_EVENTS_FOR_REPEATS))
        self._writes = self._sessions = 0
        self.summed = Counter()
