"""A kind's names, root fields and columns."""

from dataclasses import dataclass

from app.cli.kinds.columns import Column

NAME = "metadata.name"
IN_CLUSTER, IN_NAMESPACE, IN_VPN = "clusterName", "metadata.namespace", "globalVPNName"
OF_RESOURCE = "resource"


@dataclass(frozen=True)
class Deletion:
    field: str
    name_argument: str
    stage: int
    """Lower stages are deleted first, because their records depend on those of higher ones."""
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Kind:
    type: str
    """As in the schema and in manifests."""
    names: tuple[str, ...]
    """The singular, the plural, and then the others."""
    columns: tuple[Column, ...]
    details: str = "spec status"
    """Dotted paths for `describe`. An object stands for all that is in it, so none may hold or
    make a credential."""
    within: tuple[str, ...] = ()
    """The fields that a name is unique in."""
    filters: tuple[str, ...] = ()
    """Further such fields that a list can be narrowed by."""
    parent: "Kind | None" = None
    """The kind whose records the API lists this one for, one at a time."""
    name_path: str = NAME
    listed_as: str = ""
    searched_as: str = ""
    """What follows `infra_list` and `Search` in the schema, if it is not the type with an `s`."""
    has_manifest: bool = True
    has_checks: bool = True
    deletion: Deletion | None = None
    wide: tuple[Column, ...] = ()
    """What `-o wide` adds."""
    status_filter: str = ""
    """The filter that `--status` sets."""
    has_images: bool = False
    only: str = ""
    """For a part of a type's records: their `kind`."""
    resource: str = ""
    """For a part of the type `Resource`: its plural and group."""
    is_mirrored: bool = False

    @property
    def list_field(self) -> str:
        return f"infra_list{self.listed_as or f'{self.type}s'}"

    @property
    def search_type(self) -> str:
        return f"Search{self.searched_as or f'{self.type}s'}"

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def spellings(self) -> set[str]:
        return {*self.names, (self.only or self.type).lower()}

    @property
    def plural(self) -> str:
        return self.names[1]
