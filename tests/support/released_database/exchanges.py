"""Requests that the database alone can answer, and the clock at which they are answered."""

from contextlib import contextmanager
from datetime import datetime
from unittest.mock import patch

import graphql

from resolvers.registry import build_schema
from tests.support.api.sample_records import sample_arguments, selection_of

_NOT_FROM_THE_DATABASE = {
    "infra_listAdmissionPlugins",
    "infra_listInstanceTypes",
    "infra_listManagedServiceTemplates",
    "infra_listOrphans",
    "infra_listRegions",
    # Issued anew for each request.
    "adminKubeconfig",
    # Opaque, so a later release may write them differently.
    "cursor",
    "pageInfo",
    "__typename",
}
_BESIDES_LISTS = (
    "infra_me",
    "infra_getQuotas",
    "infra_fleetSummary",
    "infra_getBYOKCluster",
    "infra_getGlobalVPNDevice",
)


@contextmanager
def clock_at(moment):
    """Expiry, retention and staleness all go by `entities.base.now`."""

    class Stopped(datetime):
        @classmethod
        def now(cls, tz=None):
            return moment.astimezone(tz)

    with patch("entities.base.datetime", Stopped):
        yield


async def answer_to(http, request):
    return (await http.request(**request)).json()


def graphql_request(headers, query, **variables):
    body = {"query": graphql.strip_ignored_characters(query), "variables": variables}
    return {"method": "POST", "url": "/graphql", "headers": headers, "json": body}


def reads(headers, known):
    """Every field of every list, and of some other queries, by root field."""
    for name, field in build_schema()._schema.query_type.fields.items():
        is_wanted = name.startswith("infra_list") or name in _BESIDES_LISTS
        if is_wanted and name not in _NOT_FROM_THE_DATABASE:
            variables = {
                key: value
                for key, value in (sample_arguments(name, {}) | known).items()
                if key in field.args and graphql.is_non_null_type(field.args[key].type)
            }
            variables |= {"pagination": {"first": 100}} if "pagination" in field.args else {}
            declared = ", ".join(f"${each}: {field.args[each].type}" for each in variables)
            passed = ", ".join(f"{each}: ${each}" for each in variables)
            declared, passed = (f"({text})" if text else "" for text in (declared, passed))
            query = f"query {declared} {{ {name}{passed} {selection_of(field.type, 6, 0)} }}"
            stored = graphql.visit(graphql.parse(query), _OnlyStored())
            yield name, graphql_request(headers, graphql.print_ast(stored), **variables)


class _OnlyStored(graphql.Visitor):
    def leave_field(self, node, *_):
        is_emptied = node.selection_set and not node.selection_set.selections
        return graphql.REMOVE if is_emptied or node.name.value in _NOT_FROM_THE_DATABASE else None
