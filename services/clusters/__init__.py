"""Attaching clusters, and what holds for every cluster."""
