"""The reconciler of machines."""
