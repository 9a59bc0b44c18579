"""What a machine is told about the node that it is to become."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from ipaddress import IPv4Network

from pydantic import TypeAdapter

from adapters.cloud import Cloud
from entities.built_clusters.distribution import Distribution, check_version
from entities.clouds.cloud import API_PORT
from entities.kubernetes.scheduling import Taint, TaintEffect
from entities.labels import Labels

_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,252}", re.ASCII)
_REGISTRY = re.compile(rf"\*|{_NAME.pattern}(:\d{{1,5}})?", re.ASCII)
_MIRROR = re.compile(r"https?://[!-~]+")
_LABELS: TypeAdapter[Labels] = TypeAdapter(Labels)
_CONTROL_PLANE_TAINT = Taint(
    key="node-role.kubernetes.io/control-plane", effect=TaintEffect.NO_SCHEDULE
)
_RESERVED_LABEL = re.compile(r"(.*\.)?(kubernetes|k8s)\.io/.*")
_KUBELET_LABEL = re.compile(
    r"(.*\.)?(kubelet|node)\.kubernetes\.io/.*|topology\.kubernetes\.io/(region|zone)"
)
_MAX_BOOT_LABEL_BYTES = 2048

Mirrors = Mapping[str, Sequence[str]]
"""URLs by registry host, or by `*` for all."""


class NodeRole(StrEnum):
    FIRST = "first"
    """The control-plane node that founds the cluster. Its replacement is a `CONTROL_PLANE`."""
    CONTROL_PLANE = "control-plane"
    WORKER = "worker"


@dataclass(frozen=True)
class NodeBoot:
    """Raises ValueError for a value that could escape a path or a list of flags."""

    cluster_id: str
    node_name: str
    """Also the machine's name."""
    cloud: Cloud
    region: str
    distribution: Distribution
    version: str
    role: NodeRole
    endpoint: str
    """The API server's stable host name or IP address."""
    pod_cidr: str
    service_cidr: str
    dns_domain: str
    registry_mirrors: Mirrors = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: Sequence[Taint] = ()
    gpu: bool = False
    remote: bool = False
    """Whether the machine is in another network than the control plane."""
    disabled_addons: Sequence[str] = ()
    """What k3s would otherwise install."""
    restores: bool = False
    """Whether a `FIRST` node waits for a snapshot, and founds the cluster from that."""

    def __post_init__(self) -> None:
        for name in ("cluster_id", "node_name", "region", "endpoint", "dns_domain"):
            if not _NAME.fullmatch(getattr(self, name)):
                raise ValueError(f"{name} must be up to 253 letters, digits, '.', '_' or '-'")
        check_version(self.distribution, self.version)
        IPv4Network(self.pod_cidr)
        if IPv4Network(self.service_cidr).num_addresses < 16:
            raise ValueError("service_cidr is too small; give a /28 or larger")
        for registry, mirrors in self.registry_mirrors.items():
            if not _REGISTRY.fullmatch(registry):
                raise ValueError("a mirrored registry is a host with an optional port, or '*'")
            if not all(map(_MIRROR.fullmatch, mirrors)):
                raise ValueError("a mirror is an http or https URL in ASCII, without spaces")
        for labels in (self.labels, *({taint.key: taint.value or ""} for taint in self.taints)):
            _LABELS.validate_python(labels)

    @property
    def release(self) -> str:
        return check_version(self.distribution, self.version)

    @property
    def api_address(self) -> str:
        return f"{self.endpoint}:{API_PORT}"

    @property
    def first_taints(self) -> list[Taint]:
        own = [] if self.role == NodeRole.WORKER else [_CONTROL_PLANE_TAINT]
        return list({(each.key, each.effect): each for each in (*own, *self.taints)}.values())

    @property
    def first_labels(self) -> list[str]:
        """As `key=value`: those that a kubelet may give itself, as far as user data has room."""
        chosen, room = [], _MAX_BOOT_LABEL_BYTES
        for key, value in self.labels.items():
            term = f"{key}={value}"
            allowed = _KUBELET_LABEL.fullmatch(key) or not _RESERVED_LABEL.fullmatch(key)
            if allowed and len(term) < room:
                chosen.append(term)
                room -= len(term) + 1
        return chosen
