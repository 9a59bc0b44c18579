"""Kubeconfigs for the Kubernetes proxy: their credential, their address and their text."""
