"""Keeps agents at the server's version."""
