"""Agents, which connect clusters that the server cannot dial."""

from schema.fields import Fields

fields = Fields()
