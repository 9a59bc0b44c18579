"""The commands that act on workloads, pods and nodes."""
