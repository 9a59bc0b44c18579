"""The reconciler of node pools."""
