"""The reconciler of Helm releases."""
