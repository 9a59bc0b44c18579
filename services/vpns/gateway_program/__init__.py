"""The process that `fleetgraph gateway` runs. It knows the server only through its routes."""
