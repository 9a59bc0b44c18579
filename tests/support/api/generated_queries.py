"""Random valid queries that read only the database, and random damage to stored records."""

from datetime import UTC, datetime
from functools import partial

import graphql

from resolvers.registry import build_schema
from tests.support.api.sample_records import MANAGED, NAME, sample_arguments

_CONDITIONS = {"yes": "Boolean!", "no": "Boolean!", "either": "Boolean!", "lax": "Boolean = true"}
_ORDERS = ("_id", "creationTime", "displayName", "metadata.name")
_OTHER_ROOTS = (
    *("infra_me", "infra_getQuotas", "infra_fleetSummary", "infra_listManagedServiceTemplates"),
    *("infra_wait", "_entities", "__type", "__schema", "__typename"),
)
_REPRESENTATIONS = (
    {"__typename": "BYOKCluster", "metadata": {"name": NAME}, "id_": None},
    {"__typename": "Cluster", "metadata": {"name": MANAGED}},
    {"__typename": "NodePool", "clusterName": MANAGED, "metadata": {"name": NAME}},
    {"__typename": "HelmRelease", "clusterName": NAME, "metadata": {"name": NAME}},
    {"__typename": "Cluster", "id": "missing"},
    {"__typename": "Cluster", "metadata": {"name": MANAGED}, "id": None},
)
_MATCHES = (
    None,
    {"matchType": "exact", "exact": NAME, "regex": None},
    {"matchType": "exact", "exact": {"inner": None}},
    {"matchType": "array", "array": [NAME, MANAGED, "Bound", {"inner": None}, True]},
    {"matchType": "array", "array": [NAME, MANAGED, "Bound"]},
    {"matchType": "exact", "exact": False},
    {"matchType": "array", "array": NAME},
    {"matchType": "not_in_array", "notInArray": [NAME]},
    {"matchType": "regex", "regex": "[a-m1-3]"},
    {"matchType": "regex", "exact": None},
)
_WRONG_VALUES = (
    *(None, "", "text", 'quo"te \u2028 é', "12", 0, -1, 2**40, 1.5, float("nan"), True, b"bytes"),
    *([], [None], ["text", 3], [{}], {}, {"name": 1}, datetime(2020, 1, 2, 3, 4, 5, 6000, UTC)),
)


def root_fields():
    of_records = [
        name
        for name, field in build_schema()._schema.query_type.fields.items()
        if {"edges", "createdBy"} & set(getattr(graphql.get_named_type(field.type), "fields", ()))
    ]
    return sorted([*of_records, *_OTHER_ROOTS])


class GeneratedQuery:
    def __init__(self, chance, roots, *, with_resolvers):
        self._chance, self._with_resolvers = chance, with_resolvers
        self._declared, self._fragments, self._aliases, self._values = {}, [], 0, {}
        body = " ".join(self._root(name) for name in roots)
        declared = ", ".join(f"${name}: {type_}" for name, type_ in self._declared.items())
        head = f"query Generated({declared})" if declared else "query Generated"
        other = ["query Other { infra_me { __typename } }"] * (chance.random() < 0.2)
        self.text = " ".join([*other, f"{head} {{ {body} }}", *self._fragments])
        self.name = "Generated" if other else None

    def variables(self):
        """Each call draws the conditions anew."""
        drawn = {"yes": True, "no": False, "either": self._chance.random() < 0.5}
        drawn |= self._chance.choice([{}, {}, {"lax": False}, {"lax": True}, {"lax": None}])
        return self._values | {name: drawn[name] for name in self._declared if name in drawn}

    def _root(self, name):
        schema, chance = build_schema()._schema, self._chance
        field = schema.get_field(schema.query_type, name)
        if name == "_entities":
            given = {"representations": chance.sample(_REPRESENTATIONS, 3)}
        elif name == "__type":
            given = {"name": chance.choice(("Cluster", "MatchFilterIn", "AnyRecord", "Missing"))}
        else:
            given = sample_arguments(name, {}) if field.args else {}
        head = f"{self._alias()}: {name}{self._arguments(field, given)}"
        depth = 1 if name == "__schema" else 5
        # Selected twice, it is one field with both selections.
        parts = [
            f"{head}{self._directive()} {self._selection(field.type, depth)}"
            for _ in range(1 + (chance.random() < 0.15))
        ]
        return " ".join(self._perhaps_in_fragment(part, "Query") for part in parts)

    def _arguments(self, field, given):
        chance = self._chance
        if "pagination" in field.args and chance.random() < 0.7:
            size = {chance.choice(("first", "last")): chance.choice((0, 1, 3, 3, 8, 8))}
            order = {"orderBy": chance.choice(_ORDERS), "after": None}
            order["sortDirection"] = chance.choice(("ASC", "DESC", None))
            forms = {"pagination": size | order}, size | {"pagination": order}, size
            given = given | chance.choice(forms)
        if "search" in field.args and chance.random() < 0.25:
            filters = graphql.get_named_type(field.args["search"].type).fields
            names = [name for name, each in filters.items() if str(each.type) == "MatchFilterIn"]
            search = {chance.choice(names): chance.choice(_MATCHES)} if names else {}
            given = given | {"search": chance.choice((search, search, search, {}, None))}
        passed = []
        for name, value in given.items():
            if name != "representations" and chance.random() < 0.3:
                literal = graphql.value_to_literal(value, field.args[name].type)
                passed.append(f"{name}: {graphql.print_ast(literal)}")
                continue
            variable = f"v{len(self._declared)}"
            self._declared[variable], self._values[variable] = field.args[name].type, value
            passed.append(f"{name}: ${variable}")
        return f"({', '.join(passed)})" if passed else ""

    def _selection(self, type_, depth, *, aliased=False):
        named, chance = graphql.get_named_type(type_), self._chance
        if graphql.is_leaf_type(named):
            return ""
        if graphql.is_union_type(named):
            # Fields of one name may differ in type between the members.
            inner = partial(self._selection, depth=depth - 1, aliased=True)
            members = chance.sample(named.types, 3)
            return f"{{ __typename {' '.join(f'... on {t} {inner(t)}' for t in members)} }}"
        names = [name for name, field in named.fields.items() if self._may_select(field, depth)]
        chosen = chance.choices(names, k=chance.randint(1, 5)) if names else []
        chosen += [name for name in ("edges", "node") if name in names and chance.random() < 0.8]
        if "cursor" in names or "edges" in names:
            # Most pages select their records once, as real queries do.
            chosen = list(dict.fromkeys(chosen)) if chance.random() < 0.8 else chosen
        parts = [self._field(name, named.fields[name], depth, aliased) for name in chosen]
        if not parts or chance.random() < 0.2:
            parts.append(chance.choice(("__typename", f"{self._alias()}: __typename")))
        chance.shuffle(parts)
        return f"{{ {' '.join(self._perhaps_in_fragment(part, named) for part in parts)} }}"

    def _may_select(self, field, depth):
        declared = field.extensions.get("strawberry-definition")
        is_stored = not (declared and declared.base_resolver)
        needs_input = any(map(graphql.is_required_argument, field.args.values()))
        is_leaf = graphql.is_leaf_type(graphql.get_named_type(field.type))
        return (is_stored or self._with_resolvers) and not needs_input and (is_leaf or depth > 0)

    def _field(self, name, field, depth, aliased):
        alias = f"{self._alias()}: " if aliased or field.args or self._chance.random() < 0.1 else ""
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
