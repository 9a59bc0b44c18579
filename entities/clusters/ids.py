"""The ids of clusters. An attached one can be read as a `BYOKCluster` and as a `Cluster`, and a
client's store needs an id for each."""

from entities.base import Document, value_at
from entities.clouds.providers import CloudProvider
from entities.records.search import MatchFilterIn

_AS_CLUSTER = "Cluster:"


def is_attached(cluster: Document) -> bool:
    return bool(value_at(cluster, "spec.cloudProvider") == CloudProvider.BYOK)


def id_as_cluster(cluster: Document) -> str:
    stored: str = cluster["id"]
    return _AS_CLUSTER + stored if is_attached(cluster) else stored


def stored_id(published: str) -> str:
    """For a record of any kind."""
    return published.removeprefix(_AS_CLUSTER)


def with_stored_ids(match: MatchFilterIn) -> MatchFilterIn:
    def stored(operand: object) -> object:
        if isinstance(operand, list):
            return list(map(stored, operand))
        return stored_id(operand) if isinstance(operand, str) else operand

    names = ("exact", "array", "not_in_array")
    return match.model_copy(update={name: stored(getattr(match, name)) for name in names})
