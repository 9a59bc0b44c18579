"""Managed clusters without root: real control planes, and nodes that are only records."""
