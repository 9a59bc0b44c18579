"""Chooses each cluster's reconciler, and keeps attached clusters connected."""
