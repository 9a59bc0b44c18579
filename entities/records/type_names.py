"""What the schema calls a kind's type."""

_RENAMED = {"Node": "KubernetesNode"}
"""Relay reserves `Node` for its interface."""


def graphql_name(kind: str) -> str:
    return _RENAMED.get(kind, kind)
