"""Which plugins know of which clusters.

A registration is written with its cluster and outlives it, until the plugin has been told that
the cluster has left. So no way of deleting a cluster, and no crash, can skip that.
"""

from entities.records.kind import Kind
from entities.records.record import Record


class Registration(Record):
    cluster_name: str
    cluster_id: str
    plugin_name: str
    definition: str
    """The cluster as the plugin last admitted it, in JSON."""


REGISTRATIONS = Kind(
    Registration,
    "admission registration",
    "admission_registrations",
    name_path="pluginName",
    key=("clusterId", "pluginName"),
    orders={},
)
