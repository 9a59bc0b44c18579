"""The commands for machines."""
