"""Restarting and scaling workloads, deleting pods, and cordoning and draining nodes."""
