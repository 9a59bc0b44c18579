"""Keeps domain entries in line with Ingresses."""
