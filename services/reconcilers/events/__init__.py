"""Deletes old events."""
