"""Every query and subscription of the schema, aimed at a guest's own records and at others."""

import json
from itertools import product

import graphql

from resolvers.registry import build_schema
from tests.support.api.sample_records import MANAGED, NAME, sample_arguments, selection_of

OWN = "own"
"""The guest's namespace, and the name of each thing in it."""
SCHEMA = build_schema()._schema
_DEPTH = 9


def calls_of(root, cluster, other_cluster, known):
    """Queries and their variables. Each selects every field, through one link to other records."""
    aims = [
        *((each, namespace, OWN) for each in (cluster, other_cluster) for namespace in (OWN, None)),
        *((cluster, NAME, NAME), (cluster, None, NAME), (other_cluster, None, NAME)),
        *((None, None, cluster), (None, None, other_cluster)),
    ]
    calls = {}
    for name, field in root.fields.items():
        for aim in aims:
            for variables in _arguments(name, field, known, *aim):
                for selection in _selections(field.type, variables):
                    call = _call(root, name, variables, selection)
                    calls[json.dumps(call)] = call
    return list(calls.values())


def searches_for(word, known):
    """The total of each list, with each of its filters set to look for a word."""
    root = SCHEMA.query_type
    for name, field in root.fields.items():
        filters = field.args["search"].type.fields if "search" in field.args else {}
        for key in (key for key, each in filters.items() if str(each.type) == "MatchFilterIn"):
            search = {"search": {key: {"matchType": "regex", "regex": word}}}
            yield _call(root, name, sample_arguments(name, known) | search, "{ totalCount }")


def unselected_fields(type_names, queries):
    """The fields of these types that none of the queries selects."""
    missing = {f"{each}.{name}" for each in type_names for name in SCHEMA.type_map[each].fields}
    info = graphql.TypeInfo(SCHEMA)

    class Selected(graphql.Visitor):
        def enter_field(self, node, *_):
            missing.discard(f"{info.get_parent_type().name}.{node.name.value}")

    for query in set(queries):
        graphql.visit(graphql.parse(query), graphql.TypeInfoVisitor(info, Selected()))
    return missing


def _arguments(field_name, field, known, cluster, namespace, name):
    if field_name == "_entities":
        key = {"clusterName": cluster or name, "metadata": {"name": name}}
        types = graphql.get_named_type(field.type).types
        return [{"representations": [{"__typename": each.name} | key]} for each in types]
    samples = sample_arguments(field_name, known)
    variables = {key: name if it in (NAME, MANAGED) else it for key, it in samples.items()}
    for key, value in (("clusterName", cluster), ("namespace", namespace)):
        if value and key in field.args:
            variables[key] = value
    if "pagination" in field.args:
        variables["pagination"] = {"first": 5} if namespace else {"first": 1}
    types = {key: graphql.get_nullable_type(each.type) for key, each in field.args.items()}
    choices = {key: each.values for key, each in types.items() if graphql.is_enum_type(each)}
    workload_kinds = choices.pop("workloadKind", ())
    chosen = [dict(zip(choices, each, strict=True)) for each in product(*choices.values())]
    # With any other kind, that argument would have the call refused.
    chosen += [{"kind": "Workload", "workloadKind": each} for each in workload_kinds]
    return [variables | each for each in chosen]


def _selections(type_, variables):
    """Types that share a field's name may not merge, so a union is asked for one at a time: the
    one that the arguments name, or else each."""
    named = graphql.get_named_type(type_)
    if graphql.is_union_type(named):
        members = [each for each in named.types if f'"{each.name}"' in json.dumps(variables)]
        return [
            f"{{ ... on {each.name} {selection_of(each, _DEPTH, 1)} }}"
            for each in members or named.types
        ]
    inner = {key: each.type for key, each in getattr(named, "fields", {}).items()}
    unions = [key for key, it in inner.items() if graphql.is_union_type(graphql.get_named_type(it))]
    if not unions:
        return [selection_of(type_, _DEPTH, 1)]
    plain = [
        f"{key} {selection_of(it, _DEPTH, 1)}" for key, it in inner.items() if key not in unions
    ]
    return [
        f"{{ {' '.join(plain)} {key} {each} }}"
        for key in unions
        for each in _selections(inner[key], variables)
    ]


def _call(root, name, variables, selection):
    arguments = root.fields[name].args
    declared = ", ".join(f"${each}: {arguments[each].type}" for each in variables)
    passed = ", ".join(f"{each}: ${each}" for each in variables)
    declared, passed = (f"({text})" if text else "" for text in (declared, passed))
    return f"{root.name.lower()} {declared} {{ {name}{passed} {selection} }}", variables
