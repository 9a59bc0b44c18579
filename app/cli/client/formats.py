"""JSON and YAML output for other programs. Both escape terminal control characters."""

import json
import re
from collections.abc import Sequence
from typing import Any

import yaml

from app.cli.client.terminal import UNSAFE

# PyYAML quotes what YAML 1.1 would misread. These are numbers only in 1.2, or booleans to Helm.
_LOOKS_TYPED = re.compile(r"[-+]?[._]*\d[\d._]*([eE][-+]?\d+)?|[-+]?0[oxb]\w+|[yYnN]")


def as_json(value: Any, indent: int | None = 2) -> str:
    return _escaped(json.dumps(value, indent=indent, ensure_ascii=False)) + "\n"


def as_yaml(documents: Sequence[Any]) -> str:
    text = yaml.dump_all(
        documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30
    )
    return _escaped(text)


def _escaped(text: str) -> str:
    """Such characters stand only between double quotes, where both formats read this escape."""
    return UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    style = None
    if UNSAFE.search(text) or _LOOKS_TYPED.fullmatch(text):
        style = '"'
    elif "\n" in text:
        style = "|" if text.strip() and not text[0].isspace() else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)
