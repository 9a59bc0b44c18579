"""Loopback ports that a control plane can keep."""

import random
import socket
from collections.abc import Collection
from itertools import islice

from entities.errors import Unavailable
from entities.hosted_clusters.pki import LOOPBACK

# Below the range from which systems give ports to outgoing connections, so that none of those takes
# one while the server is down.
_PORTS = range(20_000, 30_000)


def is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True


def free_ports(count: int, taken: Collection[int]) -> list[int]:
    shuffled = random.sample(_PORTS, len(_PORTS))
    found = list(islice((each for each in shuffled if each not in taken and is_free(each)), count))
    if len(found) < count:
        raise Unavailable(f"Too few ports from {_PORTS[0]} to {_PORTS[-1]} are free on {LOOPBACK}.")
    return found
