"""Control planes as processes on this machine."""

from adapters.hosted_processes.host import ProcessHost
from adapters.hosted_processes.supervised import PORT_IN_USE, Problem, Supervised

__all__ = ["PORT_IN_USE", "Problem", "ProcessHost", "Supervised"]
