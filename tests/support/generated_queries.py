"""Random valid queries over the schema's gets and lists, and random damage to stored records."""

import json
from datetime import UTC, datetime

import graphql

from resolvers.registry import build_schema
from tests.support.furnished import sample_arguments

_CONDITIONS = {"yes": "Boolean!", "no": "Boolean!", "either": "Boolean!", "lax": "Boolean = true"}
_ORDERS = ("_id", "creationTime", "displayName", "metadata.name")
_WRONG_VALUES = (
    *(None, "", "text", 'quo"te \u2028 é', "12", 0, -1, 2**40, 1.5, float("nan"), True, b"bytes"),
    *([], [None], ["text", 3], [{}], {}, {"name": 1}, datetime(2020, 1, 2, 3, 4, 5, 6000, UTC)),
)


def record_fields():
    """The root fields that return records."""
    return sorted(
        name
        for name, field in build_schema()._schema.query_type.fields.items()
        if {"edges", "createdBy"} & set(getattr(graphql.get_named_type(field.type), "fields", ()))
    )


class GeneratedQuery:
    def __init__(self, chance, roots, *, with_resolvers):
        self._chance, self._with_resolvers = chance, with_resolvers
        self._declared, self._fragments, self._aliases, self._values = {}, [], 0, {}
        body = " ".join(self._root(name) for name in roots)
        declared = ", ".join(f"${name}: {type_}" for name, type_ in self._declared.items())
        head = f"query Generated({declared})" if declared else "query"
        self.text = " ".join([f"{head} {{ {body} }}", *self._fragments])

    def variables(self):
        """Each call draws the conditions anew."""
        drawn = {"yes": True, "no": False, "either": self._chance.random() < 0.5}
        drawn |= self._chance.choice([{}, {}, {"lax": False}, {"lax": True}, {"lax": None}])
        return self._values | {name: drawn[name] for name in self._declared if name in drawn}

    def _root(self, name):
        field = build_schema()._schema.query_type.fields[name]
        arguments = self._arguments(field, sample_arguments(name, {}))
        return f"{self._alias()}: {name}{arguments} {self._selection(field.type, 5)}"

    def _arguments(self, field, given):
        chance = self._chance
        if "pagination" in field.args and chance.random() < 0.7:
            size = {chance.choice(("first", "last")): chance.choice((0, 1, 3, 3, 8, 8))}
            given = given | {"pagination": size | {"orderBy": chance.choice(_ORDERS)}}
        passed = []
        for name, value in given.items():
            if (
                isinstance(value, str)
                and chance.random() < 0.3
                and "String" in str(field.args[name].type)
            ):
                passed.append(f"{name}: {json.dumps(value)}")
                continue
            variable = f"v{len(self._declared)}"
            self._declared[variable], self._values[variable] = field.args[name].type, value
            passed.append(f"{name}: ${variable}")
        return f"({', '.join(passed)})" if passed else ""

    def _selection(self, type_, depth):
        named, chance = graphql.get_named_type(type_), self._chance
        if graphql.is_leaf_type(named):
            return ""
        names = [name for name, field in named.fields.items() if self._may_select(field, depth)]
        chosen = chance.choices(names, k=chance.randint(1, 5)) if names else []
        chosen += [name for name in ("edges", "node") if name in names and chance.random() < 0.8]
        if "cursor" in names or "edges" in names:
            # Most pages select their records once, as real queries do.
            chosen = list(dict.fromkeys(chosen)) if chance.random() < 0.8 else chosen
        parts = [self._field(name, named.fields[name], depth) for name in chosen]
        if not parts or chance.random() < 0.2:
            parts.append(chance.choice(("__typename", f"{self._alias()}: __typename")))
        chance.shuffle(parts)
        return f"{{ {' '.join(self._perhaps_in_fragment(part, named) for part in parts)} }}"

    def _may_select(self, field, depth):
        is_stored = not field.extensions["strawberry-definition"].base_resolver
        needs_input = any(graphql.is_non_null_type(each.type) for each in field.args.values())
        is_leaf = graphql.is_leaf_type(graphql.get_named_type(field.type))
        return (is_stored or self._with_resolvers) and not needs_input and (is_leaf or depth > 0)

    def _field(self, name, field, depth):
        alias = f"{self._alias()}: " if field.args or self._chance.random() < 0.1 else ""
        arguments = self._arguments(field, {}) if alias else ""
        inner = self._selection(field.type, depth - (1 if name in ("edges", "node") else 2))
        return f"{alias}{name}{arguments}{self._directive()} {inner}"

    def _perhaps_in_fragment(self, part, type_):
        roll = self._chance.random()
        if roll < 0.1:
            return f"... {self._chance.choice(('', f'on {type_}'))}{self._directive()} {{ {part} }}"
        if roll < 0.2:
            name = f"Part{len(self._fragments)}"
            self._fragments.append(f"fragment {name} on {type_} {{ {part} }}")
            return f"...{name}{self._directive()} " + (f"...{name}" if roll < 0.12 else "")
        return part

    def _directive(self):
        if self._chance.random() > 0.12:
            return ""
        condition = self._chance.choice([*_CONDITIONS, "either", "true", "false"])
        if condition in _CONDITIONS:
            self._declared[condition], condition = _CONDITIONS[condition], f"${condition}"
        return f" @{self._chance.choice(('skip', 'include'))}(if: {condition})"

    def _alias(self):
        self._aliases += 1
        return f"a{self._aliases}"


def damaged(chance, value, spared=()):
    """A copy in which some values are missing, null or of another type. `spared` are keys."""
    if isinstance(value, list):
        return [damaged(chance, each) if chance.random() < 0.9 else None for each in value]
    if not isinstance(value, dict):
        return value
    copy = {}
    for key, inner in value.items():
        roll = 1 if key in spared else chance.random()
        if roll > 0.08:
            copy[key] = damaged(chance, inner, spared)
        elif roll > 0.02:
            copy[key] = chance.choice(_WRONG_VALUES)
    return copy
