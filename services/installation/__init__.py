"""Starting on a database, its keys, its backups and its health."""
