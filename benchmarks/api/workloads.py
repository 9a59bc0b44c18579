"""What is asked: the queries, and the keys and cursors that vary between requests."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import orjson
from graphql import GraphQLNamedType, GraphQLObjectType, build_schema, get_named_type

from benchmarks.served import ROOT
from entities.base import Document
from entities.mirror.kinds import CLAIMS

_EIGHT_FIELDS = (
    "id displayName clusterName creationTime metadata { name namespace } "
    "spec { storageClassName } status { phase }"
)


@dataclass(frozen=True)
class Claim:
    """How requests refer to one seeded record."""

    key: Document
    cursor: str


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    page_size: int = 0
    """0 gets one record by its key."""
    fields: str | None = None
    """None selects all that are stored."""
    is_cold: bool = False

    def endless(self, claims: Sequence[Claim], chance: random.Random) -> Iterator[bytes]:
        """Random records, or full pages that start at random records."""
        while True:
            yield self.request(claims, chance.randint(0, len(claims) - max(1, self.page_size)))

    def each_record_once(self, claims: Sequence[Claim], chance: random.Random) -> list[bytes]:
        """Full pages that share no record, not even the two that lie just outside each."""
        stride, last = self.page_size + 2, len(claims) - self.page_size
        starts = list(range(chance.randint(0, min(stride, last)), last + 1, stride))
        chance.shuffle(starts)
        return [self.request(claims, start) for start in starts]

    def every_page(self, claims: Sequence[Claim]) -> list[bytes]:
        return [self.request(claims, start) for start in range(0, len(claims), self.page_size)]

    def sample(self, claims: Sequence[Claim], chance: random.Random) -> list[bytes]:
        """Both ends of the list, a page that its end cuts short, and some from the middle."""
        count = len(claims)
        starts = [0, 1, count - max(1, self.page_size), count - 1, *chance.sample(range(count), 6)]
        return [self.request(claims, start) for start in starts]

    def request(self, claims: Sequence[Claim], start: int) -> bytes:
        variables = claims[start].key
        if self.page_size:
            after = claims[start - 1].cursor if start else None
            variables = {"pq": {"first": self.page_size, "after": after}}
        query = page_query(self.fields) if self.page_size else _get_query(self.fields)
        return orjson.dumps({"query": query, "variables": variables})


WORKLOADS = {
    each.name: each
    for each in (
        Workload("get", "Get one, all fields"),
        Workload("page100", "Page of 100, all fields, unchanged", 100),
        Workload("page100-cold", "Page of 100, all fields, cold", 100, is_cold=True),
        Workload("page20", "Page of 20, 8 fields, unchanged", 20, _EIGHT_FIELDS),
        Workload("page20-cold", "Page of 20, 8 fields, cold", 20, _EIGHT_FIELDS, is_cold=True),
    )
}


@cache
def page_query(fields: str | None) -> str:
    return (
        "query Page($pq: CursorPaginationIn!) { infra_listPVCs(pq: $pq) { "
        f"edges {{ cursor node {{ {fields or _stored_fields()} }} }} "
        "pageInfo { startCursor endCursor hasNextPage hasPreviousPage } } }"
    )


@cache
def _get_query(fields: str | None) -> str:
    return (
        "query Get($clusterName: String!, $name: String!, $namespace: String) { "
        "infra_getPVC(clusterName: $clusterName, name: $name, namespace: $namespace) "
        f"{{ {fields or _stored_fields()} }} }}"
    )


@cache
def _stored_fields() -> str:
    schema = build_schema((ROOT / "schema/schema.graphql").read_text(), assume_valid=True)
    claim = schema.type_map[CLAIMS.name]
    assert isinstance(claim, GraphQLObjectType)
    stored = {field.alias for field in CLAIMS.model.model_fields.values()}
    return " ".join(
        _whole(name, get_named_type(field.type))
        for name, field in claim.fields.items()
        if name in stored
    )


def _whole(name: str, of_type: GraphQLNamedType) -> str:
    if not isinstance(of_type, GraphQLObjectType):
        return name
    inner = (_whole(key, get_named_type(field.type)) for key, field in of_type.fields.items())
    return f"{name} {{ {' '.join(inner)} }}"
