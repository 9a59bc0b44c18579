"""The server's settings. Each is a `FLEETGRAPH_*` variable."""
