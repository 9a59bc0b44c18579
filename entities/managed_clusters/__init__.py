"""Clusters whose control plane runs on a cloud's machines."""
