"""Installs cluster plugins in the clusters that they select."""
