"""Prints `[root field, query]` lines that schemathesis draws from the committed schema.

It is a program of its own because importing schemathesis changes Hypothesis for the whole process.
"""

import json
import sys
from pathlib import Path

import graphql
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis.graphql import nodes

SCHEMA = Path(__file__).parents[4] / "schema" / "schema.graphql"


def _scalars():
    text = st.text(max_size=10).map(nodes.String)
    anything = text | st.integers().map(nodes.Int) | st.booleans().map(nodes.Boolean)
    keys = st.sampled_from(("key", "kind", "id", "__typename"))
    objects = st.dictionaries(keys, anything, max_size=2).map(_object)
    dates = st.datetimes().map(lambda moment: nodes.String(f"{moment.isoformat()}Z"))
    return {"Map": objects, "_Any": objects, "Any": anything | objects, "Date": dates}


def _object(fields):
    return graphql.ObjectValueNode(
        fields=tuple(
            graphql.ObjectFieldNode(name=graphql.NameNode(value=key), value=value)
            for key, value in fields.items()
        )
    )


def _drawn(operation, most):
    queries = []

    @seed(0)
    @settings(
        max_examples=most,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy())
    def collect(case):
        queries.append(case.body)

    collect()
    return queries


def main(for_each_field, fields):
    for name, strategy in _scalars().items():
        schemathesis.graphql.scalar(name, strategy)
    # The schema links to Federation's directives, and does not define them.
    schema = graphql.build_schema(SCHEMA.read_text(), assume_valid=True)
    loaded = schemathesis.graphql.from_dict(graphql.introspection_from_schema(schema))
    for result in loaded.get_all_operations():
        operation = result.ok()
        if (field := operation.label.partition(".")[2]) in fields:
            for query in _drawn(operation, for_each_field):
                sys.stdout.write(json.dumps([field, query]) + "\n")


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
