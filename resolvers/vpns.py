"""VPNs."""

from schema.fields import Fields

fields = Fields()
