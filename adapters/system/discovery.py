"""Imports a layer's modules to find their declarations, so that no list has to be maintained."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from types import ModuleType


def modules_in(package: str, *, without: tuple[str, ...] = ()) -> Iterator[ModuleType]:
    """Imports every module at any depth, in the order of their names."""
    for found in pkgutil.iter_modules(import_module(package).__path__, f"{package}."):
        if not found.ispkg:
            yield import_module(found.name)
        elif found.name not in without:
            yield from modules_in(found.name, without=without)
