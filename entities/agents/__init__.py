"""Agents, which connect a cluster that the server cannot dial."""
