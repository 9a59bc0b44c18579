"""The reconciler of sites."""
