"""The table of Kubernetes releases, with their components and their ends of life."""

from datetime import UTC, date, datetime, time
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from entities.base import Model
from entities.built_clusters.distribution import Distribution, check_version
from entities.versions.version import is_series, means, parsed, reported

REGISTRY = "registry.k8s.io"
KUBEADM_API_VERSION = "kubeadm.k8s.io/v1beta4"


def _writable(api_version: str) -> str:
    if api_version != KUBEADM_API_VERSION:
        raise ValueError(f"must be {KUBEADM_API_VERSION}, the only one that this server can write")
    return api_version


def _at_midnight(day: object) -> object:
    if isinstance(day, str) and len(day) == len("2030-01-31"):
        day = date.fromisoformat(day)
    return datetime.combine(day, time(), UTC) if type(day) is date else day


_Series = Annotated[str, StringConstraints(pattern=r"^1\.[1-9][0-9]$")]
_Release = Annotated[str, StringConstraints(pattern=r"^1\.[1-9][0-9]\.(0|[1-9][0-9]?)$")]
_K3s = Annotated[
    str, StringConstraints(pattern=r"^v1\.[1-9][0-9]\.(0|[1-9][0-9]?)\+k3s[1-9][0-9]?$")
]
_Tag = Annotated[str, StringConstraints(pattern=r"^v?[0-9]+\.[0-9]+[A-Za-z0-9_.-]{0,100}$")]
_Image = Annotated[
    str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9./:-]{0,200}:v?3\.[0-9a-z.-]+$")
]
_Word = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9./]{1,253}$")]


class _Strict(Model):
    model_config = ConfigDict(extra="forbid")


class RemovedApi(_Strict):
    """An API version that a series no longer serves."""

    api_version: _Word
    """Such as `flowcontrol.apiserver.k8s.io/v1beta3`."""
    kinds: list[_Word] = Field(default_factory=list)
    """The kinds that it lost; empty for all."""
    replacement: _Word | None = None
    """The API version to use instead, if there is one."""


class SeriesComponents(_Strict):
    """What a cluster of one series is built from."""

    release: _Release
    """The release that the series stands for with kubeadm, such as `1.36.5`."""
    k3s: _K3s = Field(alias="k3s")
    """The release that it stands for with k3s."""
    process_release: _Release | None = None
    """The one release that can be hosted as processes; null if there is none."""
    etcd: _Tag
    """The tag of etcd's image."""
    coredns: _Tag
    """The tag of CoreDNS's image."""
    pause: _Tag
    """The tag of the pause image."""
    kubeadm_api_version: Annotated[str, AfterValidator(_writable)]
    """The version of kubeadm's configuration."""
    kubeadm_gates: list[_Word] = Field(default_factory=list)
    """The feature gates of kubeadm that are turned on."""
    etcd_first: _Image | None = None
    """The image of the etcd that every member must have run before an upgrade to this series."""
    k3s_first: _K3s | None = Field(default=None, alias="k3sFirst")
    """The oldest k3s that can be upgraded to this series, because of its etcd."""

    @property
    def etcd_image(self) -> str:
        return f"{REGISTRY}/etcd:{self.etcd}"

    @property
    def coredns_image(self) -> str:
        return f"{REGISTRY}/coredns/coredns:{self.coredns}"

    def version_for(self, distribution: Distribution) -> str:
        return self.k3s if distribution is Distribution.K3S else f"v{self.release}"


class KubernetesSeries(_Strict):
    """One minor version of Kubernetes."""

    series: _Series
    """Such as `1.36`."""
    end_of_life: Annotated[datetime, BeforeValidator(_at_midnight)]
    """When upstream stops patching it. A cloud's own service may support it for longer."""
    is_default: bool = False
    """Whether new clusters in a cloud, and those hosted as pods, take it."""
    components: SeriesComponents | None = None
    """Null for a series that this server does not build."""
    removed_apis: list[RemovedApi] = Field(default_factory=list)
    """What it no longer serves."""
    notes: list[str] = Field(default_factory=list)
    """What to know before an upgrade to it. Upgrade plans repeat them."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.end_of_life.tzinfo is None:
            raise ValueError("needs an endOfLife that is a date, such as 2030-01-31")
        if parts := self.components:
            for release in filter(None, (parts.release, parts.k3s, parts.process_release)):
                if parsed(release).series != self.series:
                    raise ValueError(f"lists {release}, which is not of the series {self.series}")
        elif self.is_default:
            raise ValueError("is the default, so it needs components")
        return self


class VersionTable(_Strict):
    versions: list[KubernetesSeries] = Field(max_length=100)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        self.versions.sort(key=lambda each: each.series)
        if len({each.series for each in self.versions}) < len(self.versions):
            raise ValueError("lists a series twice")
        if sum(each.is_default for each in self.versions) != 1:
            raise ValueError("needs exactly one series with isDefault: true")
        return self

    @property
    def built(self) -> dict[str, SeriesComponents]:
        """By series, oldest first."""
        return {each.series: each.components for each in self.versions if each.components}

    @property
    def default(self) -> SeriesComponents:
        return self.built[next(each.series for each in self.versions if each.is_default)]

    @property
    def process_releases(self) -> list[str]:
        """Oldest first."""
        return [each.process_release for each in self.built.values() if each.process_release]

    def series_of(self, version: str | None) -> KubernetesSeries | None:
        found = reported(version)
        return next((it for it in self.versions if found and it.series == found.series), None)

    def components_of(self, version: str | None) -> SeriesComponents | None:
        """None if the table has been replaced by one without this series."""
        series = self.series_of(version)
        return series.components if series else None

    def end_of_life(self, version: str | None) -> datetime | None:
        series = self.series_of(version)
        return series.end_of_life if series else None

    def resolve(self, distribution: Distribution, text: str) -> str:
        """The version as its kubelet reports it, from a release or a series. Raises ValueError."""
        if parts := self.components_of(text):
            listed = parts.version_for(distribution)
            if is_series(text) or means(text, listed):
                return listed
            try:
                return check_version(distribution, text)
            except ValueError:
                pass
        raise ValueError(
            f"is not a supported {distribution} version; give one of {', '.join(self.built)}, or a "
            f"full release of one, such as {self.default.version_for(distribution)}"
        )
