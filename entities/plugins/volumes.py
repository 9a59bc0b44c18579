"""The volumes of a plugin's pod, with Kubernetes' names."""

from typing import Annotated, Self, TypeVar

from pydantic import AfterValidator, Field, model_validator

from entities.base import Model
from entities.names import Line, Name

M = TypeVar("M", bound=Model)


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


Required = Annotated[Line, AfterValidator(_not_blank)]
_Mode = Annotated[int, Field(ge=0, le=0o777)]


def exactly_one(model: M, *choices: str) -> M:
    if len(model.document().keys() & choices) != 1:
        raise ValueError(f"needs exactly one of {', '.join(choices)}")
    return model


class PluginKeyToPath(Model):
    """The file that a key becomes."""

    key: Required
    """The key."""
    path: Required
    """The file's path within the volume."""
    mode: _Mode | None = None
    """Its permission bits, in decimal."""


class _Files(Model):
    items: list[PluginKeyToPath] = Field(default_factory=list)
    """The keys to show; all of them when empty."""
    default_mode: _Mode | None = None
    """The files' permission bits, in decimal: 493 is `rwxr-xr-x`."""
    optional: bool = False
    """Start even if the object is missing."""


class PluginConfigMapVolume(_Files):
    """The keys of a ConfigMap, as files."""

    name: Required
    """A ConfigMap in the plugin's namespace."""


class PluginSecretVolume(_Files):
    """The keys of a Secret, as files."""

    secret_name: Required
    """A Secret in the plugin's namespace."""


class PluginEmptyDirVolume(Model):
    """A directory that lasts as long as the pod."""

    medium: Line | None = None
    """`Memory`, or absent for the node's disk."""
    size_limit: Line | None = None
    """A quantity such as `1Gi`."""


class PluginHostPathVolume(Model):
    """A file or directory of the node."""

    path: Required
    """Its path on the node."""
    type: Line | None = None
    """What must be there, such as `Directory` or `DirectoryOrCreate`."""


class PluginClaimVolume(Model):
    """The storage of a PersistentVolumeClaim."""

    claim_name: Required
    """A claim in the plugin's namespace."""
    read_only: bool = False
    """Keep mounts from writing."""


class PluginVolume(Model):
    """Storage that a plugin's containers can mount. Give exactly one source."""

    name: Name
    """What `volumeMounts` call it."""
    config_map: PluginConfigMapVolume | None = None
    """The keys of a ConfigMap."""
    secret: PluginSecretVolume | None = None
    """The keys of a Secret."""
    empty_dir: PluginEmptyDirVolume | None = None
    """Scratch space; `{}` is enough."""
    host_path: PluginHostPathVolume | None = None
    """A file or directory of the node."""
    persistent_volume_claim: PluginClaimVolume | None = None
    """The storage of a claim."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        sources = "configMap", "secret", "emptyDir", "hostPath", "persistentVolumeClaim"
        return exactly_one(self, *sources)


class PluginVolumeMount(Model):
    """Where a volume appears in a container."""

    name: Required
    """One of the pod's volumes."""
    mount_path: Required
    """The path in the container."""
    sub_path: Line | None = None
    """Mount only this part of the volume."""
    read_only: bool = False
    """Keep the container from writing."""
