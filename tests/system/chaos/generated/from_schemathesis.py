"""schemathesis' queries, half of them aimed at records that exist."""

import json
import math
import sys

import graphql

from tests.support.lab.processes import run
from tests.system.chaos.generated import mutated_calls
from tests.system.chaos.generated.sample_account import root_fields, sample_account
from tests.system.chaos.generated.tally import a_few_at_once
from tests.system.chaos.generated.valid_calls import valid_arguments

_FEWEST_FOR_A_FIELD = 8
_PROGRAM = __file__.replace("from_schemathesis", "schemathesis_queries")


async def send_drawn_queries(sealed, chance, tally, count):
    fields = list(root_fields("query", "mutation"))
    # The first queries of a field are the plainest, so a short run takes few fields.
    fields = chance.sample(fields, min(len(fields), count // _FEWEST_FOR_A_FIELD))
    # Some fields have fewer different queries than are asked for.
    each = math.ceil(count / len(fields) * 1.1)
    home = {"HYPOTHESIS_STORAGE_DIRECTORY": str(sealed.server.directory / "hypothesis")}
    lines = await run(
        *(sys.executable, "-P", _PROGRAM, each, *fields),
        env=home | {"PYTHONHASHSEED": "0"},
        timeout=3000,
    )
    drawn = [json.loads(line) for line in lines.splitlines()]
    drawn.sort(key=lambda pair: mutated_calls.destructiveness(pair[0]))
    async with sample_account(sealed, tally) as sample:
        await a_few_at_once(
            tally.post(
                mutated_calls.caller(chance, sample, name),
                name,
                _aimed(chance, sample, name, query),
                {},
            )
            for name, query in drawn
        )


def _aimed(chance, sample, name, query):
    known = valid_arguments(chance, sample, name) if chance.random() < 0.5 else {}
    document = graphql.parse(query)
    field = root_fields("query", "mutation")[name]

    class Aim(graphql.Visitor):
        def leave_field(self, node, *_):
            if node.name.value != name:
                return None
            given = {each.name.value: each.value for each in node.arguments or ()}
            given = _with_known(given, known, field.args)
            if name == "infra_wait":
                given["timeoutSeconds"] = graphql.IntValueNode(value="0")
            arguments = tuple(
                graphql.ArgumentNode(name=_name(k), value=v) for k, v in given.items()
            )
            return graphql.FieldNode(
                name=node.name,
                alias=node.alias,
                arguments=arguments,
                selection_set=node.selection_set,
            )

    return graphql.print_ast(graphql.visit(document, Aim()))


def _with_known(given, known, fields):
    """Valid values take the place of drawn ones. What they leave out stays as it was drawn."""
    merged = dict(given)
    for key, value in known.items():
        type_, drawn = graphql.get_nullable_type(fields[key].type), given.get(key)
        if (
            graphql.is_input_object_type(type_)
            and isinstance(drawn, graphql.ObjectValueNode)
            and value
        ):
            inner = {each.name.value: each.value for each in drawn.fields}
            pairs = _with_known(inner, value, type_.fields).items()
            nodes = tuple(graphql.ObjectFieldNode(name=_name(k), value=v) for k, v in pairs)
            merged[key] = graphql.ObjectValueNode(fields=nodes)
        else:
            merged[key] = graphql.parse_value(mutated_calls.literal(value, type_))
    return merged


def _name(text):
    return graphql.NameNode(value=text)
