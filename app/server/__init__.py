"""Starting a server: its database, its processes and its listener."""
