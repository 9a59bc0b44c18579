"""`fleetgraph rollout`."""
