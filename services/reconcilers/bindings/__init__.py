"""Keeps in each connected cluster the RBAC bindings that grants and account roles imply."""
