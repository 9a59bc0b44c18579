"""How a blank machine becomes a node, with no SSH and without reaching this server.

User data holds scripts and settings, and no secret. The machine then polls its cloud for a join
secret: an archive of the files that are secret, or known only after the launch.
"""

from adapters.bootstrap.cloud_config import MAX_USER_DATA_BYTES, user_data
from adapters.bootstrap.etcd_members import remove_etcd_member
from adapters.bootstrap.joining import JoinToken, join_secret, join_token, needs_token
from adapters.bootstrap.node_boot import NodeBoot, NodeRole
from adapters.bootstrap.outside_machine import JoinDetails
from adapters.bootstrap.worker_addons import WorkerAddons

__all__ = [
    "MAX_USER_DATA_BYTES",
    "JoinDetails",
    "JoinToken",
    "NodeBoot",
    "NodeRole",
    "WorkerAddons",
    "join_secret",
    "join_token",
    "needs_token",
    "remove_etcd_member",
    "user_data",
]
