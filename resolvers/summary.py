"""The fleet at a glance."""

from schema.fields import Fields

fields = Fields()
