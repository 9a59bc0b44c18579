"""The reconciler of managed clusters."""
