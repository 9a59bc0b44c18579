"""VPN devices."""

from schema.fields import Fields

fields = Fields()
