"""Replaces the free-form values of a Kubernetes object that may hold a credential with the mask."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any, get_args, get_origin

from entities.base import Model
from entities.kubernetes.credentials import is_sensitive, is_sensitive_text, suggests_credential
from entities.records.record import MASK

_QUANTITIES = frozenset(("allocatable", "allocated_resources", "capacity", "limits", "requests"))
"""The only maps whose values Kubernetes restricts to numbers."""
_FREE_TEXT = frozenset(
    ("disk_uri", "error", "gateway", "message", "path", "registry", "server", "volume_handle")
)
_OPTION = re.compile(r"([\w.-]++[= ])(.*)", re.DOTALL)
_QUOTING = re.compile(
    r"""
      denied[ ](?:the[ ])?request:[ ]                              # Admission webhooks and policies
    | \.(?:env|args|command)\[[^ ]{0,200}[ ]Invalid[ ]value:[ ]    # The API server
    | (?:\bexec:|\bcommand)[ ](?=\\{0,4}")                         # Runtimes and probes
    | lifecycle[ ]hook[ ](?=\()                                    # The kubelet
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Masking:
    kept_keys: tuple[str, ...] = ()
    """Keys whose values are stored as they are. One that ends in `*` is a prefix."""

    def apply(self, model: Model) -> None:
        """Changes `model`, and every model in it."""
        values = vars(model)
        for name, mask in _free_form_fields(type(model)):
            if value := values[name]:
                values[name] = mask(self, value, model)

    def value(self, key: str, value: str) -> str:
        return MASK if is_sensitive(key, value) and not self.keeps(key) else value

    def keeps(self, key: str) -> bool:
        return any(
            key.startswith(kept[:-1]) if kept.endswith("*") else key == kept
            for kept in self.kept_keys
        )


_Mask = Callable[[Masking, Any, Any], Any]
"""Takes a field's value and the model that has the field."""


@cache
def _free_form_fields(model: type[Model]) -> list[tuple[str, _Mask]]:
    masks = {
        name: _mask_for(model, name, field.annotation) for name, field in model.model_fields.items()
    }
    return [(name, mask) for name, mask in masks.items() if mask]


def _mask_for(model: type[Model], name: str, annotation: object) -> _Mask | None:
    types = list(_types_in(annotation))
    if inner := [each for each in types if isinstance(each, type) and issubclass(each, Model)]:
        return _models if _free_form_fields(inner[0]) else None
    if dict in types:
        return None if name in _QUANTITIES else _map
    if name in ("value", "values") and "key" in model.model_fields:
        return _values_of_key
    if name == "mount_options":
        return _options
    return _text if name in _FREE_TEXT else None


def _types_in(annotation: object) -> Iterator[object]:
    yield get_origin(annotation) or annotation
    for each in get_args(annotation):
        yield from _types_in(each)


def _models(masking: Masking, held: Model | list[Model], _: Model) -> Model | list[Model]:
    for each in held if isinstance(held, list) else (held,):
        masking.apply(each)
    return held


def _map(masking: Masking, entries: dict[str, str], _: Model) -> dict[str, str]:
    return {key: masking.value(key, value) for key, value in entries.items()}


def _values_of_key(masking: Masking, held: str | list[str], owner: Any) -> str | list[str]:
    """Of a taint, a toleration or a selector's requirement."""
    key = owner.key or ""
    if isinstance(held, str):
        return masking.value(key, held)
    return [masking.value(key, each) for each in held]


def masked_text(text: str) -> str:
    """Also from where it may quote a container's environment or command, which are never stored."""
    if quoting := _QUOTING.search(text):
        text = text[: quoting.end()] + MASK
    return MASK if is_sensitive_text(text) else text


def _text(_masking: Masking, text: str, _: Model) -> str:
    return masked_text(text)


def _options(masking: Masking, options: list[str], _: Model) -> list[str]:
    return [_option(masking, each, before) for before, each in pairwise(["", *options])]


def is_bare_option(text: str) -> bool:
    """Whether the next argument may be its value."""
    return text.startswith("-") and not _OPTION.match(text)


def _option(masking: Masking, option: str, before: str) -> str:
    """Keeps the name of an option that has one."""
    if is_bare_option(before) and suggests_credential(before):
        return masking.value(before.lstrip("-"), option)
    named = _OPTION.match(option)
    if not named or is_sensitive_text(named[1]):
        return masking.value("", option)
    key = named[1][:-1].lstrip("-")
    # Some credentials show only beside the name, as in `username=ann%password`.
    is_masked = is_sensitive(key, named[2]) or is_sensitive_text(option)
    return named[1] + MASK if is_masked and not masking.keeps(key) else option
