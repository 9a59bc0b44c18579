"""Cluster plugins: a pod that installs something on many clusters, and one that removes it."""

from collections.abc import Callable
from enum import StrEnum
from functools import partial
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from entities.base import Internal, Model
from entities.errors import BadInput, Violation
from entities.labels import Selector, selects
from entities.names import Line, Name, is_name
from entities.plugins.pod import PluginPod
from entities.plugins.volumes import exactly_one
from entities.records.kind import Kind
from entities.records.record import MASK, MetadataIn
from entities.records.search import BOOLEAN, Matches, MatchFilterIn, NamedSearch
from entities.records.status import ReconciledRecord
from entities.records.visibility import Hidden

DEFAULT_NAMESPACE = "default"
MAX_NAMED_CLUSTERS = 10_000

_BackoffLimit = Annotated[int, Field(ge=0, le=20)]
_Timeout = Annotated[int, Field(ge=1, le=24 * 3600)]


class PluginAction(StrEnum):
    """Which of a plugin's pods is meant."""

    INSTALL = "install"
    UNINSTALL = "uninstall"


class PluginTargets(Model):
    """The clusters that get a plugin, now or once they match. Give exactly one field."""

    cluster_names: list[Name] | None = Field(default=None, max_length=MAX_NAMED_CLUSTERS)
    """Clusters by name. They need not exist yet."""
    selector: Selector | None = None
    """A selector over the clusters' labels, such as `env=prod`. The empty one matches all."""

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        return exactly_one(self, "clusterNames", "selector")

    def matcher(self) -> Callable[[str, dict[str, str] | None], bool]:
        """A test of a cluster's name and labels."""
        if self.selector is None:
            names = set(self.cluster_names or ())
            return lambda name, _labels: name in names
        matches = partial(selects, self.selector)
        return lambda _name, labels: matches(labels)


class PluginPods(Model):
    """The part of a spec that is sealed. The stored spec has masks for its env values."""

    install: PluginPod
    """Runs on each target, and again whenever it changes. It should be safe to repeat."""
    uninstall: PluginPod | None = None
    """Runs when a cluster stops being a target or the plugin is deleted."""

    def pod(self, action: PluginAction) -> PluginPod | None:
        return self.install if action is PluginAction.INSTALL else self.uninstall

    def masked(self) -> Self:
        copy = self.model_copy(deep=True)
        for pod in filter(None, map(copy.pod, PluginAction)):
            for _, _, variable in pod.variables():
                variable.value = variable.value and MASK
        return copy

    def unmasked(self, stored: "PluginPods | None") -> Self:
        """With each mask replaced by the stored value of the same container and variable."""
        copy, faults = self.model_copy(deep=True), []
        for action in PluginAction:
            pod, old = copy.pod(action), stored.pod(action) if stored else None
            known = {(c.name, v.name): v.value for _, c, v in old.variables()} if old else {}
            for path, container, variable in pod.variables() if pod else ():
                if variable.value == MASK:
                    variable.value = known.get((container.name, variable.name))
                    if not variable.value:
                        faults.append(Violation(f"{action}.{path}.value", _NOTHING_TO_KEEP))
        BadInput.raise_for(faults)
        return copy


_NOTHING_TO_KEEP = (
    "is the mask, but no value is stored for this variable in a container of this name; "
    "send the value itself"
)


class ClusterPluginSpec(PluginPods):
    """What a plugin runs, and where."""

    targets: PluginTargets
    """The clusters that get the plugin."""
    backoff_limit: _BackoffLimit = 2
    """How often a failed pod is started again before the run fails: 0 to 20, by default 2."""
    timeout_seconds: _Timeout = 600
    """How long a run may take, with all its attempts: up to a day, by default 600."""

    def pods(self) -> PluginPods:
        return PluginPods(install=self.install, uninstall=self.uninstall)

    def with_pods(self, pods: PluginPods) -> Self:
        return self.model_copy(update=dict(pods))


class PluginSummary(Model):
    """How many of a plugin's installations are in each phase."""

    total: int = 0
    """All of them."""
    pending: int = 0
    """About to run."""
    installing: int = 0
    """The install is running."""
    installed: int = 0
    """The install succeeded."""
    install_failed: int = 0
    """The install failed."""
    uninstalling: int = 0
    """The uninstall is running."""
    uninstall_failed: int = 0
    """The uninstall failed."""
    unreachable: int = 0
    """Waiting for their cluster."""


class ClusterPlugin(ReconciledRecord):
    """Software that a Job installs on each of many clusters, in `metadata.namespace`."""

    spec: ClusterPluginSpec
    """What it runs, and where."""
    summary: PluginSummary = Field(default_factory=PluginSummary)
    """How far it has come across its clusters."""
    install_revision: int = 1
    """Rises whenever `spec.install` changes."""
    uninstall_revision: int = 1
    """Rises whenever `spec.uninstall` changes."""
    is_operators: Annotated[bool, Internal] = False
    """An operator wrote its spec, so it may run in clusters on the server's own machine."""
    retries: Annotated[int, Internal] = 0

    def revision_of(self, action: PluginAction) -> int:
        return self.install_revision if action is PluginAction.INSTALL else self.uninstall_revision


def _in_valid_namespace(metadata: MetadataIn) -> MetadataIn:
    if metadata.namespace and not is_name(metadata.namespace):
        raise BadInput.at("namespace", "must be 1 to 63 lowercase letters, digits or inner hyphens")
    return metadata


class ClusterPluginIn(Model):
    """A plugin to create."""

    display_name: Line
    """The name to show to people."""
    metadata: Annotated[MetadataIn, AfterValidator(_in_valid_namespace)]
    """The name and labels. The Jobs run in `namespace`, `default` by default, which is created."""
    spec: ClusterPluginSpec
    """What it runs, and where."""


class ClusterPluginSpecChange(Model):
    """Changes to a plugin's spec. A field that is given is replaced whole; the others stay."""

    install: PluginPod | None = None
    """If it differs from the stored one, it runs on every target."""
    uninstall: PluginPod | None = None
    """Runs when a cluster stops being a target or the plugin is deleted."""
    remove_uninstall: bool = False
    """Have no uninstall from now on."""
    targets: PluginTargets | None = None
    """New targets get the install, and dropped ones the uninstall."""
    backoff_limit: _BackoffLimit | None = None
    """How often a failed pod is started again in later runs: 0 to 20."""
    timeout_seconds: _Timeout | None = None
    """How long later runs may take: up to a day."""

    @model_validator(mode="after")
    def _is_not_contradictory(self) -> Self:
        if self.remove_uninstall and self.uninstall:
            raise BadInput.at("removeUninstall", "cannot be combined with uninstall")
        return self

    def applied_to(self, spec: ClusterPluginSpec) -> ClusterPluginSpec:
        given = {k: v for k, v in self if v is not None and k in ClusterPluginSpec.model_fields}
        if self.remove_uninstall:
            given["uninstall"] = None
        return spec.model_copy(update=given)


class ClusterPluginChange(Model):
    """Changes to a plugin. What is left out stays."""

    metadata: MetadataIn
    """Names the plugin, and may replace its labels and annotations. The namespace is fixed."""
    display_name: Line | None = None
    """The name to show to people."""
    spec: ClusterPluginSpecChange = Field(default_factory=ClusterPluginSpecChange)
    """What it runs, and where."""


class SearchClusterPlugins(NamedSearch):
    """Filters for cluster plugins; all must match."""

    is_ready: Annotated[MatchFilterIn | None, Matches("status.isReady", BOOLEAN)] = None
    """Matches `status.isReady`."""


PLUGINS = Kind(ClusterPlugin, "plugin", "plugins", visibility=Hidden.FROM_GUESTS)
