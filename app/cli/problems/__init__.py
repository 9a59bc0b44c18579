"""`fleetgraph status`."""
