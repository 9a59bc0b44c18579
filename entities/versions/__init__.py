"""Kubernetes versions: the table of releases, the rule for a change, and upgrade plans."""
