"""Backups of the clusters that the server builds."""
