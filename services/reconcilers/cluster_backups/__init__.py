"""Takes a backup, proves it, and removes it."""
