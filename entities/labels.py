"""Labels, annotations and label selectors, by Kubernetes' rules."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, StringConstraints

from entities.validation import at_most

MAX_LABELS = 256
MAX_ANNOTATION_BYTES = 256 * 1024

_WORD = re.compile(r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?", re.ASCII)
_PREFIX = re.compile(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*")
_WORD_RULE = "up to 63 letters, digits, '-', '_' or '.', with a letter or digit at each end"
_TERM = re.compile(
    r"(?P<absent>!)? ?(?P<key>[^ !=(),<>]+)"
    r"(?: ?(?P<sign>==|=|!=) ?(?P<value>[^ ]*)| (?P<word>in|notin) ?\((?P<values>[^()]*)\))?"
)


def _checked_key(key: str) -> str:
    prefix, slash, word = key.rpartition("/")
    if not _WORD.fullmatch(word) or (
        slash and (len(prefix) > 253 or not _PREFIX.fullmatch(prefix))
    ):
        raise ValueError(f"a key is an optional prefix such as 'example.com/', then {_WORD_RULE}")
    return key


def _checked_value(value: str) -> str:
    if value and not _WORD.fullmatch(value):
        raise ValueError(f"a label's value is empty or {_WORD_RULE}")
    return value


def _within_size(annotations: dict[str, str]) -> dict[str, str]:
    if (
        sum(len(key) + len(text.encode()) for key, text in annotations.items())
        > MAX_ANNOTATION_BYTES
    ):
        raise ValueError(f"may hold at most {MAX_ANNOTATION_BYTES} bytes in all")
    return annotations


LabelKey = Annotated[str, AfterValidator(_checked_key)]
Labels = Annotated[
    dict[LabelKey, Annotated[str, AfterValidator(_checked_value)]], at_most(MAX_LABELS)
]
Annotations = Annotated[dict[LabelKey, str], AfterValidator(_within_size)]


def label_terms(labels: Mapping[str, str] | None) -> list[str]:
    """Labels as an array that can be indexed, which a map with dots in its keys cannot."""
    return [term for key, value in (labels or {}).items() for term in (key, f"{key}={value}")]


@dataclass(frozen=True)
class Requirement:
    """One of `terms` must be among a record's label terms, or none of them if `negated`."""

    terms: tuple[str, ...]
    negated: bool


def parse_selector(text: str) -> list[Requirement]:
    if not text.strip():
        return []
    return [_requirement(" ".join(term.split())) for term in re.split(r",(?![^()]*\))", text)]


def selects(selector: str, labels: Mapping[str, str] | None) -> bool:
    terms = set(label_terms(labels))
    return all(terms.isdisjoint(each.terms) == each.negated for each in parse_selector(selector))


def _requirement(term: str) -> Requirement:
    found = _TERM.fullmatch(term)
    if not found or (found["absent"] and (found["sign"] or found["word"])):
        raise ValueError(
            f"{term!r} is not a selector term; write key=value, key!=value, key in (a,b), "
            "key notin (a,b), key or !key, separated by commas"
        )
    key = _checked_key(found["key"])
    if not found["sign"] and not found["word"]:
        return Requirement((key,), negated=bool(found["absent"]))
    values = found["values"].split(",") if found["word"] else [found["value"]]
    return Requirement(
        tuple(f"{key}={_checked_value(value.strip())}" for value in values),
        negated=found["sign"] == "!=" or found["word"] == "notin",
    )


def _checked_selector(text: str) -> str:
    parse_selector(text)
    return text


Selector = Annotated[str, StringConstraints(max_length=4096), AfterValidator(_checked_selector)]
