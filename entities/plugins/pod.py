"""The pod that installs or uninstalls a plugin: a part of Kubernetes' PodSpec, with its names."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from entities.base import Model
from entities.errors import BadInput, Violation
from entities.kubernetes.scheduling import Toleration
from entities.labels import Labels
from entities.names import Line, Name
from entities.plugins.volumes import PluginVolume, PluginVolumeMount, Required, exactly_one

MAX_POD_BYTES = 512 * 1024

_Quantities = dict[Required, Required]
_UserId = Annotated[int, Field(ge=0)]
_Script = Annotated[str, StringConstraints(max_length=MAX_POD_BYTES)]


class PluginObjectName(Model):
    """Names an object in the plugin's namespace."""

    name: Required
    """The object's name."""


class PluginEnvObject(PluginObjectName):
    """A Secret or ConfigMap in the plugin's namespace."""

    optional: bool = False
    """Start even if it is missing."""


class PluginEnvKey(PluginEnvObject):
    """One key of a Secret or ConfigMap in the plugin's namespace."""

    key: Required
    """The key."""


class PluginEnvField(Model):
    """A field of the pod."""

    field_path: Required
    """Such as `metadata.namespace` or `spec.nodeName`."""


class PluginEnvVarSource(Model):
    """Where the cluster finds a variable's value. Give exactly one field."""

    secret_key_ref: PluginEnvKey | None = None
    """A key of a Secret."""
    config_map_key_ref: PluginEnvKey | None = None
    """A key of a ConfigMap."""
    field_ref: PluginEnvField | None = None
    """A field of the pod."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        return exactly_one(self, "secretKeyRef", "configMapKeyRef", "fieldRef")


class PluginEnvVar(Model):
    """An environment variable."""

    name: Required
    """Its name, unique in the container."""
    value: _Script | None = Field(default=None, repr=False)
    """Stored sealed. Viewers read `********`, and sending that back keeps the stored value."""
    value_from: PluginEnvVarSource | None = None
    """Takes the value from the cluster instead."""

    @model_validator(mode="after")
    def _has_one_value(self) -> Self:
        if self.value and self.value_from:
            raise BadInput.at("valueFrom", "cannot be combined with value; give one of them")
        return self


class PluginEnvFromSource(Model):
    """A variable for each key of an object. Give `secretRef` or `configMapRef`."""

    secret_ref: PluginEnvObject | None = None
    """A Secret."""
    config_map_ref: PluginEnvObject | None = None
    """A ConfigMap."""
    prefix: Line | None = None
    """Put before each key."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        return exactly_one(self, "secretRef", "configMapRef")


class PluginResources(Model):
    """Quantities by resource, as strings: `{cpu: "100m", memory: "64Mi"}`."""

    requests: _Quantities | None = None
    """What the scheduler reserves."""
    limits: _Quantities | None = None
    """The most that the container may use."""


class PluginCapabilities(Model):
    """Changes to a container's Linux capabilities."""

    add: list[Required] = Field(default_factory=list)
    """Such as `NET_ADMIN`."""
    drop: list[Required] = Field(default_factory=list)
    """Such as `ALL`."""


class PluginSeccompProfile(Model):
    """The system calls that a container may make."""

    type: Required
    """`RuntimeDefault`, `Unconfined` or `Localhost`."""
    localhost_profile: Line | None = None
    """The profile's file on the node, for `Localhost`."""


class PluginSecurityContext(Model):
    """A container's privileges. The cluster's admission rules still apply."""

    privileged: bool | None = None
    """Gives it the rights of root on its node."""
    allow_privilege_escalation: bool | None = None
    """Whether a process may gain rights that its parent lacks."""
    run_as_user: _UserId | None = None
    """The user id of its processes."""
    run_as_group: _UserId | None = None
    """Their group id."""
    run_as_non_root: bool | None = None
    """Refuse to start as root."""
    read_only_root_filesystem: bool | None = None
    """Only volumes can be written to."""
    capabilities: PluginCapabilities | None = None
    """Linux capabilities to add and drop."""
    seccomp_profile: PluginSeccompProfile | None = None
    """The system calls that it may make."""


class PluginImagePullPolicy(StrEnum):
    """When a node pulls an image."""

    ALWAYS = "Always"
    IF_NOT_PRESENT = "IfNotPresent"
    NEVER = "Never"


class PluginContainer(Model):
    """A program that runs to its end. Any exit code but 0 is a failure."""

    name: Name
    """Unique among the pod's containers and init containers."""
    image: Required
    """The image to run."""
    image_pull_policy: PluginImagePullPolicy | None = None
    """Kubernetes' default when absent."""
    command: list[_Script] = Field(default_factory=list)
    """Replaces the image's entry point. Viewers can read it, so keep secrets in `env`."""
    args: list[_Script] = Field(default_factory=list)
    """Replaces the image's arguments. Viewers can read them."""
    working_dir: Line | None = None
    """The directory to start in."""
    env: list[PluginEnvVar] = Field(default_factory=list)
    """Environment variables."""
    env_from: list[PluginEnvFromSource] = Field(default_factory=list)
    """Secrets and ConfigMaps whose keys become variables."""
    volume_mounts: list[PluginVolumeMount] = Field(default_factory=list)
    """Where the pod's volumes appear."""
    resources: PluginResources | None = None
    """What it reserves and what it may use."""
    security_context: PluginSecurityContext | None = None
    """Its privileges."""


class PluginPod(Model):
    """A pod that runs once on a cluster, as a Job."""

    containers: list[PluginContainer] = Field(min_length=1)
    """They run side by side, and all must succeed."""
    init_containers: list[PluginContainer] = Field(default_factory=list)
    """They run first, one after the other."""
    volumes: list[PluginVolume] = Field(default_factory=list)
    """What the containers can mount."""
    service_account_name: Line | None = None
    """Gives the pod its rights in the cluster. It must exist in the plugin's namespace."""
    image_pull_secrets: list[PluginObjectName] = Field(default_factory=list)
    """Secrets with the credentials of private registries."""
    node_selector: Labels | None = None
    """Labels that the pod's node must have."""
    tolerations: list[Toleration] = Field(default_factory=list)
    """The taints that it puts up with."""
    priority_class_name: Line | None = None
    """Its PriorityClass."""
    host_network: bool = False
    """Use the node's network, as an installer of the pod network has to."""
    host_pid: bool = Field(default=False, alias="hostPID")
    """See the node's processes."""

    def all_containers(self) -> Iterator[tuple[str, PluginContainer]]:
        """Each with its path."""
        groups = {"initContainers": self.init_containers, "containers": self.containers}
        for group, containers in groups.items():
            for index, container in enumerate(containers):
                yield f"{group}.{index}", container

    def variables(self) -> Iterator[tuple[str, PluginContainer, PluginEnvVar]]:
        for path, container in self.all_containers():
            for index, variable in enumerate(container.env):
                yield f"{path}.env.{index}", container, variable

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(self.model_dump_json(exclude_defaults=True).encode()) > MAX_POD_BYTES:
            raise ValueError(f"may take at most {MAX_POD_BYTES // 1024} KiB as JSON")
        volumes = {volume.name for volume in self.volumes}
        faults = [
            *_repeats((f"volumes.{n}", volume.name) for n, volume in enumerate(self.volumes)),
            *_repeats((path, container.name) for path, container in self.all_containers()),
        ]
        for path, container in self.all_containers():
            faults += _repeats((f"{path}.env.{n}", v.name) for n, v in enumerate(container.env))
            faults += (
                Violation(f"{path}.volumeMounts.{n}.name", "names none of the pod's volumes")
                for n, mount in enumerate(container.volume_mounts)
                if mount.name not in volumes
            )
        BadInput.raise_for(faults)
        return self


def _repeats(named: Iterator[tuple[str, str]]) -> Iterator[Violation]:
    seen = set()
    for path, name in named:
        if name in seen:
            yield Violation(f"{path}.name", "is used twice; choose another name")
        seen.add(name)
