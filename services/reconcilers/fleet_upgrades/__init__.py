"""Rolls fleet upgrades out, by changing each cluster's version as a caller would."""
