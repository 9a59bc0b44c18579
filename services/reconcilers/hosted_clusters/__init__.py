"""The reconciler of hosted clusters."""
