"""Admission plugins."""

from schema.fields import Fields

fields = Fields()
