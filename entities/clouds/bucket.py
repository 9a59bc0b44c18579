"""A bucket that holds a cluster's backups instead of the database."""

FOLDER = "fleetgraph-backups"
"""Every object lies below a folder of this name, to which the shipped AWS policy is confined."""
MAX_OBJECT_BYTES = 32 * 1024 * 1024
