"""The docstrings under a class's attributes, which Python itself discards.

pydantic can read them too, but it searches every loaded module and tokenizes the source once for
each model, which took a sixth of the server's start-up.
"""

import ast
import inspect
import sys
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise


def attribute_docs(cls: type) -> dict[str, str]:
    """Empty for a class without a source."""
    return _docs_by_class(cls.__module__).get(cls.__qualname__, {})


@lru_cache(maxsize=16)
def _docs_by_class(module: str) -> dict[str, dict[str, str]]:
    try:
        source = inspect.getsource(sys.modules[module])
    except (KeyError, OSError, TypeError):
        return {}
    return dict(_classes(ast.parse(source).body, ""))


def _classes(body: list[ast.stmt], prefix: str) -> Iterator[tuple[str, dict[str, str]]]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield prefix + node.name, dict(_docs(node))
            yield from _classes(node.body, f"{prefix}{node.name}.")
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield from _classes(node.body, f"{prefix}{node.name}.<locals>.")


def _docs(cls: ast.ClassDef) -> Iterator[tuple[str, str]]:
    for pair in pairwise(cls.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                yield name, inspect.cleandoc(text)
