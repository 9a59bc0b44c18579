"""`fleetgraph search` and `fleetgraph count`."""
