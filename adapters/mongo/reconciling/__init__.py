"""Leases and the change stream."""
