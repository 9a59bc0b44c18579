"""Domain entries."""
