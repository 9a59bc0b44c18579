"""The timeline."""

from schema.fields import Fields

fields = Fields()
