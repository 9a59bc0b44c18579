"""Clusters that the server cannot dial: the agent's program, and the relay that leads to it."""

from adapters.agent.archive import program_archive
from adapters.agent.relay import Declined, Relay, Request, Unreachable, dial_relay, for_user

__all__ = [
    "Declined",
    "Relay",
    "Request",
    "Unreachable",
    "dial_relay",
    "for_user",
    "program_archive",
]
