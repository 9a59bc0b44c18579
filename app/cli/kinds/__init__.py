"""What the commands know of each kind of record."""
