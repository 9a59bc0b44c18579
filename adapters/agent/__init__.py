"""Clusters that the server cannot dial: the agent's program, and the relay that leads to it."""

from adapters.agent.archive import program_archive
from adapters.agent.relay import Relay, Unreachable, dial_relay

__all__ = ["Relay", "Unreachable", "dial_relay", "program_archive"]
