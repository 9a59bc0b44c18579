"""A kubeconfig's YAML as kubectl reads it: the first document, where the last equal key wins."""

from typing import Any

from ruamel.yaml.nodes import MappingNode

from entities.errors import BadInput
from entities.yaml.size import YamlRefused
from entities.yaml.text import Values, compose


def read_like_kubectl(text: str, path: str) -> Any:
    """None if it is empty. Raises `BadInput` at `path`."""
    try:
        documents = compose(text)
        return _LastKeyWins(numbers_as_text=True).of(documents[0], 1) if documents else None
    except YamlRefused as refusal:
        raise BadInput.at(path, str(refusal)) from None


class _LastKeyWins(Values):
    def _mapping(self, node: MappingNode, depth: int) -> dict[str, Any]:
        """That holds for the keys that `<<` merges in, too."""
        values: dict[str, Any] = {}
        for pair in node.value:
            values |= super()._mapping(MappingNode(node.tag, [pair]), depth)
        return values
