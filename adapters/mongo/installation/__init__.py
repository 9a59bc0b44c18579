"""Whole databases: their identity, health, keys and snapshots."""
