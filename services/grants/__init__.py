"""Grants: managing them, and saying who may do what."""
