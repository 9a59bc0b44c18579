"""What brings a database of an earlier format up to this one."""
