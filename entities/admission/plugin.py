"""Admission plugins: external programs that default, validate and report on clusters."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from entities.base import Model
from entities.errors import Unavailable, Violation
from entities.names import Name
from entities.records.kind import Kind
from entities.records.record import Record
from entities.records.visibility import Hidden
from entities.validation import at_most

MAX_REGISTERED = 32
MAX_PARAMETERS = 64
MAX_PARAMETER_LENGTH = 4096
MAX_TIMEOUT_SECONDS = 30
PLUGINS_PATH = "cluster.spec.plugins"
_KEY = re.compile(r"[A-Za-z0-9][\w./-]{0,252}", re.ASCII)


class Registration(Record):
    """Records that a plugin knows a cluster. It is written with the cluster, and kept until the
    plugin is told of its deletion, so that no crash and no way of deleting can skip that."""

    cluster_name: str
    cluster_id: str
    plugin_name: str
    definition: str
    """The cluster as the plugin last admitted it, in JSON."""


REGISTRATIONS = Kind(
    Registration,
    "admission registration",
    "admission_registrations",
    name_path="pluginName",
    key=("clusterId", "pluginName"),
    orders={},
    visibility=Hidden.FROM_GUESTS,
)


def _checked_key(key: str) -> str:
    if not _KEY.fullmatch(key):
        raise ValueError(
            "a parameter's name starts with a letter or digit, and has up to 253 letters, "
            "digits, '_', '.', '/' or '-'"
        )
    return key


Parameters = Annotated[
    dict[
        Annotated[str, AfterValidator(_checked_key)],
        Annotated[str, StringConstraints(max_length=MAX_PARAMETER_LENGTH)],
    ],
    at_most(MAX_PARAMETERS),
]


class PluginDown(Unavailable):
    """A plugin cannot be reached, or is too slow."""


class PluginFault(Unavailable):
    """A plugin answered, but wrongly. It is never skipped: it may have meant to refuse."""

    retryable = False

    def __init__(self, plugin: str, deed: str) -> None:
        super().__init__(f"The admission plugin {plugin!r} {deed}. Ask an operator to fix it.")


class AdmissionPluginUse(Model):
    """An admission plugin that a cluster uses."""

    name: Name
    """The name that an operator registered it under."""
    parameters: Parameters | None = None
    """Strings that the plugin gets, on top of the registered ones. Viewers can read them."""


class AdmissionPlugin(Model):
    """An admission plugin that an operator has registered."""

    name: Name
    """The name to list in a cluster's `spec.plugins`."""
    mandatory: bool = False
    """True if it is added to every cluster that is created or updated."""
    parameters: Parameters = Field(default_factory=dict)
    """The defaults. A cluster cannot override those of a mandatory plugin."""
    timeout_seconds: float = Field(default=5, gt=0, le=MAX_TIMEOUT_SECONDS)
    """How long each call may take."""
    skip_when_unavailable: bool = False
    """True if changes go ahead without it while it is slow or dead."""

    def parameters_for(self, use: AdmissionPluginUse) -> dict[str, str]:
        own = use.parameters or {}
        return own | self.parameters if self.mandatory else self.parameters | own


def with_mandatory(
    listed: Sequence[AdmissionPluginUse],
    current: Sequence[AdmissionPluginUse],
    registered: Mapping[str, AdmissionPlugin],
) -> list[AdmissionPluginUse]:
    """Appends missing mandatory plugins, with any parameters that the cluster had for them."""
    names, had = {each.name for each in listed}, {each.name: each for each in current}
    missing = (name for name, each in registered.items() if each.mandatory and name not in names)
    return [*listed, *(had.get(name) or AdmissionPluginUse(name=name) for name in missing)]


def faults_of_choice(
    listed: Sequence[AdmissionPluginUse],
    current: Sequence[AdmissionPluginUse],
    registered: Mapping[str, AdmissionPlugin],
) -> Iterator[Violation]:
    """A cluster may keep its current plugins, even if the registered ones have changed."""
    had = {each.name: each.parameters or {} for each in current}
    for index, use in enumerate(listed):
        path, plugin = f"{PLUGINS_PATH}.{index}", registered.get(use.name)
        if any(earlier.name == use.name for earlier in listed[:index]):
            yield Violation(f"{path}.name", f"lists {use.name!r} a second time")
        elif plugin is None and use.name not in had:
            choices = f"choose from {', '.join(registered)}" if registered else "there are none"
            message = f"{use.name!r} is not a registered admission plugin; {choices}"
            yield Violation(f"{path}.name", message)
        elif plugin and plugin.mandatory:
            for key, value in (use.parameters or {}).items():
                if value not in (plugin.parameters.get(key, value), had.get(use.name, {}).get(key)):
                    message = f"is fixed for the mandatory plugin {use.name!r}; leave it out"
                    yield Violation(f"{path}.parameters.{key}", message)
