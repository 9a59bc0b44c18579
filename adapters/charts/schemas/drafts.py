"""The drafts of JSON Schema that Helm knows, and where each allows subschemas."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_BUILT_INTO_HELM = re.compile(
    r"https?://json-schema\.org/(?:draft-0([467])/|draft/(2019)-09/|draft/(2020)-12/)?schema#?"
)
# Each keyword with the first and the last draft that has it.
_ALWAYS, _FROM_6, _FROM_7, _FROM_2019 = (4, 2020), (6, 2020), (7, 2020), (2019, 2020)
_HOLD_SCHEMAS = {
    **dict.fromkeys(("allOf", "anyOf", "oneOf", "not", "items", "additionalProperties"), _ALWAYS),
    **dict.fromkeys(("contains", "propertyNames"), _FROM_6),
    **dict.fromkeys(("if", "then", "else"), _FROM_7),
    **dict.fromkeys(("unevaluatedItems", "unevaluatedProperties"), _FROM_2019),
    "additionalItems": (4, 2019),
    "prefixItems": (2020, 2020),
}
_MAP_TO_SCHEMAS = {
    **dict.fromkeys(("properties", "patternProperties", "dependencies"), _ALWAYS),
    "dependentSchemas": _FROM_2019,
}
_DEFINE_SCHEMAS = {"definitions": _ALWAYS, "$defs": _FROM_2019}
_REFER = {"$ref": _ALWAYS, "$recursiveRef": _FROM_2019, "$dynamicRef": (2020, 2020)}

ASSERTIONS = frozenset(
    (
        *("type", "enum", "const", "format", "pattern", "minLength", "maxLength", "multipleOf"),
        *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
        *("minItems", "maxItems", "uniqueItems", "minContains", "maxContains"),
        *("minProperties", "maxProperties", "required", "dependentRequired"),
    )
)
"""The keywords that decide about a value, and hold no schema."""


@dataclass(frozen=True)
class Draft:
    number: int
    url: str

    @property
    def id_keyword(self) -> str:
        return "id" if self.number == 4 else "$id"

    def holds_schemas(self, keyword: str) -> bool:
        """One, or a list of them."""
        return self._has(_HOLD_SCHEMAS, keyword)

    def maps_to_schemas(self, keyword: str) -> bool:
        return self._has(_MAP_TO_SCHEMAS, keyword)

    def refers(self, keyword: str) -> bool:
        return self._has(_REFER, keyword)

    def is_only_a_reference(self, schema: dict[str, Any]) -> bool:
        """The older drafts ignore whatever stands beside a `$ref`."""
        return self.number < 2019 and "$ref" in schema

    def id_of(self, schema: dict[str, Any]) -> str:
        found = schema.get(self.id_keyword)
        return found if isinstance(found, str) and not self.is_only_a_reference(schema) else ""

    def subschemas(self, schema: dict[str, Any]) -> Iterator[Any]:
        for keyword, value in schema.items():
            if self.holds_schemas(keyword):
                yield from value if isinstance(value, list) else [value]
            elif self.maps_to_schemas(keyword) or self._has(_DEFINE_SCHEMAS, keyword):
                yield from value.values() if isinstance(value, dict) else ()

    def _has(self, keywords: dict[str, tuple[int, int]], keyword: str) -> bool:
        first, last = keywords.get(keyword, (0, 0))
        return first <= self.number <= last


LATEST = Draft(2020, "https://json-schema.org/draft/2020-12/schema")


def built_in_draft(url: str) -> Draft | None:
    """The draft whose own schema is at `url`, which Helm need not load."""
    found = _BUILT_INTO_HELM.fullmatch(url)
    return Draft(int(found[1] or found[2] or 2020), url) if found else None
