"""Creating, changing and deleting managed and hosted clusters."""
