"""What every record has: its envelope, its kind, its status, and paging and search over it."""
