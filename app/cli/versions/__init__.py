"""`fleetgraph versions` and `fleetgraph cluster plan-upgrade`."""
