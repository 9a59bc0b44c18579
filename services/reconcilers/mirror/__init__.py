"""Copies a cluster's objects into the database."""
