"""Clusters whose control plane runs as processes or as pods."""
