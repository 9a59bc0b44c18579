"""VPN gateways, and the addresses that they give to Services."""

from schema.fields import Fields

fields = Fields()
