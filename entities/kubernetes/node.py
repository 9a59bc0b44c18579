"""The spec and status of a Node.

The list of images and the conditions' heartbeat times are left out: they change all the time, and
each change would be a write.
"""

from typing import Self

from pydantic import Field, model_validator

from entities.base import Long, Model
from entities.kubernetes.conditions import Condition, holds
from entities.kubernetes.quantity import to_thousandths, to_units
from entities.kubernetes.scheduling import Taint


class NodeSpec(Model):
    """The settings of a node."""

    pod_cidr: str | None = Field(default=None, alias="podCIDR")
    """The address range its pods draw from."""
    pod_cidrs: list[str] | None = Field(default=None, alias="podCIDRs")
    """The address ranges its pods draw from, one for each IP family."""
    provider_id: str | None = Field(default=None, alias="providerID")
    """Identifies the machine at its cloud provider."""
    taints: list[Taint] | None = None
    """Marks that repel pods without a matching toleration."""
    unschedulable: bool | None = None
    """Whether it is cordoned, so that it takes no new pods."""


class NodeAddress(Model):
    """One way to reach a node."""

    address: str
    """An IP address or a host name."""
    type: str
    """What sort of address it is, such as `InternalIP`, `ExternalIP` or `Hostname`."""


class NodeSwapStatus(Model):
    """The swap space of a node."""

    capacity: Long | None = None
    """Its size in bytes."""


class NodeSystemInfo(Model):
    """The machine and the software of a node."""

    architecture: str | None = None
    """Processor family, such as `amd64` or `arm64`."""
    boot_id: str | None = Field(default=None, alias="bootID")
    """An identifier that changes at every reboot."""
    container_runtime_version: str | None = None
    """Name and version of the container runtime."""
    kernel_version: str | None = None
    """Release of the running kernel."""
    kubelet_version: str | None = None
    """The Kubernetes version the node runs."""
    kube_proxy_version: str | None = None
    """Version of kube-proxy; unreliable, and empty on recent clusters."""
    machine_id: str | None = Field(default=None, alias="machineID")
    """Identifies the installation of the operating system."""
    operating_system: str | None = None
    """Family of the operating system, such as `linux`."""
    os_image: str | None = None
    """Name and release of the distribution."""
    swap: NodeSwapStatus | None = None
    """Swap space, if the node reports any."""
    system_uuid: str | None = Field(default=None, alias="systemUUID")
    """Identifies the hardware or the virtual machine."""


class NodeStatus(Model):
    """The state of a node as its cluster reports it."""

    addresses: list[NodeAddress] | None = None
    """Its IP addresses and host names."""
    allocatable: dict[str, str] | None = None
    """The share of `capacity` that pods may use."""
    capacity: dict[str, str] | None = None
    """All its resources as quantities, under keys such as `cpu`, `memory` and `pods`."""
    conditions: list[Condition] | None = None
    """Its readiness, and shortages such as `MemoryPressure`."""
    cpu_millicores: Long | None = None
    """Its processors in thousandths of a core, worked out from `capacity`."""
    display_status: str | None = None
    """What kubectl prints under STATUS: `Ready`, `NotReady` or `Unknown`, and after it
    `,SchedulingDisabled` if it is cordoned."""
    is_ready: bool = False
    """Whether its `Ready` condition is `True`."""
    memory_bytes: Long | None = None
    """Its memory in bytes, worked out from `capacity`."""
    node_info: NodeSystemInfo | None = None
    """Its machine, operating system and software versions."""

    @model_validator(mode="after")
    def _summarise(self) -> Self:
        capacity = self.capacity or {}
        self.cpu_millicores = to_thousandths(capacity.get("cpu"))
        self.memory_bytes = to_units(capacity.get("memory"))
        self.is_ready = holds("Ready", self.conditions)
        return self
