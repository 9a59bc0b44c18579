"""Mirrored objects."""
