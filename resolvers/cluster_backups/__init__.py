"""Backups of clusters."""
