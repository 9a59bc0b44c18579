"""What generic code knows about a kind that callers name: in waits, subscriptions, manifests,
name checks and the timeline. Each subject describes its own, and `entities.registry` lists them."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from entities.base import Document, Model
from entities.names import MAX_NAME_LENGTH
from entities.records.kind import CLUSTER_NAME, Kind
from entities.records.readiness import Readiness
from entities.records.seals import SealedPlace


class ResType(StrEnum):
    """What a name is for. `cluster` and `byok_cluster` share their names."""

    CLUSTER = "cluster"
    CLUSTER_MANAGED_SERVICE = "cluster_managed_service"
    BYOK_CLUSTER = "byok_cluster"
    GLOBAL_VPN_DEVICE = "global_vpn_device"
    PROVIDERSECRET = "providersecret"
    NODEPOOL = "nodepool"
    HELM_RELEASE = "helm_release"


class CheckNameAvailabilityOutput(Model):
    """Whether a name can be used."""

    result: bool
    """True when the name is valid and free."""
    suggested_names: list[str]
    """Three valid, free names when it is not."""


@dataclass(frozen=True)
class ManifestKind:
    input: type[Model]
    arguments: tuple[str, ...]
    """What the kind's own mutations call their input. Their violations' paths start with it."""
    needs: Mapping[str, Kind[Any]] = field(default_factory=dict)
    """The paths that name other records."""
    lists: Mapping[str, Kind[Any]] = field(default_factory=dict)
    """The paths of lists of other records' names, which its service checks itself."""
    follows: str | None = None
    """The path of a list of names of its own kind. Their manifests are applied before it."""
    defaults: Document = field(default_factory=dict)
    """For what the input requires only because existing clients always send it."""
    other_inputs: Mapping[str, type[Model]] = field(default_factory=dict)
    """The input of a manifest that has one of these keys."""
    default_scope: str = ""
    """For a kind that is named within another record: the one meant by a manifest without it."""
    implicit_name: str | None = None
    """A record that the server creates when another first names it."""
    blocks_dependants: bool = False
    """Whether refusing a manifest leaves out those that name it, even if its record exists."""
    stored_as: tuple[Kind[Any], ...] = ()
    """The kinds that a manifest can update, if they are narrower than the stored one."""
    export: Callable[[Document, Document], Document] = lambda manifest, _record: manifest
    """Completes the manifest that was copied from a record's fields."""
    repeat_hint: Callable[[str, Any, Any], str | None] = lambda _name, _first, _second: None
    """Advice for two manifests of one record, if keeping one is not the remedy."""
    reverts: Mapping[str, Any] = field(default_factory=dict)
    """The paths that revert when a set's manifest leaves them out, each with the input that
    restores its default. `displayName`, labels and annotations always do, and nothing else does.
    Never list credentials, protection, versions, who may connect, expiry, machines or storage."""
    merged_maps: tuple[str, ...] = ()
    """Further maps whose keys a set owns one by one, as it does labels."""
    stored_at: Mapping[str, str] = field(default_factory=dict)
    """Paths that are another way to give a field, each with that field's path."""
    replaced: tuple[str, ...] = ()
    """The objects that an update replaces whole. Of the others it keeps what is left out."""
    means_stored: Callable[[str, Any, Any], bool] = lambda _path, _given, _stored: False
    """For a viewer's comparison: whether a value that differs from the stored one is no change."""
    kept_by_sets: tuple[str, ...] = ()
    """Paths that must never revert, although the kind's update resets them if they are left out."""


@dataclass(frozen=True)
class PublicKind:
    stored: Kind[Any]
    readiness: Callable[[Document], Readiness]
    """`always_ready`, `by_checks(...)` or a rule of the kind's own."""
    manifest: ManifestKind | None = None
    """None for a kind that cannot be applied."""
    published: type[Model] | None = None
    """Its GraphQL type, if that is not the stored model."""
    model_of: Callable[[Document], type[Model]] | None = None
    """For a collection that holds several models: that of one record."""
    cluster_path: str = CLUSTER_NAME
    """Where a record has the name of the cluster that it is, or is in."""
    needs_cluster: bool = False
    """Whether a record can be ready only while that cluster is online."""
    is_federated: bool = False
    """Whether other subgraphs can refer to its records."""
    secret_paths: tuple[str, ...] = ()
    """Patterns of the paths that are masked when stored, and hold secrets once opened."""
    sealed_places: tuple[SealedPlace, ...] = ()
    """Its sealed values, other than each record's `sealed`."""
    normalised_name: Callable[[str], str] = str
    """A name as it is stored. Raises `ValueError` for one that cannot be."""
    res_types: tuple[ResType, ...] = ()
    """What name checks call it."""
    max_name_length: int = MAX_NAME_LENGTH
    reserved_names: Collection[str] = ()

    @property
    def model(self) -> type[Model]:
        return self.published or self.stored.model
