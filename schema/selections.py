"""Which fields a selection names, looking through its fragments."""

from collections.abc import Iterable, Iterator, Mapping

from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    InlineFragmentNode,
    SelectionNode,
    SelectionSetNode,
    VariableNode,
)


def fragments_of(document: DocumentNode) -> dict[str, FragmentDefinitionNode]:
    return {
        each.name.value: each
        for each in document.definitions
        if isinstance(each, FragmentDefinitionNode)
    }


def selected_names(
    sets: Iterable[SelectionSetNode | None],
    fragments: Mapping[str, FragmentDefinitionNode],
    *,
    at_any_depth: bool = False,
) -> Iterator[str]:
    """Directives are not evaluated, so a skipped field counts."""
    nodes = _selections(sets, fragments, at_any_depth=at_any_depth)
    return (node.name.value for node in nodes if isinstance(node, FieldNode))


def condition_variables(
    root: SelectionSetNode, fragments: Mapping[str, FragmentDefinitionNode]
) -> set[str]:
    """The variables that `@skip` and `@include` are given."""
    return {
        argument.value.name.value
        for node in _selections([root], fragments, at_any_depth=True)
        for directive in node.directives or ()
        for argument in directive.arguments or ()
        if isinstance(argument.value, VariableNode)
    }


def _selections(
    sets: Iterable[SelectionSetNode | None],
    fragments: Mapping[str, FragmentDefinitionNode],
    *,
    at_any_depth: bool,
) -> Iterator[SelectionNode]:
    pending, unseen = list(sets), dict(fragments)
    while pending:
        for node in getattr(pending.pop(), "selections", ()):
            yield node
            if isinstance(node, FieldNode):
                if at_any_depth:
                    pending.append(node.selection_set)
            elif isinstance(node, InlineFragmentNode):
                pending.append(node.selection_set)
            elif isinstance(node, FragmentSpreadNode) and node.name.value in unseen:
                pending.append(unseen.pop(node.name.value).selection_set)
