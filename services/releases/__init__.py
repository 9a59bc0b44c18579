"""Changing, previewing and rolling back Helm releases."""
