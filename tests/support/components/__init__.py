"""What starts a process or a server."""
