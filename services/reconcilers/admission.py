"""Keeps admission plugins informed of their clusters."""

from typing import Any

from services.backend import Backend
from services.reconcilers.controller import Reconciler


def admission_reconcilers(backend: Backend) -> list[Reconciler[Any]]:
    return []
