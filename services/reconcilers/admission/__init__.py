"""Tells admission plugins what became of a cluster."""
