"""A change to some of a record's labels."""

from typing import Self

from pydantic import Field, model_validator

from entities.base import Document, Model
from entities.errors import BadInput, Conflict
from entities.labels import MAX_LABELS, LabelKey, Labels
from entities.names import Line
from entities.records.kind import CLUSTER_NAME, NAME
from entities.registry import MANIFEST_KINDS, RecordKind
from entities.vpns.vpn import VPN_NAME


class LabelResult(Model):
    """A record's labels after a change."""

    changed: bool
    """False if they were already as asked."""
    labels: dict[str, str]
    """All of them."""


class Relabelling(Model):
    kind: RecordKind
    """A kind that has a manifest and labels."""
    name: Line
    """The record's name."""
    cluster_name: Line | None = None
    """Required for a kind whose records are in a cluster."""
    global_vpn_name: Line | None = Field(None, alias=VPN_NAME)
    """For a device; by default `default`."""
    set: Labels = Field(default_factory=dict)
    """The labels to add."""
    remove: list[LabelKey] = Field(default_factory=list, max_length=MAX_LABELS)
    """The keys to take away. One that is not there is no error."""
    overwrite: bool = False
    """Let `set` replace a label's value."""

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.kind is RecordKind.MACHINE or self.kind.stored.name_path != NAME:
            raise BadInput.at("kind", f"a {self.kind} has no labels to set")
        if self.kind not in MANIFEST_KINDS:
            raise BadInput.at("kind", f"a {self.kind} is only mirrored; use `kubectl label`")
        if CLUSTER_NAME in self.kind.stored.key and not self.cluster_name:
            raise BadInput.at(CLUSTER_NAME, f"is required for a {self.kind}")
        if both := [key for key in self.remove if key in self.set]:
            raise BadInput.at("remove", f"{both[0]!r} cannot be both set and removed")
        return self

    @property
    def key(self) -> Document:
        vpn = self.global_vpn_name or MANIFEST_KINDS[self.kind].default_scope
        given = {NAME: self.name, CLUSTER_NAME: self.cluster_name, VPN_NAME: vpn}
        return {path: given[path] for path in self.kind.stored.key}

    def applied_to(self, labels: dict[str, str]) -> dict[str, str]:
        for key, value in self.set.items():
            if labels.get(key, value) != value and not self.overwrite:
                raise Conflict(
                    f"The {self.kind.stored.describe(self.key)} already has the label "
                    f"{key}={labels[key]}. Pass --overwrite (`overwrite`) to replace it."
                )
        return {key: value for key, value in (labels | self.set).items() if key not in self.remove}
