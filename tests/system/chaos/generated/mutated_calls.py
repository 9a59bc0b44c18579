"""Valid calls with an odd value at some place of their input types.

Wholly random input ends at the first check. One odd value among good ones reaches the check of that
value and, if it is let through, the service, the database and the reconcilers behind it.
"""

import json
import math
import re
from functools import cache

import graphql

from entities.records.changes import MAX_WAIT_SECONDS
from tests.support.api.sample_records import MANAGED, NAME
from tests.system.chaos.generated import odd_values
from tests.system.chaos.generated.sample_account import root_fields, sample_account, selection
from tests.system.chaos.generated.tally import a_few_at_once
from tests.system.chaos.generated.valid_calls import valid_arguments

OF_OPERATORS = ("infra_createAccount", "infra_setQuotas")
_CALLS_PER_ACCOUNT = 500
_PLAIN = {"String": NAME, "Int": 1, "Boolean": False, "Map": {}}


async def send_mutated_calls(sealed, chance, tally, count):
    fields = list(root_fields("query", "mutation"))
    weights = [math.sqrt(len(_places(name))) * (1 + is_mutation(name)) for name in fields]
    for start in range(0, count, _CALLS_PER_ACCOUNT):
        drawn = chance.choices(fields, weights, k=min(_CALLS_PER_ACCOUNT, count - start))
        plan = [(name, 0) for name in fields if not start]
        plan += [(name, chance.choice((1, 1, 1, 2))) for name in drawn]
        async with sample_account(sealed, tally) as sample:
            await a_few_at_once(
                tally.post(
                    caller(chance, sample, name, changes),
                    name,
                    *call(chance, sample, name, changes),
                )
                for name, changes in sorted(plan, key=lambda each: destructiveness(each[0]))
            )


def destructiveness(field):
    """What takes records away, or room for them, comes last."""
    order = (
        "revoke|remove|forget|Quotas|delete",
        "delete(BYOK)?Cluster$|deleteGlobalVPN$|deleteProv",
    )
    return sum(bool(re.search(each, field)) for each in order)


def is_mutation(field):
    return field in root_fields("mutation")


def caller(chance, sample, field, may_be_viewer=True):
    if field in OF_OPERATORS:
        return sample.operator
    return sample.viewer if may_be_viewer and chance.random() < 0.03 else sample.admin


def call(chance, sample, name, changes):
    """A query and its variables."""
    field, given = _field(name), valid_arguments(chance, sample, name)
    for _ in range(changes if field.args else 0):
        given = _changed_fields(chance, field.args, given, chance.choice(_places(name)))
    if name == "infra_wait":
        given = given | {"timeoutSeconds": without_waiting(given.get("timeoutSeconds"))}
    return written(name, given, inline=bool(changes) and chance.random() < 0.2)


def without_waiting(seconds):
    """A long poll that was asked for is no hang."""
    is_refused = isinstance(seconds, int) and not 0 <= seconds <= MAX_WAIT_SECONDS
    return seconds if is_refused else 0


def written(name, given, *, inline=False, briefly=False):
    """Inline, a value can be what JSON cannot carry, such as a number of 400 digits."""
    arguments = _field(name).args
    kind = next(k for k in ("query", "mutation", "subscription") if name in root_fields(k))
    selected = selection(name) and ("{ __typename }" if inline or briefly else selection(name))
    if inline:
        passed = ", ".join(f"{k}: {literal(v, arguments[k].type)}" for k, v in given.items())
        return f"{kind} {{ {name}{_in_brackets(passed)} {selected} }}", {}
    # Every argument is declared, so that the server validates the long text only once.
    declared = _in_brackets(", ".join(f"${k}: {each.type}" for k, each in arguments.items()))
    passed = _in_brackets(", ".join(f"{k}: ${k}" for k in arguments))
    return f"{kind} {declared} {{ {name}{passed} {selected} }}", given


def _in_brackets(text):
    return text and f"({text})"


@cache
def _field(name):
    return root_fields("query", "mutation", "subscription")[name]


@cache
def _places(name):
    def below(fields):
        for key, field in fields.items():
            yield (key,)
            inner = getattr(graphql.get_named_type(field.type), "fields", {})
            yield from ((key, *path) for path in below(inner))

    return list(below(_field(name).args))


def _changed_fields(chance, fields, value, path):
    needed = {
        k: _plain(each.type) for k, each in fields.items() if graphql.is_non_null_type(each.type)
    }
    value, (key, *rest) = needed | (value if isinstance(value, dict) else {}), path
    if "matchType" in fields:
        value["matchType"] = {"notInArray": "not_in_array", "matchType": "exact"}.get(key, key)
    return value | {key: _changed(chance, fields[key].type, value.get(key), rest)}


def _changed(chance, type_, value, path):
    type_ = graphql.get_nullable_type(type_)
    if not path and chance.random() < 0.06:
        return chance.choice((None, odd_values.json_value(chance)))
    if graphql.is_list_type(type_):
        first = value[0] if isinstance(value, list) and value else None
        return [_changed(chance, type_.of_type, first, path)] * chance.choice((1, 1, 1, 1, 2, 0))
    if path:
        return _changed_fields(chance, type_.fields, value, path)
    if graphql.is_input_object_type(type_):
        return _plain(type_)
    if graphql.is_enum_type(type_):
        return chance.choice(list(type_.values))
    return _odd_scalar(chance, type_.name, value)


def _odd_scalar(chance, type_name, was):
    match type_name:
        case "String" | "ID":
            is_known = chance.random() < 0.15
            return (
                chance.choice((NAME, MANAGED, "gcp")) if is_known else odd_values.text(chance, was)
            )
        case "Int":
            return chance.choice(odd_values.INTEGERS)
        case "Boolean":
            return chance.random() < 0.5
        case "Date":
            return chance.choice(odd_values.DATES)
        case "Map" | "_Any":
            return odd_values.damaged(chance, was) if was else odd_values.json_object(chance)
    return odd_values.json_value(chance)


def _plain(type_):
    type_ = graphql.get_nullable_type(type_)
    if graphql.is_list_type(type_):
        return [_plain(type_.of_type)]
    if graphql.is_enum_type(type_):
        return next(iter(type_.values))
    if graphql.is_input_object_type(type_):
        fields = type_.fields.items()
        return {k: _plain(each.type) for k, each in fields if graphql.is_non_null_type(each.type)}
    return _PLAIN.get(type_.name, NAME)


def literal(value, type_):
    named = type_ and graphql.get_named_type(type_)
    if isinstance(value, list):
        return f"[{', '.join(literal(each, named) for each in value)}]"
    if isinstance(value, dict):
        types = {key: each.type for key, each in getattr(named, "fields", {}).items()}
        pairs = (f"{_as_name(k)}: {literal(each, types.get(k))}" for k, each in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, str) and graphql.is_enum_type(named):
        return value
    return "1e999" if value == math.inf else json.dumps(value)


def _as_name(key):
    return re.sub(r"\W|^\d|^$", "_", key, flags=re.ASCII)
