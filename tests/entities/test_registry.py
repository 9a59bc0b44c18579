import pytest

from entities.built_clusters.cluster import MANAGED_CLUSTERS
from entities.clusters.cluster import BYOK_CLUSTERS
from entities.registry import KINDS


def required_and_nullable(schema, seen):
    """Walks pydantic's core schema. A field with a default has the type `default` there."""
    if isinstance(schema, list):
        for each in schema:
            yield from required_and_nullable(each, seen)
    elif isinstance(schema, dict) and id(schema) not in seen:
        seen.add(id(schema))
        is_field = schema.get("type") in ("model-field", "dataclass-field")
        if is_field and schema["schema"]["type"] == "nullable":
            yield schema
        yield from required_and_nullable(list(schema.values()), seen)


@pytest.mark.parametrize("kind", [*KINDS, BYOK_CLUSTERS, MANAGED_CLUSTERS], ids=lambda k: k.name)
def test_a_null_that_is_left_out_of_a_stored_record_reads_back(kind):
    kind.model.model_rebuild()
    assert list(required_and_nullable(kind.model.__pydantic_core_schema__, set())) == []
