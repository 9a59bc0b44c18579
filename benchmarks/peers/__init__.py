"""The servers that fleetgraph is compared with. Each serves two fields, and checks no token."""
