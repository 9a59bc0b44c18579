"""Kubernetes versions."""
