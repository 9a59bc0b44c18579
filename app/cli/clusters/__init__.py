"""Attaching clusters, and their kubeconfigs."""
