"""Putting a cluster back to one of its backups."""
