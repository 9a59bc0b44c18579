"""What a caller asks of a Helm release. Its secret parts are stored apart, in `ReleaseSecrets`."""

from collections.abc import Callable
from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from entities.base import HelmValues, Model, NamedFile
from entities.charts.plain_manifests import (
    MANIFESTS_CHART,
    MANIFESTS_URL,
    MANIFESTS_VERSION,
    check_manifests,
)
from entities.charts.spec import ChartSecrets, ChartSpec, ChartSpecIn
from entities.errors import BadInput
from entities.kubernetes.scheduling import Affinity, Toleration
from entities.labels import Labels
from entities.names import Line, Name
from entities.records.record import MASK
from entities.releases.policies import (
    MAX_DRIFT_RULES,
    DriftIgnoreRule,
    HelmApplyMethod,
    HelmCrdPolicy,
)
from entities.releases.value_sources import MAX_SOURCES, HelmValuesSource
from entities.releases.values import check_values, check_values_yaml, layered, values_file

MASKED_VALUES = {MASK: MASK}
MAX_DEPENDENCIES = 32
MAX_FILES = 100
MAX_RELEASE_NAME_LENGTH = 53
MAX_SCRIPT_LENGTH = 128 * 1024
MAX_SECONDS = 24 * 3600


class Hook(StrEnum):
    PRE_INSTALL = "preInstall"
    POST_INSTALL = "postInstall"
    PRE_UNINSTALL = "preUninstall"
    POST_UNINSTALL = "postUninstall"


class JobVars(Model):
    """How the Jobs of a release's hooks run."""

    affinity: Affinity | None = None
    """Rules for where their pods are placed."""
    back_off_limit: int | None = Field(default=None, ge=0, le=100)
    """How often a failed script is run again; never by default."""
    node_selector: Labels | None = None
    """Labels that a node must have."""
    tolerations: list[Toleration] | None = Field(default=None, max_length=256)
    """Taints that their pods tolerate."""
    image: Line | None = None
    """The image that runs the scripts; the server's `FLEETGRAPH_HOOK_IMAGE` by default."""
    service_account_name: Line | None = None
    """An existing service account of the release's namespace. By default the server makes one
    that is an admin of that namespace alone."""


class HelmChartSpec(ChartSpec):
    """What to install, and how."""

    release_name: str
    """The name that Helm knows the release by. It never changes."""
    values: dict[str, Any] = Field(default_factory=dict)
    """The chart's values. Viewers get `{"********": "********"}` if there are any."""
    values_yaml: str | None = None
    """The chart's values as the text of a values file. Viewers get `********`."""
    manifests: str | None = None
    """The Kubernetes objects that it has in place of a chart. Viewers get `********`."""
    values_from: list[HelmValuesSource] = Field(default_factory=list)
    """Secrets and ConfigMaps in the cluster whose values lie under the release's own."""
    depends_on: list[str] = Field(default_factory=list)
    """The releases in the same cluster that must be ready before each install or upgrade."""
    wait: bool = False
    """Whether the release is ready only once its workloads are."""
    timeout_seconds: int = 300
    """The time allowed for Helm, and for each hook."""
    rollback_on_failure: bool = False
    """Whether a failed upgrade is rolled back and a failed install removed. It implies `wait`."""
    adopt: bool = False
    """Whether a Helm release of this name that somebody else installed may be taken over."""
    force_conflicts: bool = False
    """Whether a deploy overwrites fields that other managers own, or stops and names them."""
    apply_method: HelmApplyMethod = HelmApplyMethod.AUTO
    """Whether Helm applies objects server-side or client-side."""
    crds: HelmCrdPolicy = HelmCrdPolicy.UPGRADE
    """What happens to the CRDs under the chart's `crds/`."""
    drift_ignore: list[DriftIgnoreRule] = Field(default_factory=list)
    """Objects and fields whose changes are neither reported nor undone."""
    correct_drift: bool = False
    """Whether changes made behind the server's back are undone, or only reported."""
    drift_interval_seconds: int = 300
    """The pause between checks for drift."""
    pre_install: str | None = None
    """A script that runs before each install or upgrade. Viewers get `********`."""
    post_install: str | None = None
    """A script that runs after each install or upgrade. Viewers get `********`."""
    pre_uninstall: str | None = None
    """A script that runs before the uninstall. Viewers get `********`."""
    post_uninstall: str | None = None
    """A script that runs after the uninstall. Viewers get `********`."""
    job_vars: JobVars | None = None
    """How the scripts' Jobs run."""


class ValuesFile(Model):
    text: str = Field(repr=False)
    field: Literal["valuesYaml", "values", "manifests"] = "valuesYaml"
    """What it is the text of. `values` are kept only if Helm has them mixed with `sources`."""
    sources: list[HelmValuesSource] = Field(default_factory=list)
    rollouts: list[str]
    """The labels of those that deployed it."""


class ReleaseSecrets(ChartSecrets):
    values: dict[str, Any] = Field(default_factory=dict, repr=False)
    values_yaml: str = Field(default="", repr=False)
    manifests: str = Field(default="", repr=False)
    are_values_adopted: bool = False
    """Whether `values` are still those that the release had before it was adopted."""
    earlier_files: list[ValuesFile] = Field(default_factory=list, repr=False)
    """Newest first, for rollbacks."""
    scripts: dict[Hook, str] = Field(default_factory=dict, repr=False)


def _mask_as_map(values: object) -> object:
    return MASKED_VALUES if values == MASK else values


def _checked_yaml(text: str) -> str:
    if text != MASK:
        check_values_yaml(text)
    return text


class SpecFileIn(NamedFile):
    """A file that a manifest names by its path, as the command line has read it."""

    name: Line
    """What errors call it. The server reads no path."""
    text: str = Field(repr=False)
    """Its content."""


def _joined(path: str, files: list[SpecFileIn], last: str, check: Callable[[str], object]) -> str:
    text = layered([*(each.text for each in files), *filter(None, [last])])
    checked = [(f"{path}.{at}", each.name, each.text) for at, each in enumerate(files)]
    for place, name, part in (*checked, (path, "as a whole", text)):
        try:
            check(part)
        except ValueError as error:
            raise BadInput.at(place, f"{name} {error}") from None
    return text


def _as_one_file(files: list[SpecFileIn], values: dict[str, Any] | None) -> str:
    on_top = values_file(values, None).decode() if values else ""
    if f'"{MASK}"' in on_top:
        raise BadInput.at("values", "holds the mask, which keeps nothing beside valuesFiles")
    return _joined("valuesFiles", files, on_top, check_values_yaml)


def _checked_manifests(text: str) -> str:
    if text != MASK:
        check_manifests(text)
    return text


def _without_repeats(names: list[str]) -> list[str]:
    return list(dict.fromkeys(names))


_Names = Annotated[list[Name], Field(max_length=MAX_DEPENDENCIES), AfterValidator(_without_repeats)]
_Script = Annotated[str, StringConstraints(max_length=MAX_SCRIPT_LENGTH)]
_Seconds = Annotated[int, Field(ge=1, le=MAX_SECONDS)]
ValuesMap = Annotated[dict[str, Any], BeforeValidator(_mask_as_map), AfterValidator(check_values)]


class HelmChartSpecIn(ChartSpecIn):
    """What to install, and how. An update keeps what it leaves out or sends as `********`."""

    release_name: Name | None = None
    """The name that Helm knows the release by; `metadata.name` by default. It never changes."""
    values: Annotated[ValuesMap | None, HelmValues] = Field(default=None, repr=False)
    """Replaces the chart's values."""
    values_yaml: Annotated[str, AfterValidator(_checked_yaml)] | None = Field(
        default=None, repr=False
    )
    """Replaces the chart's values with the text of a values file, which Helm gets untouched."""
    values_files: list[SpecFileIn] | None = Field(default=None, max_length=MAX_FILES, repr=False)
    """Replaces the chart's values with these files, later ones over earlier ones and `values` over
    all. They are stored together as `valuesYaml`."""
    manifests: Annotated[str, AfterValidator(_checked_manifests)] | None = Field(
        default=None, repr=False
    )
    """Kubernetes objects as YAML or JSON, in place of a chart and values. It is no template."""
    manifest_files: list[SpecFileIn] | None = Field(
        default=None, min_length=1, max_length=MAX_FILES, repr=False
    )
    """The same from files. They are stored together as `manifests`."""
    values_from: list[HelmValuesSource] | None = Field(default=None, max_length=MAX_SOURCES)
    """Replaces the Secrets and ConfigMaps that give values, later ones over earlier ones and the
    release's own over all. They are read with its rights, and a change in one is deployed."""
    depends_on: _Names | None = None
    """Replaces the names of the releases in the same cluster that must be ready before each
    install or upgrade. They are uninstalled only after this one."""
    wait: bool | None = None
    """Count the release as ready only once its workloads are."""
    timeout_seconds: _Seconds | None = None
    """The time allowed for Helm, and for each hook; 300 by default."""
    rollback_on_failure: bool | None = None
    """Roll a failed upgrade back, and remove a failed install. It implies `wait`."""
    adopt: bool | None = None
    """Take over a Helm release of this name, and objects, that somebody else installed. The
    release keeps its version and its values unless others are given."""
    force_conflicts: bool | None = None
    """Overwrite fields that other managers own. Otherwise a deploy stops and names them."""
    apply_method: HelmApplyMethod | None = None
    """How Helm applies objects from the next deploy on; `AUTO` by default."""
    crds: HelmCrdPolicy | None = None
    """What happens to the CRDs under the chart's `crds/`; `UPGRADE` by default."""
    drift_ignore: list[DriftIgnoreRule] | None = Field(default=None, max_length=MAX_DRIFT_RULES)
    """Replaces the list of objects and fields whose changes are neither reported nor undone."""
    correct_drift: bool | None = None
    """Undo changes that are made behind the server's back."""
    drift_interval_seconds: _Seconds | None = None
    """The pause between checks for drift; 300 by default."""
    pre_install: _Script | None = Field(default=None, repr=False)
    """A script to run in the cluster before each install or upgrade; empty for none."""
    post_install: _Script | None = Field(default=None, repr=False)
    """A script to run in the cluster after each install or upgrade; empty for none."""
    pre_uninstall: _Script | None = Field(default=None, repr=False)
    """A script to run in the cluster before the uninstall; empty for none."""
    post_uninstall: _Script | None = Field(default=None, repr=False)
    """A script to run in the cluster after the uninstall; empty for none."""
    job_vars: JobVars | None = None
    """How the scripts' Jobs run. An update keeps each field that it leaves out."""

    @model_validator(mode="after")
    def _one_form_of_values(self) -> Self:
        if self.values and self.values_yaml:
            raise BadInput.at("valuesYaml", "cannot be combined with values; send one of them")
        files, self.values_files = self.values_files, None
        if files and self.values_yaml:
            raise BadInput.at("valuesYaml", "cannot be combined with valuesFiles; make it a file")
        if files:
            self.values, self.values_yaml = None, _as_one_file(files, self.values)
        elif files is not None and self.values_yaml is None:
            self.values_yaml = ""
        return self

    @model_validator(mode="after")
    def _manifests_as_the_chart(self) -> Self:
        files, self.manifest_files = self.manifest_files, None
        if files and self.manifests:
            raise BadInput.at("manifests", "cannot be combined with manifestFiles; make it a file")
        if files:
            self.manifests = _joined("manifestFiles", files, "", check_manifests)
        if self.manifests is None:
            return self
        own = (MANIFESTS_URL, MANIFESTS_CHART, MANIFESTS_VERSION)
        named = (self.chart_repo_url, self.chart_name, self.chart_version)
        if self.local_chart or any(it and it != each for it, each in zip(named, own, strict=True)):
            raise BadInput.at(
                "manifestFiles" if files else "manifests",
                "cannot be combined with a chart; make them another release",
            )
        self.chart_repo_url, self.chart_name, self.chart_version = own
        return self
