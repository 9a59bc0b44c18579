"""Runs Jobs in a cluster, and says why a pod does not run."""
