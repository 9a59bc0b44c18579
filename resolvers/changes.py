"""Waiting for records, and subscribing to their changes."""

from schema.fields import Fields

fields = Fields()
