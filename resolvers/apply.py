"""Applying several records at once."""

from schema.fields import Fields

fields = Fields()
