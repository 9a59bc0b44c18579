"""`fleetgraph webhook`."""
