"""Helm releases. The `helm` program changes them, and we read their state from its Secrets."""

from adapters.helm.definitions import DefinitionPlan
from adapters.helm.errors import HelmError
from adapters.helm.program import Helm
from adapters.helm.release import Release
from adapters.helm.state import Drift, Forecast, ReleaseState, Rendering, Revision, Writing
from adapters.helm.trust.records import Trust, Untrusted

__all__ = [
    "DefinitionPlan",
    "Drift",
    "Forecast",
    "Helm",
    "HelmError",
    "Release",
    "ReleaseState",
    "Rendering",
    "Revision",
    "Trust",
    "Untrusted",
    "Writing",
]
