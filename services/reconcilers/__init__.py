"""Reconcilers: background work that makes clouds and clusters match the records."""
