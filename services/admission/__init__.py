"""Asking admission plugins."""
