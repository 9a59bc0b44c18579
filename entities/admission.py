"""Admission plugins: outside programs that default, veto and watch clusters."""

from entities.base import Model
from entities.names import Name


class ClusterPlugin(Model):
    """An admission plugin that a cluster uses."""

    name: Name
    """The name that an operator registered it under."""
    parameters: dict[str, str] | None = None
    """Handed to the plugin as they are. Viewers can read them."""
