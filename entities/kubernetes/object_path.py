"""Paths to the fields of a Kubernetes object, and patterns of them."""

import json
import re
from dataclasses import dataclass
from typing import Self, TypeAlias

ObjectPath: TypeAlias = tuple[str | int, ...]

_PLAIN_KEY = re.compile(r"[A-Za-z_][\w-]*")
_STEP = re.compile(r'\.([^.\[\]"\s]+)|\[(\d+|\*)\]|\[("(?:[^"\\]|\\.)*")\]')
_ANY = "*"


def path_text(path: ObjectPath) -> str:
    """Such as `spec.containers[0].image` or `data["tls.key"]`."""
    return "".join(
        f".{step}"
        if isinstance(step, str) and _PLAIN_KEY.fullmatch(step)
        else f"[{json.dumps(step)}]"
        for step in path
    ).removeprefix(".")


@dataclass(frozen=True)
class PathPattern:
    steps: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        """A `path_text` or a JSON pointer, in which `*` is any one key or index."""
        if text.startswith("/"):
            parts = text[1:].split("/")
            return cls(tuple(each.replace("~1", "/").replace("~0", "~") for each in parts))
        text = text if text.startswith((".", "[")) else f".{text}"
        found = list(_STEP.finditer(text))
        try:
            if "".join(each[0] for each in found) == text:
                return cls(tuple(each[1] or each[2] or json.loads(each[3]) for each in found))
        except ValueError:
            pass
        raise ValueError(
            'must be a path such as spec.replicas, data["tls.key"] or webhooks[*].clientConfig'
        )

    def covers(self, path: ObjectPath) -> bool:
        """Whether `path` is a field that the pattern names, or lies inside one."""
        rest = self.steps
        for step in map(str, path):
            if not rest:
                break
            # People write `data.tls.key` for the key `tls.key`.
            parts = tuple(step.split("."))
            if rest[0] in (step, _ANY):
                rest = rest[1:]
            elif rest[: len(parts)] == parts:
                rest = rest[len(parts) :]
            else:
                return False
        return not rest
