"""Joining outside machines to a hosted cluster."""

from schema.fields import Fields

fields = Fields()
