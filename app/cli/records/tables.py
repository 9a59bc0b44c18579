"""The rows of `get`'s tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from app.cli.client.terminal import table
from app.cli.kinds.columns import LABELS, MIRROR, NONE, OBJECT_AGE, Column
from app.cli.kinds.descriptor import IN_CLUSTER, IN_NAMESPACE, IN_VPN, NAME, OF_RESOURCE, Kind
from app.cli.kinds.resources import PRINTED_FIELDS, printed_columns
from app.cli.records.lookup import Found

_PLACES = {IN_CLUSTER: "CLUSTER", IN_NAMESPACE: "NAMESPACE", IN_VPN: "VPN", OF_RESOURCE: "RESOURCE"}


@dataclass(frozen=True)
class Layout:
    is_wide: bool = False
    shows_labels: bool = False
    of_resource: tuple[Column, ...] = ()
    """For a resource of a mirror rule, whose objects bring their columns with them."""

    def fitted(self, kind: Kind, found: Sequence[Found]) -> Self:
        if not kind.resource:
            return self
        has_namespaces = any(each.target.namespace for each in found)
        places = [Column(_PLACES[path], path) for path in kind.within[: 1 + has_namespaces]]
        taken = ["NAME", "CHANGE", *(each.header for each in (*places, LABELS, MIRROR))]
        own = printed_columns((each.record for each in found), is_wide=self.is_wide, taken=taken)
        return replace(self, of_resource=(*places, *own))

    def columns(self, kind: Kind, *, marks_stale: bool = False) -> list[Column]:
        return [
            *(self.of_resource or (Column(_PLACES[path], path) for path in kind.within)),
            *kind.columns,
            *(kind.wide if self.is_wide else ()),
            *([LABELS] if self.shows_labels and kind.name_path == NAME else ()),
            *([MIRROR] if marks_stale else ()),
        ]

    def fields(self, kind: Kind) -> list[str]:
        printed = [PRINTED_FIELDS, OBJECT_AGE.fields] if kind.resource else []
        return " ".join([*(column.fields for column in self.columns(kind)), *printed]).split()

    def headers(self, kind: Kind, *, marks_stale: bool) -> list[str]:
        return ["NAME", *(each.header for each in self.columns(kind, marks_stale=marks_stale))]

    def row(self, found: Found, headers: Sequence[str], *, with_kind: bool = False) -> list[str]:
        """An attached cluster stands among the others, and lacks some of their columns."""
        own = self.columns(found.target.kind, marks_stale=MIRROR.header in headers)
        cells = {column.header: column.cell(found.record) for column in own}
        name = found.target.reference if with_kind else str(found.target.name)
        return [name, *(cells.get(header, NONE) for header in headers[1:])]

    def table(self, kind: Kind, found: Sequence[Found], *, with_kind: bool = False) -> str:
        fitted = self.fitted(kind, found)
        headers = fitted.headers(kind, marks_stale=any(each.is_stale for each in found))
        return table([headers, *(fitted.row(each, headers, with_kind=with_kind) for each in found)])
