"""Changing and reading cluster plugins."""
