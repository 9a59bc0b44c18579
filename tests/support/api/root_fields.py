"""Calls of the root fields that answer with a union, aimed at a populated account."""

from resolvers.registry import build_schema
from tests.support.api.sample_records import MANAGED, NAME, selection_of


def everything_of(*type_names, links=1):
    """Fragments with every field of each type. Types that share a field's name may not merge."""
    types = build_schema()._schema.type_map
    return " ".join(f"... on {name} {selection_of(types[name], 6, links)}" for name in type_names)


def entities_call():
    places = {
        "Cluster": {"metadata": {"name": MANAGED}},
        "BYOKCluster": {"metadata": {"name": NAME}},
        "NodePool": {"clusterName": MANAGED, "metadata": {"name": NAME}},
        "HelmRelease": {"clusterName": NAME, "metadata": {"name": NAME}},
    }
    declared = ", ".join(f"${name}: _Any!" for name in places)
    calls = " ".join(
        f"{name}: _entities(representations: [${name}]) {{ {everything_of(name)} }}"
        for name in places
    )
    variables = {name: {"__typename": name} | key for name, key in places.items()}
    return f"query ({declared}) {{ {calls} }}", variables
