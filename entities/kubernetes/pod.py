"""The spec and status of a Pod.

Viewers read these, so whatever can carry a secret has no field here: environments, commands,
arguments, probes, and the messages of container states, which quote commands and log tails.
"""

from datetime import datetime
from enum import StrEnum
from typing import Self

from pydantic import Field, model_validator

from entities.base import Model
from entities.kubernetes.conditions import Condition, holds
from entities.kubernetes.integers import INT_RANGE
from entities.kubernetes.references import TypedLocalObjectReference
from entities.kubernetes.scheduling import Toleration
from entities.workloads.images import WithImages


class ContainerPort(Model):
    """A port that a container declares."""

    container_port: int
    """Its number at the pod's address."""
    host_ip: str | None = Field(default=None, alias="hostIP")
    """The node address on which `hostPort` is opened."""
    host_port: int | None = None
    """A port of the node that forwards to it."""
    name: str | None = None
    """A name by which services can target it."""
    protocol: str | None = None
    """`TCP`, `UDP` or `SCTP`."""


class ResourceRequirements(Model):
    """The processor time, memory and devices of a container, as quantities."""

    limits: dict[str, str] | None = None
    """The most it may use."""
    requests: dict[str, str] | None = None
    """What the scheduler reserves for it."""


class Container(Model):
    """One program of a pod, without its environment or command line."""

    name: str
    """Tells it from the pod's other containers."""
    image: str | None = None
    """The image it was asked to run."""
    ports: list[ContainerPort] | None = None
    """The ports it declares."""
    resources: ResourceRequirements | None = None
    """What it reserves and what it may use."""
    restart_policy: str | None = None
    """Its own rule for restarts. `Always` makes an init container a sidecar."""


class PersistentVolumeClaimVolumeSource(Model):
    """A pod's use of a claim."""

    claim_name: str
    """The claim, which is in the pod's namespace."""
    read_only: bool | None = None
    """Whether mounts are kept from writing."""


class PodVolume(Model):
    """A volume of a pod; of its possible sources only a claim is shown."""

    name: str
    """What the pod's containers call it."""
    persistent_volume_claim: PersistentVolumeClaimVolumeSource | None = None
    """Set when a claim provides the storage."""


class PodRestartPolicy(StrEnum):
    """When a pod's containers are started again after they exit."""

    ALWAYS = "Always"
    NEVER = "Never"
    ON_FAILURE = "OnFailure"


class PodSpec(Model):
    """What a pod runs, and where."""

    containers: list[Container] | None = None
    """Its main programs."""
    ephemeral_containers: list[Container] | None = None
    """Those that were added to debug it."""
    init_containers: list[Container] | None = None
    """Set-up steps and sidecars, started in order before the main programs."""
    node_name: str | None = None
    """The node it was placed on; absent until it is scheduled."""
    node_selector: dict[str, str] | None = None
    """Labels that its node must have."""
    restart_policy: PodRestartPolicy | None = None
    """When its containers are started again."""
    service_account_name: str | None = None
    """The identity it has towards the Kubernetes API."""
    tolerations: list[Toleration] | None = None
    """The taints it puts up with."""
    volumes: list[PodVolume] | None = None
    """The storage its containers can mount."""


class ContainerStateWaiting(Model):
    """A container that has yet to start, or to start again."""

    reason: str | None = None
    """What holds it up, such as `ImagePullBackOff` or `CrashLoopBackOff`."""


class ContainerStateRunning(Model):
    """A container that is executing."""

    started_at: datetime | None = None
    """When this run began."""


class ContainerStateTerminated(Model):
    """A run of a container that has ended."""

    exit_code: int
    """What the process returned; zero means success."""
    finished_at: datetime | None = None
    """When the run ended."""
    reason: str | None = None
    """Why it ended, such as `Completed`, `Error` or `OOMKilled`."""
    signal: int | None = None
    """The signal that ended it, if one is known."""
    started_at: datetime | None = None
    """When the run began."""


class ContainerState(Model):
    """What a container is doing; at most one field is set."""

    running: ContainerStateRunning | None = None
    """Set while it executes."""
    terminated: ContainerStateTerminated | None = None
    """Set once it has exited."""
    waiting: ContainerStateWaiting | None = None
    """Set while it waits to start."""


class ContainerStatus(Model):
    """The state of one container as its node reports it."""

    name: str
    """The container that is meant."""
    image: str | None = None
    """The image it really runs, as the runtime names it."""
    last_state: ContainerState | None = None
    """How its previous run ended."""
    ready: bool
    """Whether it passes its readiness check."""
    restart_count: int
    """How often it was started again."""
    started: bool | None = None
    """Whether it runs and has passed its startup check."""
    state: ContainerState | None = None
    """What it is doing now."""


class PodIP(Model):
    """One address of a pod."""

    ip: str
    """An IPv4 or IPv6 address."""


class PodPhase(StrEnum):
    """Where a pod stands between its creation and its end."""

    FAILED = "Failed"
    PENDING = "Pending"
    RUNNING = "Running"
    SUCCEEDED = "Succeeded"
    UNKNOWN = "Unknown"


class PodQOSClass(StrEnum):
    """How firmly a pod's resources are reserved, and so how late it is likely to be evicted."""

    BEST_EFFORT = "BestEffort"
    BURSTABLE = "Burstable"
    GUARANTEED = "Guaranteed"


class PodStatus(WithImages):
    """The state of a pod as its cluster reports it."""

    conditions: list[Condition] | None = None
    """Its milestones, such as `PodScheduled` and `Ready`."""
    container_statuses: list[ContainerStatus] | None = None
    """The state of each main container."""
    display_restarts: int | None = None
    """What kubectl prints under RESTARTS. Init containers other than sidecars count only until the
    pod is initialised."""
    display_status: str | None = None
    """What kubectl prints under STATUS, such as `CrashLoopBackOff`, `Init:0/2` or `Terminating`."""
    host_ip: str | None = Field(default=None, alias="hostIP")
    """Address of its node."""
    init_container_statuses: list[ContainerStatus] | None = None
    """The state of each init container."""
    is_ready: bool = False
    """Whether its `Ready` condition is `True`."""
    message: str | None = None
    """Why it is in this phase, written for people."""
    owner: TypedLocalObjectReference | None = None
    """What controls it. For a Deployment's pod that is the Deployment, not its ReplicaSet."""
    phase: PodPhase | None = None
    """Whether it is starting, running or finished. `displayStatus` tells how that is going."""
    pod_ip: str | None = Field(default=None, alias="podIP")
    """Its primary address."""
    pod_ips: list[PodIP] | None = Field(default=None, alias="podIPs")
    """Its addresses, one for each IP family."""
    qos_class: PodQOSClass | None = None
    """How firmly its resources are reserved."""
    ready_containers: int | None = None
    """How many of `totalContainers` are ready: what kubectl prints under READY."""
    reason: str | None = None
    """A one-word cause of its phase, such as `Evicted`."""
    restarts: int = 0
    """Restarts of all its containers together, init containers included."""
    start_time: datetime | None = None
    """When its node took it on."""
    total_containers: int | None = None
    """How many main containers and sidecars it has."""

    @model_validator(mode="after")
    def _summarise(self) -> Self:
        containers = [*(self.init_container_statuses or ()), *(self.container_statuses or ())]
        restarts = sum(container.restart_count for container in containers)
        self.restarts = max(0, min(restarts, INT_RANGE[-1]))
        self.is_ready = holds("Ready", self.conditions)
        return self
