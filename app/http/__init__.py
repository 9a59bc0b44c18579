"""The server's HTTP routes and middleware."""
